#include "model/design/design.h"

#include <stdio.h>
#include <string.h>

static const char device_prefix[] = "mlx5_";

static size_t model_called(const char *name)
{
    struct vb_error never;
    size_t model = 0;
    vb_adapter_model_find(name, &model, &never);
    return model;
}

size_t vb_adapter_or(const struct vb_builder *builder, const char *name)
{
    return builder->adapter != VB_NONE ? builder->adapter : model_called(name);
}

static struct vb_graph_host *last_host(const struct vb_builder *builder)
{
    return &builder->graph->hosts[builder->graph->host_count - 1];
}

static uint32_t number_after(const char *device)
{
    uint32_t number = 0;
    const size_t length = strlen(device_prefix);
    return strncmp(device, device_prefix, length) == 0 &&
                   vb_parse_count(device + length, UINT16_MAX, &number)
               ? number + 1
               : 0;
}

const char *vb_next_device(const struct vb_builder *builder, char name[VB_NODE_NAME_MAX])
{
    const struct vb_graph *graph = builder->graph;
    uint64_t next = 0;
    for (uint32_t index = last_host(builder)->first_node; index < graph->node_count; index++) {
        const struct vb_node *node = &graph->nodes[index];
        next = vb_max(next, number_after(node->name));
        if (node->virtual_functions > 0) {
            const uint32_t last = node->first_function + node->virtual_functions - 1;
            next = vb_max(next, number_after(graph->functions[last].name));
        }
    }
    snprintf(name, VB_NODE_NAME_MAX, "%s%u", device_prefix, (unsigned)next);
    return name;
}

void vb_set_system(struct vb_builder *builder, size_t system)
{
    const uint32_t index = builder->graph->host_count - 1;
    struct vb_graph_host *host = last_host(builder);
    host->system = (uint8_t)system;
    if (index > 0 && host[-1].system == system &&
        index - host[-1].nvlink_domain < vb_system_model(system)->domain_hosts) {
        host->nvlink_domain = host[-1].nvlink_domain;
    }
}

bool vb_add_rails(struct vb_builder *builder, size_t model)
{
    const struct vb_system_model *system = vb_system_model(last_host(builder)->system);
    /* A card that is faster on InfiniBand makes up for it on Ethernet with two ports. */
    const struct vb_link_rate *rates = vb_adapter_model(model)->rate;
    const unsigned planes = vb_link_rate_mbps(rates[builder->graph->link_layer]) <
                                    vb_link_rate_mbps(rates[VB_INFINIBAND])
                                ? 2
                                : 1;
    for (unsigned index = 0; index < system->gpus * planes; index++) {
        char name[VB_NODE_NAME_MAX];
        snprintf(name, sizeof name, "%s%u", device_prefix,
                 planes == 1 ? system->device_numbers[index] : index);
        if (!vb_add_adapter(builder, name, model, 1)) {
            return false;
        }
        struct vb_node *node = vb_last_node(builder);
        node->rail = (uint8_t)(index / planes);
        node->plane = (uint8_t)(index % planes);
        node->system_guid = node[-node->plane].guid;
        node->pcie_generation = system->pcie_generation;
    }
    return true;
}

bool vb_add_north_south(struct vb_builder *builder)
{
    const struct vb_system_model *system = vb_system_model(last_host(builder)->system);
    for (unsigned port = 0; port < system->storage_ports; port++) {
        char name[VB_NODE_NAME_MAX];
        if (!vb_add_adapter(builder, vb_next_device(builder, name),
                            model_called(system->storage_adapter), 1)) {
            return false;
        }
        vb_last_node(builder)->north_south = true;
    }
    return true;
}
