/* A fabric's tiers and planes as a buyer counts them. A node's own `tier` is only its distance from
 * the nearest host, which misplaces a leaf that has no hosts yet and a spine that has a few. */
#pragma once

#include "model/cables.h"

struct vb_tiers {
    uint8_t *of; /* By node: 1 for a leaf, 2 for a spine; 0 for what is no switch. */
    uint8_t top; /* The highest of those. */
    bool compute[UINT8_MAX + 1]; /* By subnet: whether collectives use it. */
};

/* Free `of` even when this fails. */
bool vb_tiers_find(struct vb_tiers *tiers, const struct vb_graph *graph, struct vb_error *error);

/* 0 for anything but a switch. */
static inline uint8_t vb_tier_beyond(const struct vb_tiers *tiers, const struct vb_graph *graph,
                                     uint32_t port)
{
    const uint32_t node = vb_node_beyond(graph, port);
    return node == VB_NONE ? 0 : tiers->of[node];
}

/* How many hosts' ports are cabled to a node. */
uint32_t vb_hosts_on(const struct vb_graph *graph, uint32_t node);
