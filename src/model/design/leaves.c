/* Which leaf each adapter goes to, for every kind of topology. */
#include "model/design/tiers.h"

#include <stdlib.h>

/* The adapters of one plane, in the hosts' order. */
struct members {
    struct member {
        uint32_t node;
        uint32_t host; /* Counted among those of this plane. */
        uint32_t slot; /* Its place among its host's. */
    } * list;
    uint32_t count;
    uint32_t hosts;
    uint32_t slots; /* The most that a host has. */
};

struct layout {
    uint32_t downlinks;
    uint32_t leaf_hosts; /* 0: a host's adapters may spill over to the next leaf. */
    uint32_t rails;      /* Leaves that share those hosts. */
    uint32_t pod_units;  /* Sets of such leaves that are numbered rail by rail. */
    uint32_t group_hosts;
    uint32_t group_leaves;
};

static uint32_t groups_of(uint32_t count, uint32_t size)
{
    return size == 0 ? 0 : (uint32_t)vb_divide_up(count, size);
}

static void gather(const struct vb_plane *plane, bool north_south, unsigned number,
                   struct members *members)
{
    const struct vb_graph *graph = plane->builder->graph;
    *members = (struct members){.list = members->list};
    for (uint32_t index = 0; index < graph->host_count; index++) {
        const struct vb_graph_host *host = &graph->hosts[index];
        if (plane->design.manual_hosts != NULL && plane->design.manual_hosts[index]) {
            continue;
        }
        uint32_t slot = 0;
        for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
            if (graph->nodes[node].north_south == north_south &&
                graph->nodes[node].plane == number) {
                members->list[members->count++] = (struct member){node, members->hosts, slot++};
            }
        }
        members->hosts += slot > 0;
        members->slots = (uint32_t)vb_max(members->slots, slot);
    }
}

static const struct vb_system_model *system_of(const struct vb_graph *graph, uint32_t node)
{
    return vb_system_model(graph->hosts[graph->nodes[node].host].system);
}

static void choose_switch(struct vb_plane *plane, const struct members *members)
{
    const struct vb_graph *graph = plane->builder->graph;
    const struct vb_design *design = &plane->design;
    struct vb_link_rate fastest = {0};
    uint32_t example = members->list[0].node;
    for (uint32_t i = 0; i < members->count; i++) {
        const uint32_t node = members->list[i].node;
        const struct vb_link_rate rate = graph->ports[graph->nodes[node].first_port].supported;
        if (vb_link_rate_mbps(rate) > vb_link_rate_mbps(fastest)) {
            fastest = rate;
            example = node;
        }
    }

    size_t model = vb_switch_model_for(graph->link_layer, fastest.speed);
    const struct vb_system_model *system = system_of(graph, example);
    size_t usual = 0;
    if (design->switch_model != VB_NONE) {
        model = design->switch_model;
    } else if (system != NULL && graph->link_layer == VB_INFINIBAND &&
               vb_switch_model_find(system->fabric_switch, &usual, plane->builder->error) &&
               vb_switch_model(usual)->fastest == fastest.speed) {
        model = usual;
    }
    /* Ethernet ports are split wherever that costs the adapters nothing. */
    const struct vb_link_rate half = {vb_switch_model(model)->fastest,
                                      vb_switch_model(model)->lanes / 2};
    const bool splits = graph->link_layer == VB_ETHERNET && design->kind != VB_DESIGN_STAR &&
                        design->ports == 0 && vb_link_rate_mbps(fastest) <= vb_link_rate_mbps(half);
    plane->shape = (struct vb_box_shape){.kind = VB_NODE_SWITCH,
                                         .model = model,
                                         .ports = design->ports,
                                         .split = design->split == 0 ? splits : design->split == 2};
    if (design->kind == VB_DESIGN_STAR && design->ports == 0) {
        plane->shape.ports = (uint32_t)vb_max(vb_shape_ports(&plane->shape), members->count);
    }
    plane->radix = vb_shape_ports(&plane->shape);
}

/* A rack that is one NVLink domain has leaves of its own, and its maker may fix the pods. */
static void lay_out_rails(struct vb_plane *plane, const struct members *members,
                          struct layout *layout)
{
    struct vb_design *design = &plane->design;
    const struct vb_system_model *system = system_of(plane->builder->graph, members->list[0].node);
    layout->rails = members->slots;
    layout->leaf_hosts = design->hosts_per_leaf != 0 ? design->hosts_per_leaf : plane->radix / 2;
    if (design->hosts_per_leaf == 0 && system != NULL && system->domain_hosts > 1 &&
        system->domain_hosts <= layout->leaf_hosts) {
        layout->leaf_hosts = system->domain_hosts;
        if (members->hosts >= system->pod_leaves * layout->leaf_hosts && design->tiers != 2 &&
            design->spines == 0 && design->oversubscription == 1) {
            plane->pod_leaves = layout->pod_units = system->pod_leaves;
            design->spines = system->pod_spines;
        }
    }
    layout->downlinks = layout->leaf_hosts;
}

static struct layout lay_out(struct vb_plane *plane, const struct members *members)
{
    struct vb_design *design = &plane->design;
    struct layout layout = {.rails = 1, .pod_units = 1, .group_hosts = members->hosts};
    const uint32_t uplinks =
        (uint32_t)vb_max(1, (uint32_t)(plane->radix / (1 + design->oversubscription)));
    const uint32_t downlinks =
        (uint32_t)vb_min(plane->radix - uplinks, (uint32_t)(uplinks * design->oversubscription));
    if (design->kind == VB_DESIGN_RAIL_OPTIMIZED) {
        lay_out_rails(plane, members, &layout);
    } else if (design->kind == VB_DESIGN_STAR || design->tiers == 1) {
        layout.downlinks = members->count;
    } else if (design->kind == VB_DESIGN_FAT_TREE && design->hosts_per_leaf == 0) {
        layout.downlinks = downlinks;
    } else {
        const uint32_t room = design->kind == VB_DESIGN_TOP_OF_RACK ? plane->radix / 2 : downlinks;
        layout.leaf_hosts = design->hosts_per_leaf != 0
                                ? design->hosts_per_leaf
                                : (uint32_t)vb_max(1, room / members->slots);
        layout.downlinks = layout.leaf_hosts * members->slots;
    }

    if (design->kind == VB_DESIGN_DRAGONFLY_PLUS) {
        if (design->groups == 0) {
            design->groups = (uint32_t)vb_max(
                2, groups_of(members->hosts, layout.leaf_hosts * (plane->radix / 2)));
        }
        layout.group_hosts = groups_of(members->hosts, design->groups);
    }
    const uint32_t units = layout.leaf_hosts == 0
                               ? groups_of(members->count, layout.downlinks)
                               : groups_of(layout.group_hosts, layout.leaf_hosts);
    layout.group_leaves = groups_of(units, layout.pod_units) * layout.pod_units * layout.rails;
    return layout;
}

static uint32_t leaf_port(const struct vb_graph *graph, const struct layout *layout,
                          const struct members *members, uint32_t index, uint32_t first_leaf)
{
    const struct member *member = &members->list[index];
    uint32_t leaf = index / layout->downlinks;
    uint32_t place = index % layout->downlinks;
    if (layout->leaf_hosts != 0) {
        const uint32_t host = member->host % layout->group_hosts;
        const uint32_t unit = host / layout->leaf_hosts;
        const uint32_t rail = member->slot % layout->rails;
        leaf = member->host / layout->group_hosts * layout->group_leaves +
               (unit / layout->pod_units * layout->rails + rail) * layout->pod_units +
               unit % layout->pod_units;
        place = (host % layout->leaf_hosts * members->slots + member->slot) / layout->rails;
    }
    return graph->nodes[first_leaf + leaf].first_port + 1 + place;
}

static bool build_plane(struct vb_plane *plane, const struct members *members)
{
    struct vb_builder *builder = plane->builder;
    const struct vb_design *design = &plane->design;
    choose_switch(plane, members);
    const struct layout layout = lay_out(plane, members);
    const bool dragonfly = design->kind == VB_DESIGN_DRAGONFLY_PLUS;
    struct vb_row leaves = {.count = layout.group_leaves * (dragonfly ? design->groups : 1),
                            .first_uplink = layout.downlinks + 1,
                            .uplinks =
                                (uint32_t)(layout.downlinks / design->oversubscription + 0.999)};
    if (design->tiers == 1 || (leaves.count == 1 && design->tiers == 0 && design->spines == 0)) {
        leaves.uplinks = 0;
    }
    if (layout.downlinks + leaves.uplinks > plane->radix) {
        return vb_fail_usage(builder->error,
                             "a leaf needs %u ports down and %u up, but the switch has %u",
                             layout.downlinks, leaves.uplinks, plane->radix);
    }

    bool built = vb_add_row(plane, &leaves);
    for (uint32_t i = 0; built && i < members->count; i++) {
        built = vb_add_cable(builder, builder->graph->nodes[members->list[i].node].first_port + 1,
                             leaf_port(builder->graph, &layout, members, i, leaves.first),
                             design->host_cable_cm);
    }
    if (!built || leaves.uplinks == 0) {
        return built;
    }
    return dragonfly ? vb_join_as_dragonfly(plane, &leaves) : vb_join_as_tree(plane, &leaves);
}

static struct vb_design with_defaults(struct vb_design design)
{
    design.oversubscription = design.oversubscription == 0 ? 1 : design.oversubscription;
    design.host_cable_cm = design.host_cable_cm == 0 ? VB_CABLE_CM : design.host_cable_cm;
    design.switch_cable_cm = design.switch_cable_cm == 0 ? VB_CABLE_CM : design.switch_cable_cm;
    design.global_cable_cm =
        design.global_cable_cm == 0 ? design.switch_cable_cm : design.global_cable_cm;
    return design;
}

bool vb_generate(struct vb_builder *builder, const struct vb_design *design)
{
    const struct vb_design storage = {.kind = VB_DESIGN_FAT_TREE,
                                      .switch_model = VB_NONE,
                                      .redundant = true,
                                      .host_cable_cm = design->host_cable_cm,
                                      .switch_cable_cm = design->switch_cable_cm,
                                      .manual_hosts = design->manual_hosts};
    struct members members = {.list =
                                  calloc(builder->graph->adapter_count + 1, sizeof *members.list)};
    if (members.list == NULL) {
        return vb_fail_errno(builder->error, "cannot hold the fabric");
    }
    uint32_t named[2][VB_TIERS_MAX] = {{0}};
    bool built = true;
    for (unsigned index = 0; built && index < 2 * VB_PLANES_MAX; index++) {
        const bool north_south = index >= VB_PLANES_MAX;
        struct vb_plane plane = {.builder = builder,
                                 .design = with_defaults(north_south ? storage : *design),
                                 .prefix = north_south ? "storage-" : "",
                                 .named = named[north_south]};
        gather(&plane, north_south, index % VB_PLANES_MAX, &members);
        built = members.count == 0 || build_plane(&plane, &members);
    }
    free(members.list);
    return built;
}
