/* What the adapter asks of the packet path. live/packet implements it, on top of the adapter. */
#pragma once

#include "live/adapter/qp.h"

/* These two need the send queue's lock. */

/* Prepares to carry the queue pair's backlog. False when the packet path cannot start. */
bool vb_packets_take_over(struct vb_qp *qp);
/* Sends what it can of the backlog. It clears `by_packets` once the direct path may take over. */
void vb_packets_advance(struct vb_qp *qp);

/* Does what an adapter would long have done with the frames that have come and the requests that
 * are posted, before the program changes a queue under them. */
void vb_packets_catch_up(void);
/* For a queue pair that is being destroyed, and no longer sends or receives. */
void vb_packets_release(struct vb_qp *qp);

extern atomic_bool vb_packets_are_about;
bool vb_packets_poll_now(void);

/* For each poll of a completion queue. True when there was anything to do. */
static inline bool vb_packets_poll(void)
{
    return VB_UNLIKELY(atomic_load_explicit(&vb_packets_are_about, memory_order_relaxed)) &&
           vb_packets_poll_now();
}

void vb_packets_after_completion(void);

/* For a poll that has found something. */
static inline void vb_packets_end_poll(void)
{
    if (VB_UNLIKELY(atomic_load_explicit(&vb_packets_are_about, memory_order_relaxed))) {
        vb_packets_after_completion();
    }
}

/* The program means to wait for an event, and not to poll. */
void vb_packets_before_sleep(void);
/* For the service thread, without the control lock. Gives when to call it again. */
uint64_t vb_packets_serve(void);

void vb_packets_forget(void);
