/* Checked traffic between processes that may be killed or stopped at any moment.
 *
 * Each two peers keep a reliable connection, and open a new one, a session, whenever it fails. Both
 * send rounds of four requests: a write, a message, a read and an atomic addition. Sizes and bytes
 * follow from the session and the round, so each end knows all that it should find. */
#pragma once

#include "base/compiler.h"
#include "base/random.h"

#include <infiniband/verbs.h>
#include <stdatomic.h>
#include <stdbool.h>

enum {
    MOST_PEERS = 8,
    MOST_SESSIONS = 1 << 20,
    DEPTH = 4, /* Rounds in flight. */
    SLOT_BYTES = 40 << 10,
    BLANK = 0xee, /* What a slot holds where nothing should land. */
};

enum step {
    STEP_WRITE,
    STEP_MESSAGE,
    STEP_READ,
    STEP_ADD,
    STEPS,
};

/* All that one end registers. */
struct memory {
    uint8_t pattern[2 * SLOT_BYTES]; /* The source of all that it sends, and of what is read. */
    uint8_t slots[STEP_ADD][DEPTH][SLOT_BYTES];
    uint64_t counter;
    uint64_t fetched[DEPTH];
};

/* What one end of a session tells the other. It outlives its process. */
struct notice {
    union ibv_gid gid;
    uint64_t memory;
    uint32_t rkey;
    uint32_t qpn;
    uint16_t lid;
    _Atomic uint32_t partner;
    _Atomic uint32_t received;     /* Messages that it has checked. */
    _Atomic uint32_t acknowledged; /* Its own messages that have completed. */
    atomic_bool is_closed;         /* `received` is final. */
};

/* A file that all peers map. Each end of each session has a serial number, from 1. */
struct board {
    _Atomic uint64_t completions;
    _Atomic uint64_t bytes;
    _Atomic uint32_t serials;
    _Atomic uint32_t current[MOST_PEERS][MOST_PEERS];
    struct notice notices[MOST_SESSIONS];
};

struct peer {
    unsigned rank;
    struct board *board;
    struct ibv_context *context;
    struct ibv_pd *pd;
    struct ibv_cq *cq;
};

struct queue_counts {
    uint32_t posted;
    uint32_t completed;
    bool has_failed;
};

/* This peer's connection to another. */
struct link {
    const struct peer *peer;
    unsigned other;
    uint32_t serial; /* 0: no session is open. */
    uint32_t partner;
    struct ibv_qp *qp;
    struct ibv_mr *mr;
    struct memory *memory;
    struct memory *retired; /* The last session's, which nothing may reach any more. */
    uint8_t partner_pattern[2 * SLOT_BYTES];
    struct queue_counts sends;
    struct queue_counts receives;
    bool is_ending;
    uint32_t rounds_owed; /* It starts rounds until so many more have succeeded. */
};

/* Reports on stderr, and ends the process with status 1. `link` may be NULL. */
_Noreturn void broken(const struct link *link, const char *format, ...) VB_PRINTF(2, 3);
void describe(const struct link *link);

/* session.c */
/* Opens, connects, feeds or closes the session, whichever is due. */
void link_advance(struct link *link);
/* Flushes the session with whatever is in flight. It is closed once all has completed. */
void link_end(struct link *link);
void link_check_retired(const struct link *link);

static inline struct notice *notice_of(const struct link *link, uint32_t serial)
{
    return &link->peer->board->notices[serial];
}

/* traffic.c */
void make_pattern(uint8_t pattern[2 * SLOT_BYTES], uint32_t serial);
void expect_blank(const struct link *link, const uint8_t *bytes, size_t length, const char *what);
void post_receives(struct link *link);
void post_rounds(struct link *link);
void check_completion(struct link links[MOST_PEERS], const struct ibv_wc *wc);

/* sabotage.c: makes the adapter seem to commit one fault, to show that the checks can fail. */
void sabotage(struct ibv_context *context, const char *fault);
