/* Port counters. A queue pair counts its own traffic, which spares the data path every atomic
 * addition. Settling retraces its route, and adds what is new to each port on the way. */
#pragma once

#include "live/shared/arena.h"

#include <string.h>

/* For a counter that only one thread at a time writes. */
static inline void vb_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void vb_leg_count(struct vb_leg *leg, uint64_t bytes, uint64_t packets)
{
    vb_count(&leg->counted.bytes, bytes);
    vb_count(&leg->counted.packets, packets);
}

/* `needed` is the one remote right that the request used. */
static inline void vb_leg_count_request(struct vb_leg *leg, unsigned needed)
{
    vb_count(&leg->requests[__builtin_ctz(needed / IBV_ACCESS_REMOTE_WRITE)], 1);
}

static inline void vb_count_event(struct vb_arena *arena, uint32_t adapter,
                                  enum vb_transport_counter counter, uint64_t amount)
{
    atomic_fetch_add(&arena->hw_counters[adapter % VB_ADAPTER_SLOTS][counter], amount);
}

struct vb_traffic {
    uint64_t bytes;
    uint64_t packets;
    bool multicast;
};

/* Adds to a port of the graph that sent, and to the one at its cable's other end. */
void vb_count_hop(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t port,
                  struct vb_traffic traffic);
/* For one packet that the port sent and its faulty link lost. */
void vb_count_loss(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t port,
                   struct vb_traffic traffic);
/* Adds to every hop of a route that began at `source`, and to the port that lost it, if one did. */
void vb_count_route(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t source,
                    const struct vb_route *route, struct vb_traffic traffic);

void vb_leg_settle(struct vb_arena *arena, const struct vb_fabric *fabric, struct vb_leg *leg);

/* For the queue pair's owner: what is counted from now on goes this way. */
static inline void vb_leg_direct(struct vb_arena *arena, const struct vb_fabric *fabric,
                                 struct vb_leg *leg, const struct vb_heading *heading)
{
    if (memcmp(&leg->heading, heading, sizeof *heading) != 0) {
        vb_leg_settle(arena, fabric, leg);
        leg->heading = *heading;
    }
}

/* Settles every queue pair. The daemon calls it before routes change. */
void vb_flows_settle(struct vb_arena *arena, const struct vb_fabric *fabric);

/* Of a port of the graph, or of a virtual function, as last settled. */
struct vb_port_counters vb_counters_settled(struct vb_arena *arena, uint32_t port);
/* The same, but it settles first. */
struct vb_port_counters vb_counters_of_port(struct vb_arena *arena, const struct vb_fabric *fabric,
                                            uint32_t port);
/* After that call, so that they are settled. */
void vb_hw_counters_read(struct vb_arena *arena, uint32_t adapter,
                         uint64_t counters[VB_TRANSPORT_COUNTERS]);
