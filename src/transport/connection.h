/* What a requester and a responder have in common: their settings, and what they count. */
#pragma once

#include "transport/counters.h"
#include "transport/responder.h"
#include "transport/retry.h"
#include "wire/packet.h"

#define VB_NEVER UINT64_MAX
#define VB_PSN_HALF 0x800000U /* A PSN this far ahead, or further, is behind. */
#define VB_MAX_MESSAGE_BYTES 0x80000000U
#define VB_MOST_READS 16 /* Outstanding, with atomics. */

/* Any number of connections on one thread may share these. */
struct vb_transport_settings {
    enum vb_service service;
    struct vb_responder_limits limits; /* Its `path_mtu` is the requester's too. */
    bool selective;                    /* Selective repeat, and not go-back-N; at both ends. */
    /* How many PSNs may be unacknowledged. For selective repeat it is a power of two from 64 up,
     * and the same at both ends. */
    uint32_t window;
    uint64_t *counters; /* VB_TRANSPORT_COUNTERS of them. */

    /* The requester's. */
    struct vb_retry_limits retry;
    uint32_t timer_divisor; /* For vb_retry_hasten(). */
    uint8_t max_rd_atomic;
    uint16_t ack_every; /* It asks for an ACK at a message's end, and after this many packets. */
    uint16_t overhead_bytes; /* What pacing adds to each payload. */
    /* Selective repeat takes a packet for lost when it is this much later than those behind it.
     * VB_NEVER leaves losses to trimming and the timeout. */
    uint64_t reorder_ps;
    /* Go-back-N also goes back after this much silence, then twice as much and so on, and uses up
     * no retry by it. 0 leaves silence to the timeout. */
    uint64_t adaptive_ps;
    uint64_t burst_ps;                /* How much of its pace a late driver may catch up. */
    const struct vb_cc_algorithm *cc; /* May be NULL. */

    /* The responder's. */
    uint8_t min_rnr_timer;
    /* Selective repeat places every write as it arrives, so overlapping writes may land in either
     * order, and a last byte early. Otherwise only a message's middle packets pass each other. */
    bool relaxed_order;
    bool sends_cnps; /* Otherwise a mark draws a prompt ACK, which echoes it. */
    uint64_t cnp_interval_ps;
    uint32_t qkey;
    const struct vb_responder_calls *calls; /* NULL: there is no memory, and all succeeds. */
};

static inline enum vb_service vb_service_of(enum ibv_qp_type type)
{
    return type == IBV_QPT_RC   ? VB_SERVICE_RC
           : type == IBV_QPT_UC ? VB_SERVICE_UC
           : type == IBV_QPT_UD ? VB_SERVICE_UD
                                : VB_SERVICE_XRC;
}

static inline bool vb_service_is_reliable(enum vb_service service)
{
    return service == VB_SERVICE_RC || service == VB_SERVICE_XRC;
}

/* How far `psn` is ahead of `from`, on the wire's 24 bits. */
static inline uint32_t vb_psn_distance(uint32_t from, uint32_t psn)
{
    return (psn - from) & VB_PSN_MASK;
}

/* For the engines' own PSNs, which run to 32 bits. */
static inline bool vb_psn_before(uint32_t psn, uint32_t other)
{
    return (int32_t)(psn - other) < 0;
}
