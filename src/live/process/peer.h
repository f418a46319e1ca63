/* What this process keeps about each process whose queues or memory it has used, itself included.
 */
#pragma once

#include "live/process/self.h"

/* A peer's extent, mapped here. */
struct vb_view {
    uint32_t extent;
    uint64_t address;
    uint64_t length;
    char *base;
    struct vb_view *next_retired;
};

/* One per process slot, kept for the slot's next process, so pointers to it stay good. */
struct vb_peer {
    struct vb_slice *slice;
    struct vb_process_record *record;
    uint32_t next_stage;
    uint32_t warmed_for; /* The process whose queues have been mapped ahead of use. */
    /* The process whose /proc/self/mem this is, above the descriptor; 0 while there is none. */
    _Atomic uint64_t memory_file;
    struct vb_view *_Atomic views[VB_EXTENT_SLOTS];
};

/* NULL when address space or memory has run out. */
struct vb_peer *vb_peer_of(uint32_t process);

/* The caller is visiting the peer. NULL when the extent has gone or cannot be mapped. */
struct vb_view *vb_peer_map_view(struct vb_peer *peer, uint32_t extent);

static inline const struct vb_view *vb_peer_view(struct vb_peer *peer, uint32_t extent)
{
    const uint32_t slot = extent % VB_EXTENT_SLOTS;
    if (extent == 0 || atomic_load(&peer->slice->extents[slot].id) != extent) {
        return NULL;
    }
    const struct vb_view *view = atomic_load(&peer->views[slot]);
    return VB_LIKELY(view != NULL && view->extent == extent) ? view
                                                             : vb_peer_map_view(peer, extent);
}

/* The descriptor of a process's memory, from the daemon; or -1. */
int vb_peer_memory_file(struct vb_peer *peer, uint32_t process);

/* Whether a process id of the peer's means the same process here. */
static inline bool vb_peer_shares_pids(const struct vb_process_record *record)
{
    return record->pid_namespace == vb_self.record->pid_namespace;
}

void vb_peers_forget(void);
