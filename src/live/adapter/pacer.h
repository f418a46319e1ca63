/* When a paced or rate-limited queue pair's requests arrive and complete.
 *
 * Each port keeps the time until which it is booked. A queue pair books its requests on every port
 * of its route, a turn at a time and only a little ahead, so those that share a port alternate. A
 * booking may start in the past, as early as the request was posted: a process that runs late
 * catches up, as the adapter would have gone on without it. */
#pragma once

#include "live/adapter/qp.h"

struct vb_timing {
    uint64_t posted_ns;
    uint64_t arrival_ns;
    uint64_t completion_ns;
    uint32_t length;
};

/* The backlog begins with `carried` requests that only await their completion. They are among the
 * first `booked`, which have their times. Booking is in ticks, since a packet may take under 1 ns.
 */
struct vb_pacer {
    uint32_t carried;
    uint32_t booked;
    uint64_t due_ns;
    uint64_t bytes_booked; /* Of the request after those. */
    uint64_t turn_bytes_left;
    uint64_t end_ticks;   /* Of the last booking. */
    uint64_t limit_ticks; /* Until when the rate limit is booked. */
    struct vb_timing timings[];
};

/* All of these need the send queue's lock. */

/* From now on every request waits its turn in the backlog. False when memory is short. */
bool vb_pacer_start(struct vb_qp *qp);
/* Forgets the times of all but the first `kept` requests, which have been carried out. */
void vb_pacer_rebook(struct vb_pacer *pacer, uint32_t kept);

/* Of the request with `index` others before it in the backlog. */
static inline struct vb_timing *vb_timing_of(const struct vb_qp *qp, uint32_t index)
{
    return &qp->sends.pacer->timings[(qp->sends.executed + index) & (qp->attr.cap.max_send_wr - 1)];
}

/* Books as much as may be booked now, and gives when more may, or VB_NEVER. */
uint64_t vb_pacer_book(struct vb_qp *qp, uint64_t now_ns);
