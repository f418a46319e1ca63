/* How processes reach the daemon's management agents. An open port is a socket and a mailbox: two
 * rings in shared memory. Datagrams travel in the rings, and the socket only wakes a sleeper. */
#pragma once

#include "base/compiler.h"
#include "wire/mad/sa.h"

#include <infiniband/umad.h>
#include <stdatomic.h>

#define VB_MAD_SOCKET "mad"

enum vb_call_kind {
    /* The answer carries the mailbox's file. */
    VB_CALL_OPEN,
    /* The port shows IsSM until the connection closes. */
    VB_CALL_BE_MANAGER,
    /* The port belongs to a multicast group until the connection closes. */
    VB_CALL_JOIN,
};

/* The first packet each way on a connection. */
struct vb_call {
    uint32_t kind;
    uint32_t adapter;
    int32_t error; /* Of the answer: an errno value, or 0. */
    uint8_t waits; /* For another manager on the port to leave. */
    uint64_t mask; /* A join's components and record; in its answer, the group's record. */
    uint8_t member[VB_MEMBER_BYTES];
};

/* Gives the connection, or -1 and errno. `file` is NULL, or is given the answer's descriptor. */
int vb_call_agents(const char *folder, struct vb_call *call, int *file);

/* What opening /dev/infiniband/issmN with `flags` does. */
int vb_issm_open(const char *folder, uint32_t adapter, int flags);

struct vb_join {
    uint8_t gid[VB_GID_BYTES]; /* If it is zero, it is given that of a new group. */
    uint32_t qkey;
    uint16_t pkey;
    uint16_t lid; /* The result. */
    bool send_only;
};

/* Joins a multicast group as a full member, creating it if need be. Gives the connection that the
 * membership lasts for, or -1 and errno. */
int vb_call_join(const char *folder, uint32_t adapter, struct vb_join *join);

struct vb_registration {
    uint64_t methods[2]; /* The requests that it takes. */
    uint32_t vendor;
    uint8_t class; /* 0: it only sends. */
    uint8_t version;
    bool whole_messages; /* The daemon runs RMPP for it. */
};

enum vb_letter_kind {
    VB_LETTER_MAD,
    VB_LETTER_REGISTER, /* This one and the next are answered in the mailbox's `verdict`. */
    VB_LETTER_UNREGISTER,
};

struct vb_letter {
    uint32_t kind;
    uint32_t agent;
    uint32_t status; /* ETIMEDOUT for a request that comes back unanswered. */
    uint32_t timeout_ms;
    uint32_t retries;
    uint32_t length;
    ib_mad_addr_t address;
    union {
        uint8_t bytes[VB_MAD_BYTES];
        struct vb_registration registration;
    };
};

#define VB_RING_LETTERS 2048
#define VB_NO_VERDICT UINT32_MAX

/* One writer and one reader. A letter belongs to the reader for as long as `waiting` counts it. */
struct vb_letter_ring {
    _Alignas(VB_CACHE_LINE) _Atomic uint32_t waiting;
    _Alignas(VB_CACHE_LINE) uint32_t written;
    _Alignas(VB_CACHE_LINE) uint32_t read;
    struct vb_letter letters[VB_RING_LETTERS];
};

struct vb_mailbox {
    /* Cleared by the daemon before it sleeps. The process that sets it sends a byte. */
    atomic_bool daemon_awake;
    _Atomic uint32_t verdict; /* A futex: an errno value, 0, or VB_NO_VERDICT. */
    struct vb_letter_ring to_daemon;
    /* The daemon sends a byte whenever this ring stops being empty, and the process takes one
     * whenever it empties it. So the socket is readable exactly while a letter waits. */
    struct vb_letter_ring to_process;
};

/* The letter to fill, or NULL when the ring is full. */
static inline struct vb_letter *vb_ring_blank(struct vb_letter_ring *ring)
{
    return atomic_load(&ring->waiting) < VB_RING_LETTERS
               ? &ring->letters[ring->written % VB_RING_LETTERS]
               : NULL;
}

/* Hands that letter over. True if the ring was empty. */
static inline bool vb_ring_post(struct vb_letter_ring *ring)
{
    ring->written++;
    return atomic_fetch_add(&ring->waiting, 1) == 0;
}

/* The oldest letter, or NULL. */
static inline const struct vb_letter *vb_ring_oldest(struct vb_letter_ring *ring)
{
    return atomic_load(&ring->waiting) != 0 ? &ring->letters[ring->read % VB_RING_LETTERS] : NULL;
}

/* Hands that letter back. True if the ring is now empty. */
static inline bool vb_ring_release(struct vb_letter_ring *ring)
{
    ring->read++;
    return atomic_fetch_sub(&ring->waiting, 1) == 1;
}

/* The next letter usually comes sooner than a sleeper could be woken, so both sides first give way
 * to other threads for a moment. False, at once, when it is time to sleep. */
bool vb_linger(uint64_t idle_since_ns);

/* A mailbox as one side has it mapped. */
struct vb_mail_link {
    struct vb_mailbox *box;
    int file;
};

/* Makes a mailbox if `link->file` is -1, and maps it. False and errno. */
bool vb_mail_link_open(struct vb_mail_link *link);
/* Accepts one that failed to open. */
void vb_mail_link_close(struct vb_mail_link *link);

/* Put a message into a letter of the mailbox, and take it out. One that is too long for the letter
 * lies in the mailbox's file, where each letter has a sparse area of its own. */
bool vb_letter_fill(const struct vb_mail_link *link, struct vb_letter *letter,
                    const uint8_t *message, uint32_t length);
bool vb_letter_read(const struct vb_mail_link *link, const struct vb_letter *letter,
                    uint8_t *message, uint32_t length);
