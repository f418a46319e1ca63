/* Reaching a peer's memory by the best way that is open: mapped, helped or copy. */
#pragma once

#include "live/memory/move.h"
#include "live/shared/counters.h"

#include <string.h>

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

/* For a write of 1 to VB_LAST_BYTES - 1 bytes. */
void vb_store_short(char *to, const char *from, size_t length);

static inline void vb_copy_in_order(char *mapped, char *local, size_t length, bool write)
{
    if (!write) {
        memmove(local, mapped, length);
    } else if (VB_UNLIKELY(length < VB_LAST_BYTES)) {
        vb_store_short(mapped, local, length);
    } else {
        const size_t body = length - VB_LAST_BYTES;
        /* The last word is read first, in case a loopback's buffers overlap. */
        uint64_t last;
        memcpy(&last, local + body, sizeof last);
        if (body != 0) {
            memmove(mapped, local, body);
        }
        atomic_thread_fence(memory_order_release);
        memcpy(mapped + body, &last, sizeof last);
    }
}

static inline void vb_view_copy(const struct vb_visit *visit, char *mapped, char *local,
                                size_t length, bool write)
{
    vb_copy_in_order(mapped, local, length, write);
    vb_count(&visit->visitor->moved_bytes[VB_WAY_MAPPED], length);
}

/* After a store into a view: whether the peer took the pages back while this thread was stopped. */
static inline bool vb_view_was_withdrawn(const struct vb_visit *visit, struct vb_place place)
{
    atomic_signal_fence(memory_order_seq_cst);
    return VB_UNLIKELY(atomic_load_explicit(&visit->visitor->revoked, memory_order_relaxed)) &&
           vb_peer_view(visit->peer, place.extent) == NULL;
}
