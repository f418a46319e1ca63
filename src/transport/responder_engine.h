/* The receiving half of a queue pair: requests in, calls on memory and answers out.
 *
 * After one packet or a batch of them, call vb_responder_next() until it gives nothing. A batch
 * shares one ACK. There are no timers. */
#pragma once

#include "transport/connection.h"

/* One packet's part of a request. */
struct vb_fragment {
    /* Whether a message has an immediate, or invalidates a key, shows only in its last fragment. */
    enum ibv_wr_opcode opcode;
    const struct vb_packet *packet; /* For `payload_bytes`, the immediate and the operands. */
    const void *payload;
    uint64_t address; /* Of the whole message. */
    uint32_t key;
    uint32_t length; /* Of the whole write or read, in its first fragment. */
    uint32_t offset; /* Of the payload, within the message. */
    bool first;
    bool last;
};

struct vb_responder_calls {
    /* Checks the key, or takes a receive for a send's first fragment or a write's immediate, and
     * moves the payload. A read is only checked. A fragment that ends a receive comes after all
     * before it; if a first one comes instead (UC), the receive in hand is used again.
     * Gives what the requester is to learn: IBV_WC_RNR_RETRY_EXC_ERR stands for one RNR NAK, and
     * IBV_WC_RETRY_EXC_ERR for no answer. */
    enum ibv_wc_status (*execute)(void *user, const struct vb_fragment *fragment,
                                  uint64_t *original);
    /* Selective repeat: keeps a packet that must wait its turn. `slot` is below `window`. False,
     * or no such call, drops the packet. It replaces whatever the slot had. */
    bool (*hold)(void *user, uint32_t slot, const struct vb_packet *packet, const void *payload);
    /* Gives it back. The payload must last until the next call of `hold` or `release`. */
    const void *(*release)(void *user, uint32_t slot, struct vb_packet *packet);
};

/* The memory that a read response's payload comes from. */
struct vb_read_source {
    uint64_t address;
    uint32_t key;
    uint32_t number; /* XRC's shared receive queue. */
};

/* Answers to reads and atomics that have yet to leave, and the last atomics' results. */
struct vb_replies {
    struct vb_owed_reply {
        struct vb_read_source source;
        uint64_t original;
        uint32_t psn;
        uint32_t bytes;
        uint8_t flags;
        bool is_atomic;
        bool is_repeat;
        bool has_begun;
    } queue[4 * VB_MOST_READS];
    uint32_t head, tail;
    struct vb_atomic_result {
        uint64_t original;
        uint32_t psn;
    } results[VB_MOST_READS];
    uint64_t atomics;
    uint32_t last_psn; /* Of the last response given out. */
    bool last_was_repeat;
};

/* What selective repeat knows of 64 PSNs beyond a gap, a bit for each. */
struct vb_early {
    uint64_t arrived;
    uint64_t held;
    uint64_t ends_message;
};

struct vb_responder_setup {
    const struct vb_transport_settings *settings;
    void *user;
    struct vb_replies *replies; /* NULL refuses reads and atomics. */
    struct vb_early *early;     /* `window` / 64 of them, for selective repeat. */
    uint32_t qp_number;         /* The requester's. */
    uint32_t first_psn;
};

struct vb_responder {
    const struct vb_transport_settings *settings;
    void *user;
    struct vb_replies *replies;
    struct vb_early *early;
    uint32_t qp_number;
    uint32_t expected_psn; /* It runs to 32 bits. */
    uint32_t messages;     /* How many have arrived whole, with all before them. */
    /* Unless it is IBV_WC_SUCCESS, the driver sends what is left and enters the error state. */
    enum ibv_wc_status failure;

    struct vb_open_message {
        uint64_t address;
        uint32_t key;
        uint32_t length;
        uint32_t first_psn;
        uint32_t number;
        uint8_t kind; /* VB_IS_SEND, VB_IS_WRITE, or 0 between messages. */
    } open;

    uint32_t early_count;
    uint32_t unreported_from, unreported_to; /* The early PSNs that no ACK has covered. */
    uint32_t cause_psn;
    uint32_t nak_psn;
    uint16_t load;
    uint8_t ack_flags;
    uint8_t nak; /* The syndrome of a NAK that is due, or 0. */
    bool ack_due;
    bool cnp_due;
    bool gap_is_known; /* The requester has had its NAK for `expected_psn`. */
    uint64_t next_cnp_ps;
};

void vb_responder_init(struct vb_responder *responder, const struct vb_responder_setup *setup);

/* Takes a packet that is not VB_IS_ANSWER. */
void vb_responder_on_packet(struct vb_responder *responder, const struct vb_packet *packet,
                            const void *payload, uint64_t now_ps);

static inline bool vb_responder_has_answers(const struct vb_responder *responder)
{
    return responder->ack_due || responder->nak != 0 || responder->cnp_due ||
           (responder->replies != NULL && responder->replies->head != responder->replies->tail);
}

/* Gives the next answer or CNP. If it has a payload, the driver reads that from `source`. */
bool vb_responder_next(struct vb_responder *responder, struct vb_packet *packet,
                       struct vb_read_source *source);

/* That payload could not be read, and the driver has dropped the packet. */
void vb_responder_on_read_fault(struct vb_responder *responder);
