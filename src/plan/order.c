#include "plan/order.h"

#include "model/design/design.h"

#include "model/cables.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    CABLES_PER_MANAGER = 2,
    SUPERPOD_MANAGEMENT_CABLES = 4,
};

/* A SuperPOD gives one node's place to the management (UFM) servers. So they are planned when the
 * nodes stop one short of whole units. */
static uint32_t management_cables(const struct vb_order *order, struct vb_builder *builder)
{
    const struct vb_system_model *system = vb_system_model(order->system);
    size_t model = order->switch_model;
    if (order->management_cables != VB_NONE) {
        return order->management_cables;
    }
    if (builder->graph->link_layer != VB_INFINIBAND || system->domain_hosts > 1 ||
        (model == VB_NONE &&
         !vb_switch_model_find(system->fabric_switch, &model, builder->error))) {
        return 0;
    }
    const uint32_t unit = vb_switch_model(model)->ports / 2U;
    return order->nodes % unit == unit - 1 ? SUPERPOD_MANAGEMENT_CABLES : 0;
}

static bool add_managers(struct vb_builder *builder, const struct vb_order *order, uint32_t cables)
{
    size_t model = 0;
    bool added =
        vb_adapter_model_find(vb_system_model(order->system)->adapter, &model, builder->error);
    for (uint32_t cable = 0; added && cable < cables; cable++) {
        char name[VB_NODE_NAME_MAX];
        snprintf(name, sizeof name, "ufm%u", cable / CABLES_PER_MANAGER + 1);
        added = (cable % CABLES_PER_MANAGER != 0 || vb_add_host(builder, name)) &&
                vb_add_adapter(builder, vb_next_device(builder, name), model, 1);
        if (added) {
            vb_last_node(builder)->north_south = true; /* Collectives leave it alone. */
        }
    }
    return added;
}

static uint32_t free_compute_port(const struct vb_graph *graph, uint32_t leaf)
{
    const uint32_t first = vb_node_beyond(graph, graph->nodes[leaf].first_port + 1);
    return first == VB_NONE || graph->nodes[first].rail == VB_NO_RAIL ? VB_NONE
                                                                      : vb_free_port(graph, leaf);
}

/* One cable to each leaf in turn, so that no leaf's failure takes all of them. */
static bool cable_managers(struct vb_builder *builder, uint32_t cables)
{
    const struct vb_graph *graph = builder->graph;
    uint32_t left = cables;
    for (uint32_t before = VB_NONE; left != before;) {
        before = left;
        for (uint32_t leaf = graph->adapter_count; left > 0 && leaf < graph->node_count; leaf++) {
            const uint32_t port = free_compute_port(graph, leaf);
            if (port != VB_NONE &&
                !vb_add_cable(builder, graph->nodes[graph->adapter_count - left--].first_port + 1,
                              port, VB_CABLE_CM)) {
                return false;
            }
        }
    }
    return left == 0 ||
           vb_fail_usage(builder->error,
                         "the leaves have %u free ports for %u management cables; plan one node "
                         "fewer",
                         cables - left, cables);
}

static bool build(struct vb_builder *builder, const struct vb_order *order)
{
    const uint32_t servers = order->nodes * vb_system_model(order->system)->domain_hosts;
    const uint32_t cables = management_cables(order, builder);
    if (!vb_add_hosts(builder, servers, order->system, true) ||
        !add_managers(builder, order, cables)) {
        return false;
    }
    bool *manual = calloc(builder->graph->host_count, sizeof *manual);
    if (manual == NULL) {
        return vb_fail_errno(builder->error, "cannot hold the fabric");
    }
    for (uint32_t host = servers; host < builder->graph->host_count; host++) {
        manual[host] = true;
    }
    const struct vb_design design = {.kind = VB_DESIGN_RAIL_OPTIMIZED,
                                     .switch_model = order->switch_model,
                                     .redundant = true,
                                     .oversubscription = order->oversubscription,
                                     .manual_hosts = manual};
    const bool generated = vb_generate(builder, &design);
    free(manual);
    return generated && cable_managers(builder, cables) && vb_builder_finish(builder);
}

bool vb_order_build(const struct vb_order *order, struct vb_graph *graph, struct vb_error *error)
{
    struct vb_builder builder;
    vb_builder_init(&builder, graph, error);
    if (order->switch_model != VB_NONE) {
        graph->link_layer = vb_switch_model(order->switch_model)->link_layer;
    }
    const bool built = vb_take_choices(&builder, &order->hardware) && build(&builder, order);
    vb_builder_free(&builder);
    if (!built) {
        vb_graph_free(graph);
    }
    return built;
}
