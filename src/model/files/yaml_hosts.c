/* Hosts, their adapters and virtual functions. */
#include "model/files/yaml_parts.h"
#include "model/port_names.h"
#include "model/words.h"

#include <arpa/inet.h>

struct hosts {
    struct vb_builder *builder;
    bool *manual;
    size_t model;            /* Of the present host's adapters, unless they say otherwise. */
    uint32_t first_of_entry; /* The first host that the present entry names. */
};

static bool add_function(struct vb_builder *builder, const char *name)
{
    char next[VB_NODE_NAME_MAX];
    return vb_add_function(builder, name != NULL ? name : vb_next_device(builder, next),
                           builder->graph->node_count - 1);
}

static bool read_function(void *context, const struct vb_value *item)
{
    static const char *const keys[] = {"name", "guid", "pkey", NULL};
    struct vb_builder *builder = context;
    const char *name = NULL;
    if (!vb_check_keys(item, "a virtual function", keys) || !vb_field_text(item, "name", &name) ||
        !add_function(builder, name)) {
        return false;
    }
    struct vb_function *function = &builder->graph->functions[builder->graph->function_count - 1];
    return vb_field_guid(item, "guid", &function->guid) &&
           vb_field_u16(item, "pkey", 1, UINT16_MAX, &function->pkey) &&
           (function->pkey != VB_PKEY_FULL ||
            vb_fail_usage(builder->error, "pkey 0x8000 names no partition"));
}

static bool read_functions(struct vb_builder *builder, const struct vb_value *map)
{
    static const char key[] = "virtual_functions";
    const struct vb_value *value = vb_field(map, key);
    if (value != NULL && value->kind != VB_VALUE_TEXT) {
        return vb_field_each(map, key, read_function, builder);
    }
    uint32_t count = 0;
    bool added = vb_field_u32(map, key, 0, VB_ADAPTER_FUNCTIONS_MAX, &count);
    while (added && count-- > 0) {
        added = add_function(builder, NULL);
    }
    return added;
}

static bool add_adapter(const struct hosts *hosts, const char *name, size_t model, uint32_t ports)
{
    struct vb_builder *builder = hosts->builder;
    char next[VB_NODE_NAME_MAX];
    return vb_add_adapter(builder, name != NULL ? name : vb_next_device(builder, next),
                          builder->adapter != VB_NONE ? builder->adapter : model, ports);
}

static bool read_placement(const struct vb_value *map, struct vb_node *node)
{
    return vb_field_u8(map, "rail", 0, VB_RAILS_MAX - 1, &node->rail) &&
           vb_field_u8(map, "plane", 0, VB_PLANES_MAX - 1, &node->plane) &&
           vb_field_flag(map, "storage", &node->north_south) &&
           vb_field_u8(map, "pcie_generation", 3, 6, &node->pcie_generation) &&
           vb_field_u8(map, "pcie_lanes", 1, 32, &node->pcie_lanes);
}

static bool read_adapter(void *context, const struct vb_value *item)
{
    static const char *const keys[] = {
        "model", "name",    "count",           "ports",      "virtual_functions", "rail",
        "plane", "storage", "pcie_generation", "pcie_lanes", VB_YAML_NODE_KEYS,   NULL};
    const struct hosts *hosts = context;
    struct vb_builder *builder = hosts->builder;
    size_t model = hosts->model;
    if (item->kind == VB_VALUE_TEXT) {
        return vb_adapter_model_find(item->text, &model, builder->error) &&
               add_adapter(hosts, NULL, model, 1);
    }
    const char *name = NULL;
    uint32_t count = 1;
    uint32_t ports = 1;
    bool read = vb_check_keys(item, "an adapter", keys) &&
                vb_field_model(item, "model", vb_adapter_model_find, &model) &&
                vb_field_u32(item, "count", 1, VB_HOST_ADAPTERS_MAX, &count) &&
                vb_field_u32(item, "ports", 1, VB_NODE_PORTS_MAX, &ports) &&
                vb_field_text(item, "name", &name);
    while (read && count-- > 0) {
        vb_blame(item);
        read = add_adapter(hosts, name, model, ports) && vb_yaml_node(builder, item) &&
               read_placement(item, vb_last_node(builder)) && read_functions(builder, item);
    }
    return read;
}

static bool read_adapters(struct hosts *hosts, const struct vb_value *map, size_t system)
{
    struct vb_builder *builder = hosts->builder;
    const uint32_t before = builder->graph->node_count;
    hosts->model = vb_adapter_or(
        builder, system == VB_NO_SYSTEM ? VB_DEFAULT_ADAPTER : vb_system_model(system)->adapter);
    if (!vb_field_model(map, "adapter", vb_adapter_model_find, &hosts->model)) {
        return false;
    }
    if (vb_field(map, "adapters") != NULL) {
        return vb_field_each(map, "adapters", read_adapter, hosts) &&
               (builder->graph->node_count > before ||
                vb_fail_usage(builder->error, "a host needs an adapter"));
    }
    if (system == VB_NO_SYSTEM) {
        return add_adapter(hosts, NULL, hosts->model, 1);
    }
    return vb_add_rails(builder, builder->adapter != VB_NONE ? builder->adapter : hosts->model);
}

static bool read_domain(struct vb_builder *builder, const struct vb_value *map)
{
    struct vb_graph *graph = builder->graph;
    const uint32_t own = graph->host_count - 1;
    const char *name = NULL;
    uint32_t host = 0;
    if (!vb_field_text(map, "nvlink_domain", &name) || name == NULL) {
        return name == NULL;
    }
    if (!vb_find_box(graph, &builder->boxes, name, &host, builder->error)) {
        return false;
    }
    graph->hosts[own].nvlink_domain = host == own ? own : graph->hosts[host].nvlink_domain;
    return true;
}

/* The hosts of one entry count up from its address. */
static bool read_address(const struct hosts *hosts, const struct vb_value *map)
{
    struct vb_graph *graph = hosts->builder->graph;
    struct vb_error *error = hosts->builder->error;
    struct vb_graph_host *host = &graph->hosts[graph->host_count - 1];
    const char *text = NULL;
    struct in_addr first;
    if (!vb_field_text(map, "address", &text)) {
        return false;
    }
    if (host != graph->hosts && (text != NULL) != (graph->hosts[0].address != 0)) {
        return vb_fail_usage(error, "either all hosts have an 'address' or none; %s and %s differ",
                             graph->hosts[0].name, host->name);
    }
    if (text == NULL) {
        return true;
    }
    if (inet_pton(AF_INET, text, &first) != 1) {
        return vb_fail_usage(error, "'%.100s' is no IPv4 address, such as 10.0.0.1", text);
    }
    host->address = ntohl(first.s_addr) + (graph->host_count - 1 - hosts->first_of_entry);
    /* Hosts see the first /16 of loopback as localhost. */
    if (host->address >> 24 == 0 || host->address >> 16 == INADDR_LOOPBACK >> 16 ||
        host->address >= INADDR_UNSPEC_GROUP) {
        return vb_fail_usage(error, "%s needs a unicast address outside 0.0.0.0/8 and 127.0.0.0/16",
                             host->name);
    }
    return true;
}

static bool add_host(void *context, const struct vb_value *map, const char *name)
{
    static const char *const cablings[] = {"generated", "manual", NULL};
    struct hosts *hosts = context;
    struct vb_builder *builder = hosts->builder;
    const uint32_t index = builder->graph->host_count;
    size_t system = VB_NO_SYSTEM;
    size_t cabling = 0;
    bool storage = false;
    if (!vb_add_host(builder, name) ||
        !vb_grow(&hosts->manual, index, sizeof *hosts->manual, builder->error) ||
        !vb_field_model(map, "system", vb_system_model_find, &system) ||
        !vb_field_choice(map, "cabling", cablings, &cabling) ||
        !vb_field_flag(map, "storage", &storage)) {
        return false;
    }
    hosts->manual[index] = cabling == 1;
    if (system != VB_NO_SYSTEM) {
        vb_set_system(builder, system);
    } else if (storage) {
        return vb_forbid(map, "storage", "needs a 'system'; else set it on an adapter");
    }
    return read_adapters(hosts, map, system) && (!storage || vb_add_north_south(builder)) &&
           read_domain(builder, map) && read_address(hosts, map);
}

static bool read_hosts(void *context, const struct vb_value *item)
{
    static const char *const keys[] = {"name",    "system",        "adapter", "adapters", "storage",
                                       "cabling", "nvlink_domain", "address", NULL};
    struct hosts *hosts = context;
    hosts->first_of_entry = hosts->builder->graph->host_count;
    return vb_check_keys(item, "a host", keys) && vb_yaml_each_name(item, add_host, context);
}

bool vb_yaml_hosts(struct vb_builder *builder, const struct vb_value *root, bool **manual)
{
    struct hosts hosts = {.builder = builder};
    const bool read = vb_field_each(root, "hosts", read_hosts, &hosts);
    *manual = hosts.manual;
    return read;
}
