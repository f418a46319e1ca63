#include "model/graph.h"

#include "model/port_names.h"
#include "model/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void vb_graph_free(struct vb_graph *graph)
{
    free(graph->hosts);
    free(graph->nodes);
    free(graph->ports);
    free(graph->functions);
    vb_partitions_free(&graph->partitions);
    *graph = (struct vb_graph){0};
}

/* Two lanes came with HDR. */
static bool knows_two_lanes(const struct vb_port *port)
{
    return port->supported.speed >= VB_HDR || port->supported.lanes == 2;
}

static struct vb_link_rate infiniband_rate(const struct vb_port *near, const struct vb_port *far)
{
    struct vb_link_rate rate = {.speed = (uint8_t)vb_min(near->most.speed, far->most.speed),
                                .lanes = (uint8_t)vb_min(near->most.lanes, far->most.lanes)};
    if (rate.lanes == 2 && !(knows_two_lanes(near) && knows_two_lanes(far))) {
        rate.lanes = 1;
    }
    return rate;
}

/* Ethernet agrees on a port's rate, however each end divides it among lanes. */
static struct vb_link_rate ethernet_rate(struct vb_link_rate near, struct vb_link_rate far)
{
    const uint64_t near_bps = vb_link_data_bps(near);
    const uint64_t far_bps = vb_link_data_bps(far);
    return near_bps < far_bps || (near_bps == far_bps && near.lanes < far.lanes) ? near : far;
}

struct vb_link vb_link_negotiate(const struct vb_port *near, const struct vb_port *far,
                                 enum vb_link_layer link_layer)
{
    const struct vb_link_rate rate = link_layer == VB_ETHERNET
                                         ? ethernet_rate(near->most, far->most)
                                         : infiniband_rate(near, far);
    return (struct vb_link){.rate = rate,
                            .mtu = (uint8_t)vb_min(near->mtu, far->mtu),
                            .data_bps = vb_link_data_bps(rate),
                            .delay_ps = near->cable_cm * VB_CABLE_PS_PER_CM};
}

struct vb_link vb_graph_link(const struct vb_graph *graph, uint32_t port)
{
    const struct vb_port *near = &graph->ports[port];
    return near->peer == VB_NONE
               ? (struct vb_link){0}
               : vb_link_negotiate(near, &graph->ports[near->peer], graph->link_layer);
}

const char *vb_graph_node_name(const struct vb_graph *graph, uint32_t node,
                               char name[VB_PORT_NAME_MAX])
{
    const uint32_t host = graph->nodes[node].host;
    snprintf(name, VB_PORT_NAME_MAX, "%s%s%s", host == VB_NONE ? "" : graph->hosts[host].name,
             host == VB_NONE ? "" : "/", graph->nodes[node].name);
    return name;
}

const char *vb_graph_port_name(const struct vb_graph *graph, uint32_t port,
                               char name[VB_PORT_NAME_MAX])
{
    const struct vb_port *end = &graph->ports[port];
    const size_t used = strlen(vb_graph_node_name(graph, end->node, name));
    if (graph->nodes[end->node].host == VB_NONE || end->number != 1) {
        snprintf(name + used, VB_PORT_NAME_MAX - used, "/%u", end->number);
    }
    return name;
}

bool vb_graph_find_port(const struct vb_graph *graph, const char *name, uint32_t *port,
                        struct vb_error *error)
{
    return vb_find_port(graph, NULL, name, port, error);
}

static const char *switch_name(const void *choices, size_t index)
{
    const struct vb_graph *graph = choices;
    index += graph->adapter_count;
    return index < graph->node_count ? graph->nodes[index].name : NULL;
}

bool vb_graph_find_switch(const struct vb_graph *graph, const char *name, uint32_t *node,
                          struct vb_error *error)
{
    size_t index = 0;
    if (!vb_pick("switch", name, switch_name, graph, &index, error)) {
        return false;
    }
    *node = graph->adapter_count + (uint32_t)index;
    return true;
}
