/* A send queue. A request is carried out as it is posted; one that must wait, for its responder or
 * for the queue pair's state, goes to the backlog with all that follow it. */
#pragma once

#include "live/adapter/qp.h"

int vb_send_post(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int vb_send_bind_type_1(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* The following need the send queue's lock. */

/* Gives 0, or the errno value for posting `request` after `ahead` others. */
int vb_send_check(const struct vb_qp *qp, const struct ibv_send_wr *request, uint32_t ahead);
/* Posts a request that has passed that check. Gives 0 or ENOMEM. */
int vb_send_submit(struct vb_qp *qp, const struct ibv_send_wr *request);

static inline bool vb_has_backlog(const struct vb_qp *qp)
{
    return qp->sends.executed != qp->sends.posted;
}

/* Works through the backlog until it is empty or must wait. */
void vb_send_queue_advance(struct vb_qp *qp);
void vb_send_queue_resume(struct vb_qp *qp);
void vb_send_queue_flush(struct vb_qp *qp);
void vb_send_queue_reset(struct vb_qp *qp);

/* A stored request is followed by its scatter list; inline data follows a list of one. */
static inline size_t vb_stored_request_bytes(const struct vb_qp *qp)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    return sizeof(struct ibv_send_wr) +
           vb_max(cap->max_send_sge * sizeof(struct ibv_sge),
                  sizeof(struct ibv_sge) + vb_round_up(cap->max_inline_data, 8));
}

static inline struct ibv_send_wr *
vb_stored_request(const struct vb_qp *qp, const struct vb_request_store *store, uint32_t index)
{
    return (struct ibv_send_wr *)(store->requests + index * vb_stored_request_bytes(qp));
}
