/* The records in the arena's tables. Fields are grouped into cache lines by who writes them. */
#pragma once

#include "live/fabric/control.h"
#include "live/shared/heading.h"

#include <linux/futex.h>
#include <sys/uio.h>

enum vb_attention {
    VB_ATTEND_COMPLETIONS = 1 << 0, /* An armed completion queue has fired. */
    VB_ATTEND_QUEUES = 1 << 1,      /* A queue pair, or a queue, has an event. */
    VB_ATTEND_TIMERS = 1 << 2,
    VB_ATTEND_PORTS = 1 << 3,
    VB_ATTEND_DEATH = 1 << 4, /* Some process has gone, perhaps halfway through an operation. */
    VB_ATTEND_PACKETS = 1 << 5,
};

struct vb_process_record {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t id; /* 0: the slot is free. */
    /* A robust futex held by the service thread. The kernel marks it FUTEX_OWNER_DIED before the
     * process id can be reused, so peers learn of a death without the daemon. */
    _Atomic uint32_t life;
    int32_t pid;
    uint32_t host;
    uint64_t pid_namespace;
    /* Passed on to the slot's next process: a forked child may still map offsets below it. */
    uint64_t extent_bytes_used;

    _Alignas(VB_CACHE_LINE) _Atomic uint32_t attention; /* The service thread sleeps on this. */
    atomic_bool asleep;

    /* See packet/lane.h. The process in slot n rings bit n % 64, and is listed in that word. */
    _Alignas(VB_CACHE_LINE) _Atomic uint64_t doorbell;
    atomic_bool is_watched; /* A thread that polls will hear the bell. */
    _Alignas(VB_CACHE_LINE) _Atomic uint64_t lanes[64];
};

/* One per thread that moves data. While a thread uses another process's queues or memory it is
 * "visiting", and that process waits for the visit to end before it frees anything. */
struct vb_visitor {
    /* A serial number above the id of the process visited; that id is 0 between visits. */
    _Alignas(VB_CACHE_LINE) _Atomic uint64_t visit;
    _Atomic uint32_t owner;
    int32_t tid;
    /* Whoever cannot wait for a stopped visitor sets `revoked` and empties `piece`, which is the
     * vector of its copying system call. If that call is still to come, it moves nothing. */
    atomic_bool revoked;
    struct iovec piece;

    _Alignas(VB_CACHE_LINE) _Atomic uint64_t moved_bytes[VB_WAY_COUNT];
};

enum vb_claim_kind {
    VB_CLAIM_NONE,
    VB_CLAIM_XRC_DOMAIN, /* name: the file's device and inode */
    VB_CLAIM_XRC_TARGET, /* name: the queue pair number */
    VB_CLAIM_MULTICAST,  /* name: the group's GID; value: the queue pair number */
};

/* A process's hold on something that several may share. It lapses when the process dies. */
struct vb_claim {
    _Atomic uint32_t owner;
    _Atomic uint32_t kind;
    uint32_t adapter;
    uint32_t value;
    uint64_t name[2];
};

struct vb_tally {
    _Atomic uint64_t bytes;
    _Atomic uint64_t packets;
};

struct vb_port_totals {
    _Alignas(VB_CACHE_LINE) struct vb_tally sent;
    struct vb_tally received;
    _Atomic uint64_t multicast_sent;
    _Atomic uint64_t multicast_received;
    _Atomic uint64_t discarded;
    _Atomic uint64_t unroutable;
    _Atomic uint64_t receive_errors;

    _Alignas(VB_CACHE_LINE) _Atomic uint64_t booked_ticks; /* See adapter/pacer.h. */
};

#define VB_REQUEST_KINDS (VB_COUNT_RX_ATOMIC_REQUESTS - VB_COUNT_RX_WRITE_REQUESTS + 1)

/* One direction of the traffic that a queue pair starts. */
struct vb_leg {
    struct vb_heading heading;
    struct vb_tally counted;
    struct vb_tally settled; /* How much of that is in the ports' totals. */
    /* Writes, reads and atomics that its responder carried out, and how many have been settled. */
    _Atomic uint64_t requests[VB_REQUEST_KINDS];
    _Atomic uint64_t requests_settled[VB_REQUEST_KINDS];
};

enum vb_migration {
    VB_PATH_IN_USE = 1, /* The index of the primary path. */
    VB_PATH_ARMED = 2,
    VB_PATH_ASKS_PEER = 4, /* It has migrated, and its next request tells the peer. */
};

/* A shared receive queue has a number and events too, and so has a queue pair's record. */
#define VB_TYPE_SRQ 0x80
#define VB_NO_SLOT UINT32_MAX

/* What a requester needs to know about a queue pair in order to act as its responder. */
struct vb_qp_record {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t number; /* 0: free. */
    _Atomic uint32_t version; /* Rises with every change to this line; routes cache it. */
    _Atomic uint8_t state;    /* enum ibv_qp_state */
    uint8_t type;             /* enum ibv_qp_type, or VB_TYPE_SRQ */
    uint8_t path_mtu;         /* enum ibv_mtu */
    uint8_t min_rnr_timer;
    uint8_t access;
    uint8_t max_dest_rd_atomic;
    uint8_t pkey_indexes[2];
    uint32_t owner;
    uint32_t adapter;
    uint32_t pd;
    uint32_t receive_pd; /* A shared receive queue's may differ. */
    uint32_t qkey;
    uint32_t peer_qpn;
    uint32_t receive_cq;   /* Offsets into the owner's slice. */
    uint32_t receive_ring; /* 0: it cannot receive. */
    union {
        uint64_t xrc_domain;
        uint64_t dc_key;
    };
    bool fetches_rendezvous; /* Its send queue is the tag-matching queue's to use. */
    bool out_of_order;       /* Writes may be placed as their packets arrive. */
    uint32_t tag_list; /* An offset too; 0 unless its receives come from a tag-matching queue. */

    /* Written by the requester. */
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t expected_psn;
    /* The receive taken and not yet completed, with its position above it; or VB_NO_SLOT. */
    _Atomic uint32_t slot_in_use;
    atomic_bool established;
    _Atomic uint8_t migration;     /* Of enum vb_migration. */
    struct vb_heading headings[2]; /* The owner sets these; they are read only to find a route. */

    /* Written by the owner. */
    _Alignas(2 * VB_CACHE_LINE) struct vb_leg out;
    struct vb_leg back;      /* Acknowledgements, and what it reads. */
    _Atomic uint32_t events; /* One bit per enum ibv_event_type, which requesters set. */
    uint8_t generation;
};

#define VB_KEY_TAG_BITS 8

enum vb_key_kind {
    VB_KEY_REGION,
    VB_KEY_WINDOW_1,
    VB_KEY_WINDOW_2,
};

/* A memory region or window. Its key is its index with a tag below it. */
struct vb_key_record {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t key; /* 0: free, or an unbound window. */
    uint32_t owner;
    uint32_t pd;
    uint32_t access; /* enum ibv_access_flags */
    uint64_t iova;
    uint64_t length;
    uint64_t address; /* Where `iova` lies in the owner's address space. */
    uint32_t extent;  /* The switched pages that it overlaps, or 0. */
    uint32_t bound_qpn;
    uint32_t region_key; /* Of the region that a window is bound to. */
    /* For the owner alone: the count of unmappings at which this was last seen to be mapped. */
    _Atomic uint32_t intact_at;
    uint8_t kind;
    uint8_t last_tag;
    atomic_bool awaits_payload; /* A message for it has been left for a poll to copy in. */
};
