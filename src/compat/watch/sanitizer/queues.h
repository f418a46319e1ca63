/* Queues that overflow, and receive queues that run dry. All of this needs the lock. */
#pragma once

#include "compat/watch/flights.h"

/* These are for a request that is being posted, and also need its send queue's lock. */
void vb_check_completion_room(const struct vb_flights *flights, const struct vb_flight *flight);
void vb_check_receive_is_posted(const struct vb_flights *flights, const struct vb_flight *flight,
                                const struct vb_target *responder);
/* For a refused post of `count` requests. */
void vb_check_send_room(struct vb_flights *flights, uint32_t count, vb_site site);

/* For a send whose retries ran out. The flight has yet to be retired. */
void vb_report_no_receive(const struct vb_flights *flights, uint64_t wr_id);

void vb_report_full_receive_queue(const struct vb_tracked *owner, vb_site site);

/* Whether a completion queue has lost a completion. `site` may be 0. */
void vb_check_overrun(struct vb_tracked *cq, vb_site site);

/* That of a queue pair or a shared receive queue. */
static inline struct vb_receive_queue *vb_tracked_receives(const struct vb_tracked *owner)
{
    return owner->kind == VB_KIND_SRQ ? &vb_srq_of(owner->verbs)->receives
                                      : &vb_qp_of(owner->verbs)->receives;
}
