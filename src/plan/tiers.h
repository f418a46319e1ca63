/* A fabric's tiers and planes as a buyer counts them. A node's own `tier` is only its distance from
 * the nearest host, which misplaces a leaf that has no hosts yet and a spine that has a few. */
#pragma once

#include "model/graph.h"

struct vb_tiers {
    uint8_t *of; /* By node: 1 for a leaf, 2 for a spine; 0 for what is no switch. */
    uint8_t top; /* The highest of those. */
    bool compute[UINT8_MAX + 1]; /* By subnet: whether collectives use it. */
};

/* Free `of` even when this fails. */
bool vb_tiers_find(struct vb_tiers *tiers, const struct vb_graph *graph, struct vb_error *error);

/* Walks the ports of the node `owner`, leaving out a switch's port 0. */
#define VB_EACH_PORT(port, owner)                 \
    for (uint32_t port = (owner)->first_port + 1; \
         (port) <= (owner)->first_port + (owner)->port_count; (port)++)

/* The node at the other end of a port's cable, or VB_NONE. */
static inline uint32_t vb_node_beyond(const struct vb_graph *graph, uint32_t port)
{
    const uint32_t peer = graph->ports[port].peer;
    return peer == VB_NONE ? VB_NONE : graph->ports[peer].node;
}

/* 0 for anything but a switch. */
static inline uint8_t vb_tier_beyond(const struct vb_tiers *tiers, const struct vb_graph *graph,
                                     uint32_t port)
{
    const uint32_t node = vb_node_beyond(graph, port);
    return node == VB_NONE ? 0 : tiers->of[node];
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

bool vb_is_cabled(const struct vb_graph *graph, uint32_t node);
/* How many hosts' ports are cabled to a node. */
uint32_t vb_hosts_on(const struct vb_graph *graph, uint32_t node);
