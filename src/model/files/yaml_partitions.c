/* A fabric file's partitions, whose members go by name. */
#include "model/files/partition_draft.h"
#include "model/files/yaml_parts.h"
#include "model/load.h"
#include "model/port_names.h"
#include "model/words.h"

#include "model/files/path_ranges.h"
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

/* Members are read from the widest word to the narrowest, so that the narrowest wins. */
enum member_pass {
    ALL,
    GROUP,
    SINGLE,
};

struct reader {
    struct vb_builder *builder;
    struct vb_partition_draft draft;
    enum vb_membership membership;
    enum member_pass pass;
    bool default_seen;
};

static bool add_nodes(struct reader *reader, uint32_t first, uint32_t count)
{
    const struct vb_graph *graph = reader->builder->graph;
    bool added = true;
    for (uint32_t index = first; added && index < first + count; index++) {
        const struct vb_node *node = &graph->nodes[index];
        const uint32_t ports = node->kind == VB_NODE_SWITCH ? 1 : node->port_count;
        for (uint32_t number = 1; added && number <= ports; number++) {
            added = vb_draft_add(&reader->draft, graph->ports[node->first_port + number].guid,
                                 reader->membership);
        }
    }
    return added;
}

static const struct vb_function *find_function(const struct vb_graph *graph, uint32_t host,
                                               const char *name)
{
    for (uint32_t i = 0; i < graph->hosts[host].node_count; i++) {
        const struct vb_node *node = &graph->nodes[graph->hosts[host].first_node + i];
        for (uint32_t j = 0; j < node->virtual_functions; j++) {
            if (strcasecmp(graph->functions[node->first_function + j].name, name) == 0) {
                return &graph->functions[node->first_function + j];
            }
        }
    }
    return NULL;
}

static bool add_named(void *context, const char *path)
{
    struct reader *reader = context;
    const struct vb_builder *builder = reader->builder;
    const struct vb_graph *graph = builder->graph;
    const char *slash = strchrnul(path, '/');
    char name[VB_NODE_NAME_MAX];
    snprintf(name, sizeof name, "%.*s", (int)(slash - path), path);

    uint64_t guid = 0;
    if (strncasecmp(path, "0x", 2) == 0 && vb_name_index_find(&builder->boxes, name) == VB_NONE) {
        return vb_parse_number("a GUID", path, 1, UINT64_MAX, &guid, builder->error) &&
               vb_draft_add(&reader->draft, guid, reader->membership);
    }
    uint32_t box = 0;
    if (!vb_find_box(graph, &builder->boxes, name, &box, builder->error)) {
        return false;
    }
    if (*slash == '\0') {
        return box >= VB_BOX_NODE
                   ? add_nodes(reader, box - VB_BOX_NODE, 1)
                   : add_nodes(reader, graph->hosts[box].first_node, graph->hosts[box].node_count);
    }
    const struct vb_function *function =
        box < VB_BOX_NODE ? find_function(graph, box, slash + 1) : NULL;
    uint32_t port = 0;
    if (function != NULL) {
        return vb_draft_add(&reader->draft, function->guid, reader->membership);
    }
    return vb_find_port(graph, &builder->boxes, path, &port, builder->error) &&
           vb_draft_add(&reader->draft, graph->ports[port].guid, reader->membership);
}

static enum member_pass pass_of(const char *word)
{
    for (size_t group = 0; group < VB_GROUP_COUNT; group++) {
        if (strcasecmp(word, vb_group_names[group]) == 0) {
            return GROUP;
        }
    }
    return strcasecmp(word, "ALL") == 0 ? ALL : SINGLE;
}

static bool read_member(void *context, const struct vb_value *item)
{
    struct reader *reader = context;
    if (!vb_expect_text(item, "a member")) {
        return false;
    }
    const enum member_pass pass = pass_of(item->text);
    if (pass != reader->pass) {
        return true;
    }
    return pass == SINGLE ? vb_expand_path(item->text, add_named, reader, reader->builder->error)
                          : vb_draft_add_group(&reader->draft, item->text, reader->membership);
}

static bool read_members(struct reader *reader, const struct vb_value *map)
{
    bool read = true;
    for (reader->pass = ALL; reader->pass <= SINGLE; reader->pass++) {
        for (size_t i = 0; read && vb_membership_names[i] != NULL; i++) {
            reader->membership = (enum vb_membership)(i + 1);
            read = vb_field_each(map, vb_membership_names[i], read_member, reader);
        }
    }
    return read;
}

static bool read_partition(void *context, const struct vb_value *map)
{
    static const char *const keys[] = {"name", "pkey",      "full",  "limited",
                                       "both", "index0",    "ipoib", "service_level",
                                       "mtu",  "rate_code", NULL};
    struct reader *reader = context;
    const uint32_t before = reader->draft.partitions->count;
    const char *name = "";
    uint16_t pkey = 0;
    if (!vb_check_keys(map, "a partition", keys) || !vb_field_text(map, "name", &name) ||
        !vb_require(map, "pkey") || !vb_field_u16(map, "pkey", 1, UINT16_MAX, &pkey)) {
        return false;
    }
    if (pkey == VB_PKEY_FULL) {
        return vb_fail_usage(map->source->error, "pkey 0x8000 names no partition");
    }
    if (!vb_draft_open(&reader->draft, name, pkey)) {
        return false;
    }
    struct vb_partition *partition = vb_draft_present(&reader->draft);
    const bool is_default = reader->draft.present == 0;
    if (is_default ? reader->default_seen : reader->draft.partitions->count == before) {
        return vb_fail_usage(map->source->error, "pkey 0x%04x is used twice", partition->pkey);
    }
    reader->default_seen |= is_default;
    return vb_field_flag(map, "index0", &partition->index0) &&
           vb_field_flag(map, "ipoib", &partition->ipoib) &&
           vb_field_u8(map, "service_level", 0, VB_SERVICE_LEVEL_MAX, &partition->service_level) &&
           vb_field_mtu(map, "mtu", &partition->mtu) &&
           vb_field_u8(map, "rate_code", 2, VB_GROUP_RATE_MAX, &partition->rate) &&
           read_members(reader, map);
}

/* A relative path starts at the fabric file's folder. */
static bool read_other_file(struct vb_builder *builder, const struct vb_value *value)
{
    const char *own = value->source->path;
    const char *slash = *value->text == '/' ? NULL : strrchr(own, '/');
    char path[PATH_MAX + 1];
    snprintf(path, sizeof path, "%.*s%s", slash != NULL ? (int)(slash + 1 - own) : 0, own,
             value->text);
    return vb_partitions_load(&builder->graph->partitions, path, builder->error);
}

bool vb_yaml_partitions(struct vb_builder *builder, const struct vb_value *root)
{
    const struct vb_value *value = vb_field(root, "partitions");
    if (value == NULL || (value->first == NULL && *value->text == '\0')) {
        return true;
    }
    if (value->kind == VB_VALUE_TEXT) {
        return read_other_file(builder, value);
    }
    struct reader reader = {.builder = builder};
    const bool read = vb_draft_begin(&reader.draft, &builder->graph->partitions, builder->error) &&
                      vb_field_each(root, "partitions", read_partition, &reader);
    return vb_draft_end(&reader.draft, read);
}
