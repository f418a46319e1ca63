/* Reaching a peer's memory by the best way that is open: mapped, helped or copy. */
#pragma once

#include "live/memory/move.h"

enum vb_moved vb_reach(const struct vb_visit *visit, const struct vb_move *move);

/* The bytes as this process maps them, or NULL when it does not map them all. */
static inline char *vb_mapped(const struct vb_visit *visit, struct vb_place place, size_t length)
{
    const struct vb_view *view = vb_peer_view(visit->peer, place.extent);
    if (view == NULL || place.address < view->address ||
        place.address - view->address + length > view->length) {
        return NULL;
    }
    return view->base + (place.address - view->address);
}

/* After a store into a view: whether the peer took the pages back while this thread was stopped. */
static inline bool vb_view_was_withdrawn(const struct vb_visit *visit, struct vb_place place)
{
    atomic_signal_fence(memory_order_seq_cst);
    return VB_UNLIKELY(atomic_load_explicit(&visit->visitor->revoked, memory_order_relaxed)) &&
           vb_peer_view(visit->peer, place.extent) == NULL;
}
