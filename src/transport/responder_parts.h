/* What the responder's files share. */
#pragma once

#include "base/compiler.h"
#include "transport/responder_engine.h"

/* A packet at the responder. */
struct vb_arrival {
    const struct vb_packet *packet;
    const void *payload;
    uint32_t psn; /* On 32 bits. */
    unsigned traits;
};

static inline struct vb_early *vb_early_at(const struct vb_responder *responder, uint32_t psn)
{
    return &responder->early[(psn & (responder->settings->window - 1)) / 64];
}

static inline uint64_t vb_early_bit(uint32_t psn)
{
    return UINT64_C(1) << psn % 64;
}

/* responder_requests.c. Each gives what the requester is to learn. */

/* For the expected PSN, which it advances on success. */
enum ibv_wc_status vb_request_execute(struct vb_responder *responder,
                                      const struct vb_arrival *arrival);
/* Whether a packet beyond a gap may go straight to memory, and taking it there. */
bool vb_request_may_pass(const struct vb_responder *responder, const struct vb_arrival *arrival);
enum ibv_wc_status vb_request_place(struct vb_responder *responder,
                                    const struct vb_arrival *arrival);
/* Answers a duplicate read or atomic. */
void vb_request_repeat(struct vb_responder *responder, const struct vb_arrival *arrival);
