#include "model/files/twin_names.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

bool vb_is_aggregation_node(const struct vb_seen_node *node)
{
    const uint16_t sharp_device_id = 0xcf09;
    return node->kind == VB_NODE_ADAPTER && (node->device_id == sharp_device_id ||
                                             strcasestr(node->description, "Aggregation Node"));
}

static bool copy_name(char name[VB_NODE_NAME_MAX], const char *text, size_t length)
{
    struct vb_error unused;
    snprintf(name, VB_NODE_NAME_MAX, "%.*s", (int)length, text);
    if (length >= VB_NODE_NAME_MAX || !vb_check_name(name, &unused)) {
        *name = '\0';
    }
    return *name != '\0';
}

bool vb_described_host(const char *description, char host[VB_NODE_NAME_MAX],
                       char device[VB_NODE_NAME_MAX])
{
    static const char ordinal[] = "HCA-";
    const size_t length = strcspn(description, " ");
    const char *rest = vb_skip_blanks(description + length);
    uint32_t number = 1;
    if (!copy_name(host, description, length) || strcasecmp(host, "localhost") == 0) {
        return false;
    }
    if (*rest == '\0' ||
        (strncasecmp(rest, ordinal, strlen(ordinal)) == 0 &&
         vb_parse_count(rest + strlen(ordinal), UINT16_MAX, &number) && number > 0)) {
        snprintf(device, VB_NODE_NAME_MAX, "mlx5_%u", number - 1);
        return true;
    }
    return copy_name(device, rest, strlen(rest));
}

void vb_described_switch(const char *description, char name[VB_NODE_NAME_MAX])
{
    const char *semicolon = strchr(description, ';');
    const char *start = semicolon != NULL ? semicolon + 1 : description;
    copy_name(name, start, semicolon != NULL ? strcspn(start, ":") : strlen(start));
}

void vb_make_name_free(const struct vb_builder *builder, const struct vb_seen_node *node,
                       char name[VB_NODE_NAME_MAX])
{
    if (*name != '\0' && vb_name_index_find(&builder->boxes, name) == VB_NONE) {
        return;
    }
    char stem[VB_NODE_NAME_MAX - 12];
    snprintf(stem, sizeof stem, "%s", *node->id != '\0' ? node->id : "node");
    for (char *at = stem; *at != '\0'; at++) {
        *at = isalnum((uint8_t)*at) || (at != stem && (*at == '-' || *at == '.')) ? *at : '_';
    }
    snprintf(name, VB_NODE_NAME_MAX, "%s", stem);
    for (uint32_t suffix = node->line; vb_name_index_find(&builder->boxes, name) != VB_NONE;
         suffix++) {
        snprintf(name, VB_NODE_NAME_MAX, "%s-%u", stem, suffix);
    }
}
