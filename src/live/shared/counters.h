/* Port counters: the ports' totals, and the flows that have not yet been added to them. */
#pragma once

#include "live/shared/arena.h"

/* For a counter that only one thread at a time writes. */
static inline void vb_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline void vb_tally_count(struct vb_tally *tally, uint64_t bytes, uint64_t packets)
{
    vb_count(&tally->bytes, bytes);
    vb_count(&tally->packets, packets);
}

/* For a tally that many write. */
void vb_tally_add(struct vb_tally *total, uint64_t bytes, uint64_t packets);

/* Moves a queue pair's flow into the totals of the ports at both its ends. */
void vb_flow_settle(struct vb_arena *arena, struct vb_qp_record *qp);

/* What the queue pair sends from now on goes to `destination`, which may be VB_NO_ADAPTER. */
static inline void vb_flow_direct(struct vb_arena *arena, struct vb_qp_record *qp,
                                  uint32_t destination)
{
    if (atomic_load_explicit(&qp->flow.destination, memory_order_relaxed) != destination) {
        vb_flow_settle(arena, qp);
        atomic_store(&qp->flow.destination, destination);
    }
}

struct vb_port_counters vb_port_counters_read(struct vb_arena *arena, uint32_t adapter);
