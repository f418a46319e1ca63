/* One stretch of bytes on its way between this process and the one that it is visiting. */
#pragma once

#include "live/process/peer.h"
#include "live/process/visit.h"

struct vb_visit {
    struct vb_visitor *visitor;
    struct vb_peer *peer;
    uint32_t process;
    bool is_home; /* The packet path is at its own process's memory. */
};

/* Where a key and an address lead, in the key's owner. */
struct vb_place {
    uint64_t address;
    uint32_t key;
    uint32_t extent;
    bool on_demand;
};

struct vb_move {
    struct vb_place remote;
    char *local;
    size_t length;
    bool write;        /* From here to there. The last bytes land last. */
    bool local_intact; /* Otherwise only the kernel may touch `local`. */
};

enum vb_moved {
    VB_MOVED,
    VB_MOVE_REVOKED, /* This thread was stopped, and the peer moved on: check the key again. */
    VB_MOVE_LOCAL_FAULT,
    VB_MOVE_REMOTE_FAULT,
    VB_MOVE_PEER_GONE,
};

/* Programs poll on a write's last byte or last word, which therefore go in one final store. */
#define VB_LAST_BYTES 8

static inline struct vb_move vb_move_part(const struct vb_move *move, size_t offset, size_t length)
{
    struct vb_move part = *move;
    part.remote.address += offset;
    part.local += offset;
    part.length = length;
    return part;
}
