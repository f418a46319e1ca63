/* The shared part of a completion queue: any number of processes add, and its owner takes.
 *
 * A producer claims an entry, fills it, and releases its claim. Claims lie apart from the entries,
 * so the cache line that the consumer polls changes hands only once. A producer may be killed or
 * stopped on the way, so the consumer does not wait: once a later entry is claimed it abandons the
 * unfinished one. A producer that finds its entry abandoned starts again. */
#pragma once

#include "live/shared/slice.h"

enum vb_payload {
    VB_PAYLOAD_PLACED, /* In the receive buffer already, or there is none. */
    VB_PAYLOAD_INLINE,
    VB_PAYLOAD_STAGED,
};

enum vb_completion_mark {
    VB_MARK_PAYLOAD = 0x03, /* enum vb_payload */
    VB_MARK_RECEIVE = 0x04,
    VB_MARK_DATAGRAM = 0x08,
    VB_MARK_PURGED = 0x10, /* Its queue has been reset or destroyed. */
    VB_MARK_SOURCE = 0x20, /* `source` is filled in. */
    VB_MARK_SOLICITED = 0x80,
    VB_MARK_TAGGED = 0x40, /* `tagged` is. */
};

struct vb_completion_header {
    uint32_t queue; /* The number of the queue pair or shared receive queue that had the request. */
    uint32_t qpn;
    uint32_t length;
    union {
        uint32_t immediate; /* Or the key invalidated. */
        uint32_t send_position;
    };
    uint16_t slot; /* Which receive, and the low bits of its position to catch a stale one. */
    uint16_t receive_position;
    uint8_t status;
    uint8_t opcode;
    uint8_t wc_flags;
    uint8_t marks;
};

/* For a receiver that has no one peer: a datagram's, or a DC target. */
struct vb_datagram_source {
    uint32_t qpn;
    uint16_t lid;
    uint8_t sl;
    uint8_t path_bits;
};

/* Of every completion of a tag-matching queue. */
struct vb_tagged_outcome {
    uint64_t wr_id; /* Unless it ends a receive. */
    uint64_t tag;   /* These two are 0 without IBV_WC_TM_MATCH, as on a ConnectX. */
    uint32_t context;
    bool is_unfetched; /* A rendezvous that the program must finish. */
};

#define VB_INLINE_PAYLOAD 80

/* Two cache lines, of which most completions touch only the first. */
struct vb_completion {
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t ticket; /* Stored last. */
    struct vb_completion_header header;
    union {
        uint64_t wr_id; /* Of a send queue's request. */
        uint32_t stage;
        struct vb_tagged_outcome tagged;
        char payload[VB_INLINE_PAYLOAD];
    };
    struct vb_datagram_source source;
    uint64_t time_ns;
};

struct vb_completion_ring {
    uint32_t entries; /* Offset into the slice. One claim for each follows them. */
    uint32_t mask;
    uint32_t capacity;

    /* Hints that producers keep for each other; an old value only costs time. */
    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t tail;
    _Atomic uint64_t head_seen;

    _Alignas(2 * VB_CACHE_LINE) _Atomic uint64_t head;
    /* Below this ticket an entry may be missing, and only its claim tells. */
    _Atomic uint64_t doubtful_below;
};

enum vb_arming {
    VB_ARMED_SOLICITED = 1,
    VB_ARMED_ANY = 2,
    VB_FIRED = 4,
    VB_WATCHED = 8, /* The next completion wakes the service thread, which moves it to a ring. */
};

struct vb_shared_cq {
    _Atomic uint32_t ring; /* Offset into the slice. Resizing replaces the ring. */
    _Atomic uint32_t arming;
    atomic_bool overrun;
    bool timestamps;
    void *object; /* The owner's struct vb_cq. */
};

/* What a producer adds: `body` goes to the entry's union, and `source` may be NULL. */
struct vb_completion_draft {
    struct vb_completion_header header;
    const void *body;
    size_t body_length;
    const struct vb_datagram_source *source;
};

static inline size_t vb_completion_ring_bytes(uint32_t size)
{
    return size * (sizeof(struct vb_completion) + sizeof(uint64_t));
}

/* `entries` is that much zeroed memory for `size`, a power of two that is no less than `capacity`.
 */
void vb_completion_ring_init(struct vb_completion_ring *ring, uint32_t entries, uint32_t size,
                             uint32_t capacity);

/* False when the queue is full. On success it is also a full memory barrier. */
bool vb_completion_add(struct vb_arena *arena, struct vb_slice *slice, struct vb_shared_cq *cq,
                       uint32_t process, const struct vb_completion_draft *draft);

/* The consumer's side. One thread at a time may use these, except vb_completion_may_wait. */
struct vb_ring_reader {
    struct vb_completion_ring *ring;
    struct vb_completion *entries;
    uint64_t mask;
};

bool vb_completion_may_wait(const struct vb_ring_reader *reader);

/* The first finished entry at or after `*ticket`, to which it moves `*ticket`; or NULL. */
struct vb_completion *vb_completion_find(const struct vb_ring_reader *reader, uint64_t *ticket);

/* Closes one entry of a replaced ring to producers. Gives it if it holds ticket's completion. */
struct vb_completion *vb_completion_seal(const struct vb_ring_reader *reader, uint64_t ticket);
