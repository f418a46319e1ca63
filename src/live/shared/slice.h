/* The start of a process's slice of the arena. Its queues follow, at 32-bit offsets. */
#pragma once

#include "live/shared/arena.h"

enum {
    VB_EXTENT_SLOTS = 256,
    VB_MAILBOX_BYTES = 4096,
    VB_STAGES = 256,
    /* Room for 8 KiB, which is middleware's usual segment, and its headers. */
    VB_STAGE_BYTES = 8192 + 4 * VB_CACHE_LINE - 8,
};

/* Whole pages of the process that have been switched to the arena, so that peers can map them. */
struct vb_extent {
    _Atomic uint32_t id; /* A serial number above the slot; 0: none. */
    uint64_t address;
    uint64_t length;
    uint64_t file_offset;
};

/* One job that a requester offers to whichever thread of the process polls next. */
struct vb_mailbox {
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t state;
    uint64_t address;
    uint32_t length;
    uint32_t key;
    bool write;
    bool direct; /* The helper copies to or from the requester's own memory, not `bytes`. */
    _Atomic uint8_t helpers; /* What pollers have lately been there to do. */
    union {
        struct {
            uint64_t address;
            uint32_t process;
        } requester;
        char bytes[VB_MAILBOX_BYTES];
    };
};

/* Where a sender leaves a message for the receiver's poll to copy out. */
struct vb_stage {
    /* 0: free. The sender's process id while it fills the stage, then VB_STAGE_FULL. */
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t holder;
    _Alignas(8) char bytes[VB_STAGE_BYTES];
};

/* No process id is as low. */
#define VB_STAGE_FULL 1

struct vb_slice {
    struct vb_extent extents[VB_EXTENT_SLOTS];
    /* 0, or the visitor in the middle of an atomic operation, with a serial number above it. */
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t atomic_turn;
    struct vb_mailbox mailbox;
    struct vb_stage stages[VB_STAGES];
};

static inline void *vb_slice_at(struct vb_slice *slice, uint32_t offset)
{
    return (char *)slice + offset;
}
