/* Cables laid by hand, and settings for single ports. */
#include "model/files/yaml_parts.h"
#include "model/port_names.h"
#include "model/words.h"

#include "model/files/path_ranges.h"
#include <stdio.h>
#include <stdlib.h>

struct cabling {
    struct vb_builder *builder;
    uint32_t *ports; /* Those that the present entry names. */
    uint32_t count;
    uint32_t named; /* By all entries. */
};

static bool collect_port(void *context, const char *name)
{
    struct cabling *cabling = context;
    struct vb_builder *builder = cabling->builder;
    if (cabling->named++ == VB_GRAPH_PORTS_MAX) {
        return vb_fail_usage(builder->error, "the ranges name more than %u ports",
                             VB_GRAPH_PORTS_MAX);
    }
    return vb_grow(&cabling->ports, cabling->count, sizeof *cabling->ports, builder->error) &&
           vb_find_port(builder->graph, &builder->boxes, name, &cabling->ports[cabling->count++],
                        builder->error);
}

static bool collect(struct cabling *cabling, const struct vb_value *map, const char *key)
{
    const char *pattern = "";
    return vb_require(map, key) && vb_field_text(map, key, &pattern) &&
           vb_expand_path(pattern, collect_port, cabling, cabling->builder->error);
}

static bool limit_port(struct vb_graph *graph, const struct vb_value *map, struct vb_port *port)
{
    static const char *const rate_keys[] = {"width", "speed", "rate"};
    for (size_t i = 0; i < VB_COUNT(rate_keys); i++) {
        const char *text = NULL;
        char lanes[8];
        uint32_t count = 0;
        if (!vb_field_text(map, rate_keys[i], &text)) {
            return false;
        }
        /* A bare number is Gb/s, except as a width. */
        if (i == 0 && text != NULL && vb_parse_count(text, UINT8_MAX, &count)) {
            snprintf(lanes, sizeof lanes, "%ux", (uint8_t)count);
            text = lanes;
        }
        if (text != NULL &&
            !vb_lower_rate(&port->most, text, graph->link_layer, map->source->error)) {
            return false;
        }
    }
    uint8_t mtu = port->mtu;
    const bool read = vb_field_mtu(map, "mtu", &mtu);
    port->mtu = (uint8_t)vb_min(port->mtu, mtu);
    return read;
}

static bool read_link(void *context, const struct vb_value *map)
{
    static const char *const keys[] = {"from",  "to",    "length", "rate",
                                       "width", "speed", "mtu",    NULL};
    struct cabling *cabling = context;
    struct vb_graph *graph = cabling->builder->graph;
    uint32_t cm = VB_CABLE_CM;
    cabling->count = 0;
    if (!vb_check_keys(map, "a link", keys) || !collect(cabling, map, "from")) {
        return false;
    }
    const uint32_t cables = cabling->count;
    bool read = collect(cabling, map, "to") && vb_field_length(map, "length", &cm);
    if (read && cabling->count != 2 * cables) {
        return vb_fail_usage(vb_blame(map), "'from' names %u ports, but 'to' names %u", cables,
                             cabling->count - cables);
    }
    for (uint32_t i = 0; read && i < cables; i++) {
        const uint32_t near = cabling->ports[i];
        const uint32_t far = cabling->ports[cables + i];
        vb_blame(map);
        read = vb_add_cable(cabling->builder, near, far, cm) &&
               limit_port(graph, map, &graph->ports[near]) &&
               limit_port(graph, map, &graph->ports[far]);
    }
    return read;
}

static bool set_port(struct vb_graph *graph, const struct vb_value *map, struct vb_port *port)
{
    static const char shared[] = "belongs to a whole switch, not to one of its ports";
    if (graph->nodes[port->node].kind == VB_NODE_SWITCH &&
        !(vb_forbid(map, "guid", shared) && vb_forbid(map, "lid", shared) &&
          vb_forbid(map, "lmc", shared))) {
        return false;
    }
    if (!(port->peer == VB_NONE ? vb_forbid(map, "length", "needs a cable, and this port has none")
                                : vb_field_length(map, "length", &port->cable_cm))) {
        return false;
    }
    if (port->peer != VB_NONE) {
        graph->ports[port->peer].cable_cm = port->cable_cm;
    }
    return limit_port(graph, map, port) && vb_field_guid(map, "guid", &port->guid) &&
           vb_field_u16(map, "lid", 0, VB_GRAPH_LID_MAX, &port->lid) &&
           vb_field_u8(map, "lmc", 0, VB_GRAPH_LMC_MAX, &port->lmc);
}

static bool read_port(void *context, const struct vb_value *map)
{
    static const char *const keys[] = {"port", "length", "rate", "width", "speed",
                                       "mtu",  "guid",   "lid",  "lmc",   NULL};
    struct cabling *cabling = context;
    struct vb_graph *graph = cabling->builder->graph;
    cabling->count = 0;
    bool read = vb_check_keys(map, "a port", keys) && collect(cabling, map, "port");
    for (uint32_t i = 0; read && i < cabling->count; i++) {
        read = set_port(graph, map, &graph->ports[cabling->ports[i]]);
    }
    return read;
}

bool vb_yaml_links(struct vb_builder *builder, const struct vb_value *root)
{
    struct cabling cabling = {.builder = builder};
    const bool read = vb_field_each(root, "links", read_link, &cabling) &&
                      vb_field_each(root, "ports", read_port, &cabling);
    free(cabling.ports);
    return read;
}
