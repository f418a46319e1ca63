/* The sending half of a queue pair: work and answers in, packets and completions out.
 *
 * After posting, after an answer, and at vb_requester_wake_ps(), call vb_requester_next() until it
 * gives nothing or the link is busy, and vb_requester_reap() until it gives nothing. Reaping a work
 * that sends nothing lets those behind it go. */
#pragma once

#include "transport/connection.h"

#include <verbena/cc.h>

/* A work request, without its buffers. The driver knows those by the work's position. */
struct vb_work {
    uint64_t address;
    uint64_t swap_add;
    uint64_t compare;
    uint32_t length;
    uint32_t key;       /* The R_Key, or a datagram's Q_Key. */
    uint32_t immediate; /* In host order; or the key to invalidate. */
    uint32_t number;    /* XRC's shared receive queue, or a datagram's destination. */
    /* An enum ibv_wr_opcode. One that sends nothing, such as a bind, is reaped when all before it
     * have been, and holds back all after it until then. */
    uint8_t opcode;
    uint8_t send_flags; /* IBV_SEND_FENCE and IBV_SEND_SOLICITED count. */
    uint8_t status;     /* An error here ends the work in its turn, with nothing more sent. */
    uint32_t first_psn; /* The engine's. */
};

/* What selective repeat knows of one PSN. */
struct vb_sent {
    uint32_t tick : 28;
    uint32_t state : 2;
    uint32_t resent : 1;
    uint32_t wants_reply : 1;
};

/* The part of a work's buffers that a packet's payload comes from, or goes to. */
struct vb_span {
    uint32_t position;
    uint32_t offset;
};

struct vb_requester_setup {
    const struct vb_transport_settings *settings;
    struct vb_work *works;
    uint32_t work_capacity; /* A power of two. */
    struct vb_sent *sent;   /* `window` of them, for selective repeat. */
    struct vb_cc_flow *cc;  /* Started; NULL without an algorithm. */
    uint32_t qp_number;     /* The destination's; for datagrams, our own. */
    uint32_t first_psn;
};

/* Positions count works from 0: reaped <= oldest <= started <= posted. PSNs run to 32 bits here:
 * oldest_psn <= next_psn <= fresh_psn. */
struct vb_requester {
    const struct vb_transport_settings *settings;
    struct vb_work *works;
    struct vb_cc_flow *cc;
    uint32_t work_mask;
    uint32_t qp_number;
    uint32_t reaped, oldest, current, started, posted;
    uint32_t oldest_psn;   /* The first that is not finished. */
    uint32_t executed_psn; /* The first that the responder is not known to have executed. */
    uint32_t next_psn;     /* In work `current`. */
    uint32_t fresh_psn;    /* The first that was never sent. */
    uint32_t asked_psn;    /* The one after the last that asked for an answer. */
    uint16_t unasked;      /* Packets since then. */
    uint16_t reads;        /* Outstanding, with atomics. */
    uint8_t error;         /* What the oldest work is to end with. Nothing more is sent. */
    bool waits_for_pacing;
    bool waits_for_receiver;
    bool went_back; /* And has made no progress since. */
    bool is_timing;
    uint32_t timed_psn;
    uint64_t timed_ps;
    uint64_t paced_ps;   /* No packet leaves before this. */
    uint64_t timeout_ps; /* Or the end of the wait for the receiver. */
    struct vb_retry retry;

    struct vb_recovery {
        struct vb_sent *sent;
        uint32_t arrived; /* How many of the unfinished PSNs are in each state. */
        uint32_t lost;
        uint32_t lost_from;  /* None before this is lost. */
        uint32_t resent_psn; /* The last that was sent again. */
        uint32_t newest_psn; /* The last sent of those that are known to have arrived. */
        uint64_t newest_ps;
        uint64_t rtt_ps; /* That packet's. */
        uint64_t smooth_rtt_ps;
        uint64_t scan_ps;
        uint64_t probe_ps;
        uint8_t probes;
    } recovery;
};

void vb_requester_init(struct vb_requester *requester, const struct vb_requester_setup *setup);

/* False when the ring is full. The work's position is `posted` before the call. */
bool vb_requester_post(struct vb_requester *requester, const struct vb_work *work);

static inline struct vb_work *vb_requester_work(const struct vb_requester *requester,
                                                uint32_t position)
{
    return &requester->works[position & requester->work_mask];
}

/* Acts on timers that are due, and gives the next packet if one may leave now. */
bool vb_requester_next(struct vb_requester *requester, uint64_t now_ps, struct vb_packet *packet,
                       struct vb_span *source);

/* Takes a packet that is VB_IS_ANSWER. True: before reaping, store its payload, or an atomic's
 * `original`, at `destination`. If buffers fail, here or in sending, set the work's `status`. */
bool vb_requester_on_packet(struct vb_requester *requester, const struct vb_packet *packet,
                            uint64_t now_ps, struct vb_span *destination);

/* Once vb_requester_next() has given nothing: when it next may, unless a packet or work comes
 * first. VB_NEVER for never. Calling earlier does no harm. */
uint64_t vb_requester_wake_ps(const struct vb_requester *requester);

/* Gives the next finished work, in order. After an error, all the rest are flushed. */
bool vb_requester_reap(struct vb_requester *requester, uint32_t *position,
                       enum ibv_wc_status *status);

/* The driver knows that the responder has yet to see what was sent, so silence means nothing: no
 * timeout or probe comes before `until_ps`. */
void vb_requester_excuse_silence(struct vb_requester *requester, uint64_t until_ps);

/* After IBV_WC_RETRY_EXC_ERR and before it is reaped: tries all that is unfinished again, with
 * fresh retries, as on an alternate path. */
void vb_requester_start_over(struct vb_requester *requester);
