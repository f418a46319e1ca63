/* The shared part of a receive queue: its owner posts, and senders take in order. */
#pragma once

#include "live/shared/slice.h"

#include <infiniband/verbs.h>

/* Each side fetches entries this far ahead. The ring has room to spare, so that they do not meet.
 */
#define VB_RECEIVE_LOOKAHEAD 4

struct vb_receive {
    _Atomic uint32_t turn; /* Its position plus one, stored last. */
    uint16_t slot;
    uint16_t sge_count;
    uint64_t length;
    struct ibv_sge sges[];
};

struct vb_receive_ring {
    uint32_t entries; /* Offset into the slice. */
    uint32_t mask;
    uint32_t stride;
    uint32_t number;        /* Of the queue pair or shared receive queue. */
    _Atomic uint32_t limit; /* An event is due when fewer than this remain; 0: none is. */

    _Alignas(VB_CACHE_LINE) _Atomic uint32_t head;

    /* For a queue that is fed from an mlx5 ring; see vb_rings_await_receives. */
    _Alignas(VB_CACHE_LINE) atomic_bool is_fed;
    _Atomic uint16_t fed;     /* How many of its entries have been posted here. */
    uint64_t doorbell_record; /* In the owner's address space. */
};

/* A sender's own copy, since the owner may reuse the entry as soon as it is taken. */
struct vb_taken_receive {
    uint32_t position;
    uint16_t slot;
    uint16_t sge_count;
    uint64_t length;
    struct ibv_sge sges[VB_MAX_SRQ_SGE];
};

static inline struct vb_receive *
vb_receive_at(struct vb_slice *slice, const struct vb_receive_ring *ring, uint32_t position)
{
    return vb_slice_at(slice, ring->entries + (position & ring->mask) * ring->stride);
}

static inline bool vb_receive_is_posted(struct vb_slice *slice, const struct vb_receive_ring *ring,
                                        uint32_t position)
{
    return atomic_load_explicit(&vb_receive_at(slice, ring, position)->turn,
                                memory_order_acquire) == position + 1;
}

/* One step takes the receive, so a sender that stops or dies holds nobody up. */
static inline bool vb_receive_take(struct vb_slice *slice, struct vb_receive_ring *ring,
                                   struct vb_taken_receive *taken)
{
    uint32_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);
    for (;;) {
        if (!vb_receive_is_posted(slice, ring, head)) {
            const uint32_t seen = head;
            head = atomic_load(&ring->head);
            if (head == seen) {
                return false;
            }
            continue;
        }
        const struct vb_receive *receive = vb_receive_at(slice, ring, head);
        taken->position = head;
        taken->slot = receive->slot;
        taken->sge_count = (uint16_t)vb_min(receive->sge_count, VB_MAX_SRQ_SGE);
        taken->length = receive->length;
        taken->sges[0] = receive->sges[0];
        for (unsigned i = 1; i < taken->sge_count; i++) {
            taken->sges[i] = receive->sges[i];
        }
        if (atomic_compare_exchange_strong(&ring->head, &head, head + 1)) {
            /* The next message then finds its receive in this core's cache. */
            __builtin_prefetch(vb_receive_at(slice, ring, head + VB_RECEIVE_LOOKAHEAD));
            return true;
        }
    }
}
