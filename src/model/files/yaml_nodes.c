/* What all nodes have, and those that are on no host. */
#include "model/files/yaml_parts.h"
#include "model/words.h"

#include <string.h>

static bool read_description(const struct vb_value *map, struct vb_node *node)
{
    const char *text = NULL;
    if (!vb_field_text(map, "description", &text) || text == NULL) {
        return text == NULL;
    }
    size_t length = 0;
    while (vb_is_printable(text[length])) {
        length++;
    }
    if (text[length] != '\0' || length > VB_NODE_NAME_MAX) {
        return vb_fail_usage(map->source->error,
                             "a description has at most %d printable ASCII characters",
                             VB_NODE_NAME_MAX);
    }
    memset(node->description, 0, sizeof node->description);
    memcpy(node->description, text, length);
    return true;
}

/* The form `12xQDR` may describe hardware that no model has; any other lowers the model's rate. */
static bool read_hardware(struct vb_graph *graph, const struct vb_value *map,
                          const struct vb_node *node)
{
    struct vb_port *ports = &graph->ports[node->first_port];
    struct vb_link_rate rate = ports->supported;
    struct vb_link_rate exact = {0};
    const char *text = NULL;
    if (!vb_field_mtu(map, "mtu", &ports->mtu) || !vb_field_text(map, "rate", &text)) {
        return false;
    }
    if (text != NULL && vb_parse_rate(text, &exact)) {
        rate = exact;
    } else if (text != NULL && !vb_lower_rate(&rate, text, graph->link_layer, map->source->error)) {
        return false;
    }
    vb_set_rate(graph, node, rate);
    for (uint32_t number = 1; number <= node->port_count; number++) {
        ports[number].mtu = ports->mtu;
    }
    return true;
}

bool vb_yaml_node(struct vb_builder *builder, const struct vb_value *map)
{
    struct vb_node *node = vb_last_node(builder);
    struct vb_port *addressed = &builder->graph->ports[vb_addressed_port(node)];
    uint64_t guid = 0;
    if (!vb_field_guid(map, "guid", &guid)) {
        return false;
    }
    if (guid != 0) {
        vb_set_guid(builder->graph, node, guid);
    }
    return vb_field_guid(map, "system_guid", &node->system_guid) && read_description(map, node) &&
           vb_field_u32(map, "vendor_id", 0, VB_VENDOR_ID_MAX, &node->vendor_id) &&
           vb_field_u16(map, "device_id", 0, UINT16_MAX, &node->device_id) &&
           vb_field_u16(map, "lid", 0, VB_GRAPH_LID_MAX, &addressed->lid) &&
           vb_field_u8(map, "lmc", 0, VB_GRAPH_LMC_MAX, &addressed->lmc) &&
           read_hardware(builder->graph, map, node);
}

bool vb_yaml_each_name(const struct vb_value *map, vb_named_reader *add, void *context)
{
    const char *pattern = "";
    struct vb_hostlist names;
    if (!vb_require(map, "name") || !vb_field_text(map, "name", &pattern) ||
        !vb_hostlist_parse(&names, pattern, map->source->error)) {
        return false;
    }
    bool added = true;
    for (uint32_t i = 0; added && i < names.count; i++) {
        vb_blame(map);
        added = add(context, map, names.names[i]);
    }
    vb_hostlist_free(&names);
    return added;
}

struct boxes {
    struct vb_builder *builder;
    enum vb_node_kind kind;
    struct vb_box_shape shape;
};

static bool read_forwarding(const struct vb_value *map, struct vb_node *node)
{
    const uint64_t latency_ns_max = 1000000000;
    uint64_t latency_ns = node->latency_ns;
    const char *buffer = NULL;
    if (!vb_field_duration(map, "latency", &latency_ns)) {
        return false;
    }
    if (latency_ns > latency_ns_max) {
        return vb_fail_usage(map->source->error, "a latency is at most 1s");
    }
    node->latency_ns = (uint32_t)latency_ns;
    return vb_field_flag(map, "enhanced_port0", &node->enhanced_port0) &&
           vb_field_text(map, "buffer", &buffer) &&
           (buffer == NULL || vb_parse_bytes(buffer, &node->port_buffer_bytes, map->source->error));
}

static bool add_box(void *context, const struct vb_value *map, const char *name)
{
    struct boxes *boxes = context;
    return vb_add_box(boxes->builder, name, &boxes->shape) && vb_yaml_node(boxes->builder, map) &&
           read_forwarding(map, vb_last_node(boxes->builder));
}

static bool read_boxes(void *context, const struct vb_value *map)
{
    static const char *const switch_keys[] = {"name",           "model",           "ports",
                                              "split",          "latency",         "buffer",
                                              "enhanced_port0", VB_YAML_NODE_KEYS, NULL};
    static const char *const adapter_keys[] = {"name", "model", "ports", VB_YAML_NODE_KEYS, NULL};
    struct boxes *boxes = context;
    struct vb_box_shape *shape = &boxes->shape;
    const bool forwards = boxes->kind != VB_NODE_ADAPTER;
    *shape = (struct vb_box_shape){
        .kind = boxes->kind,
        .model = forwards ? vb_switch_model_for(boxes->builder->graph->link_layer, VB_SDR)
                          : vb_adapter_or(boxes->builder, VB_DEFAULT_ADAPTER),
        .ports = boxes->kind == VB_NODE_SWITCH ? 0 : 1 + forwards};
    return vb_check_keys(map, "a node", forwards ? switch_keys : adapter_keys) &&
           vb_field_model(map, "model", forwards ? vb_switch_model_find : vb_adapter_model_find,
                          &shape->model) &&
           vb_field_u32(map, "ports", 1, VB_NODE_PORTS_MAX, &shape->ports) &&
           vb_field_flag(map, "split", &shape->split) && vb_yaml_each_name(map, add_box, boxes);
}

bool vb_yaml_boxes(struct vb_builder *builder, const struct vb_value *root)
{
    struct boxes switches = {.builder = builder, .kind = VB_NODE_SWITCH};
    struct boxes routers = {.builder = builder, .kind = VB_NODE_ROUTER};
    struct boxes adapters = {.builder = builder, .kind = VB_NODE_ADAPTER};
    return vb_field_each(root, "switches", read_boxes, &switches) &&
           vb_field_each(root, "routers", read_boxes, &routers) &&
           vb_field_each(root, "aggregation_nodes", read_boxes, &adapters);
}
