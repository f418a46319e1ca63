/* When a reliable requester tries again, and when it gives up. It has no clock of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VB_RNR_RETRY_FOR_EVER 7

/* As ibv_modify_qp takes them. */
struct vb_retry_limits {
    uint8_t timeout;
    uint8_t retry_count;
    uint8_t rnr_retry;
};

/* For the oldest request in a send queue; all zeros for a new one. */
struct vb_retry {
    uint64_t due_ns; /* When to act next; UINT64_MAX for never. */
    uint8_t timeouts;
    uint8_t rnr_naks;
    bool out_of_tries; /* At `due_ns` the request fails, and is not sent again. */
};

/* Nothing answered the request that was sent at `now_ns`. */
void vb_retry_on_silence(struct vb_retry *retry, struct vb_retry_limits limits, uint64_t now_ns);

/* The responder had no receive, and asked for a wait of `timer_code`. False: give up now. */
bool vb_retry_on_rnr_nak(struct vb_retry *retry, struct vb_retry_limits limits, uint8_t timer_code,
                         uint64_t now_ns);

/* Makes the wait that began at `now_ns` so many times shorter. 0 and 1 leave it alone. */
void vb_retry_hasten(struct vb_retry *retry, uint32_t divisor, uint64_t now_ns);

uint64_t vb_rnr_wait_ns(uint8_t timer_code);
