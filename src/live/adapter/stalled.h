/* The send queues that are waiting on a timer, which the service thread and polls come back for. */
#pragma once

#include "live/adapter/qp.h"

/* These two need the send queue's lock. */
void vb_stalled_watch(struct vb_qp *qp);
void vb_stalled_remove(struct vb_qp *qp);

/* Tries again the requests whose time has come, and gives when the next one's will. */
uint64_t vb_stalled_retry_due(void);

extern atomic_bool vb_stalled_want_early_retry;
void vb_stalled_retry_now(void);

/* For polls. A sender that has outrun its receiver need not sit out a short timer, and a paced one
 * keeps better time than the service thread can. */
static inline void vb_stalled_retry_early(void)
{
    if (VB_UNLIKELY(atomic_load_explicit(&vb_stalled_want_early_retry, memory_order_relaxed))) {
        vb_stalled_retry_now();
    }
}

void vb_stalled_forget(void);
