/* Unicast routes through a graph's switches. Routers and adapters are ends, never on the way. */
#pragma once

#include "model/graph.h"

enum vb_routing_engine {
    /* Up toward the switches farthest from the hosts, then down. Where that does not join all
     * hosts, up/down takes its place. */
    VB_ROUTING_FAT_TREE,
    /* Up toward one root, then down: free of credit loops on any cabling. */
    VB_ROUTING_UP_DOWN,
    /* Any shortest path. */
    VB_ROUTING_MIN_HOP,
};

/* Indexed by enum vb_routing_engine; ends with NULL. */
extern const char *const vb_routing_engine_names[];

/* It holds sets of next hops for each group of leaves that share their neighbours, and nothing for
 * each host and switch, so it stays small. Threads may share it. */
struct vb_routing;

/* `link_up` is by port, and the same at both ends of a cable; NULL means all. The graph's arrays
 * must outlive the result. NULL when memory runs out. */
struct vb_routing *vb_routing_new(const struct vb_graph *graph, enum vb_routing_engine engine,
                                  const bool *link_up);
void vb_routing_free(struct vb_routing *routing);

struct vb_next_hops {
    const uint8_t *numbers; /* Port numbers on the switch. */
    uint32_t count;         /* 0: there is no way. */
};

/* The equally good ports of switch `node` toward `destination`, an adapter's or router's port. */
struct vb_next_hops vb_routing_next_hops(const struct vb_routing *routing, uint32_t node,
                                         uint32_t destination);

/* The one of them that a forwarding table would hold, or 0 for none. On a whole fat tree this is
 * d-mod-k. `variant` is the offset from the destination's base LID, and 0 without LMC. */
uint8_t vb_routing_static_hop(const struct vb_routing *routing, uint32_t node, uint32_t destination,
                              uint32_t variant);
