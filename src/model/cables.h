/* Walking a graph along its ports and cables. */
#pragma once

#include "model/graph.h"

/* Walks the ports of the node `owner`, leaving out a switch's port 0. */
#define VB_EACH_PORT(port, owner)                 \
    for (uint32_t port = (owner)->first_port + 1; \
         (port) <= (owner)->first_port + (owner)->port_count; (port)++)

static inline const struct vb_node *vb_node_at(const struct vb_graph *graph, uint32_t port)
{
    return &graph->nodes[graph->ports[port].node];
}

/* The node at the other end of a port's cable, or VB_NONE. */
static inline uint32_t vb_node_beyond(const struct vb_graph *graph, uint32_t port)
{
    const uint32_t peer = graph->ports[port].peer;
    return peer == VB_NONE ? VB_NONE : graph->ports[peer].node;
}

/* True at one end of each cable: the host's, or else that of the earlier node. */
static inline bool vb_starts_cable(const struct vb_graph *graph, uint32_t port)
{
    return graph->ports[port].peer != VB_NONE && port < graph->ports[port].peer;
}

/* The same, but for an aggregation node's link, which is inside its switch. */
static inline bool vb_starts_real_cable(const struct vb_graph *graph, uint32_t port)
{
    const uint32_t next = vb_starts_cable(graph, port) ? vb_node_beyond(graph, port) : VB_NONE;
    return next != VB_NONE &&
           (next < graph->adapter_count || graph->nodes[next].kind != VB_NODE_ADAPTER);
}

static inline bool vb_is_cabled(const struct vb_graph *graph, uint32_t node)
{
    bool is_cabled = false;
    VB_EACH_PORT (port, &graph->nodes[node]) {
        is_cabled |= graph->ports[port].peer != VB_NONE;
    }
    return is_cabled;
}

/* The first port without a cable, or VB_NONE. */
static inline uint32_t vb_free_port(const struct vb_graph *graph, uint32_t node)
{
    VB_EACH_PORT (port, &graph->nodes[node]) {
        if (graph->ports[port].peer == VB_NONE) {
            return port;
        }
    }
    return VB_NONE;
}
