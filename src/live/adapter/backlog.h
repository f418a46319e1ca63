/* The requests of a send queue that must wait: for their responder, for the queue pair's state, or
 * for their turn on a paced link. All of these need the send queue's lock. */
#pragma once

#include "live/adapter/send_queue.h"

static inline bool vb_has_backlog(const struct vb_qp *qp)
{
    return qp->sends.executed != qp->sends.posted;
}

/* The one with `index` others before it. */
static inline struct ibv_send_wr *vb_backlog_request(const struct vb_qp *qp, uint32_t index)
{
    const struct vb_request_store *backlog = &qp->sends.backlog;
    return vb_stored_request(qp, backlog, (qp->sends.executed + index) & (backlog->capacity - 1));
}

/* Makes a stored request, in `request_bytes` at `copy`. The program may reuse the request, its
 * list, its inline data and its address handle as soon as the post returns. */
void vb_request_copy(const struct vb_qp *qp, struct ibv_send_wr *copy,
                     const struct ibv_send_wr *request);

/* `tried` is how its first try ended, or IBV_WC_SUCCESS when it has had none. 0 or ENOMEM. */
int vb_backlog_add(struct vb_qp *qp, const struct ibv_send_wr *request, enum ibv_wc_status tried);

/* Hands the backlog, and all that is posted later, to the packet path, if that can start. */
bool vb_backlog_divert(struct vb_qp *qp);

/* Works through the backlog until it is empty or must wait. */
void vb_backlog_advance(struct vb_qp *qp);
/* When that is next worth doing. */
uint64_t vb_backlog_due_ns(const struct vb_qp *qp);
/* Advances unless a retry's timer runs, and has the service thread watch the rest. */
void vb_backlog_resume(struct vb_qp *qp);
/* Completes now what has been carried out, and only awaits its time. */
void vb_backlog_drain(struct vb_qp *qp);
/* Raises IBV_EVENT_SQ_DRAINED once no request is half done. */
void vb_backlog_report_drained(struct vb_qp *qp);
void vb_backlog_flush(struct vb_qp *qp);
void vb_backlog_reset(struct vb_qp *qp);
