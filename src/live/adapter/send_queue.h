/* A send queue. A request is carried out as it is posted; one that must wait, for its responder or
 * for the queue pair's state, goes to the backlog with all that follow it. */
#pragma once

#include "live/adapter/path.h"
#include "live/adapter/requester.h"

int vb_send_post(struct ibv_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused);
int vb_send_bind_type_1(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind);

/* The following need the send queue's lock. */

/* Gives 0, or the errno value for posting `request` after `ahead` others. */
int vb_send_check(const struct vb_qp *qp, const struct ibv_send_wr *request, uint32_t ahead);
/* Posts a request that has passed that check. Gives 0 or ENOMEM. */
int vb_send_submit(struct vb_qp *qp, const struct ibv_send_wr *request);

/* The steps of a request: one try, and once it has ended, as the oldest, its completion. */
struct vb_outcome vb_send_execute(struct vb_qp *qp, const struct ibv_send_wr *request);
void vb_send_finish(struct vb_qp *qp, const struct ibv_send_wr *request, struct vb_outcome outcome);
/* Only writes the completion. */
void vb_send_complete(struct vb_qp *qp, const struct ibv_send_wr *request,
                      struct vb_outcome outcome);

static inline bool vb_outcome_must_wait(struct vb_outcome outcome)
{
    return outcome.status == IBV_WC_RETRY_EXC_ERR || outcome.status == IBV_WC_RNR_RETRY_EXC_ERR;
}

static inline bool vb_request_is_local(enum ibv_wr_opcode opcode)
{
    return opcode == IBV_WR_BIND_MW || opcode == IBV_WR_LOCAL_INV;
}

static inline bool vb_request_is_dynamic(const struct vb_qp *qp, const struct ibv_send_wr *request)
{
    return qp->type == VB_QPT_DCI && !vb_request_is_local(request->opcode);
}

static inline bool vb_request_has_inline_data(const struct ibv_send_wr *request)
{
    const unsigned carriers = 1U << IBV_WR_RDMA_WRITE | 1U << IBV_WR_RDMA_WRITE_WITH_IMM |
                              1U << IBV_WR_SEND | 1U << IBV_WR_SEND_WITH_IMM |
                              1U << IBV_WR_SEND_WITH_INV;
    return (request->send_flags & IBV_SEND_INLINE) != 0 && (carriers >> request->opcode & 1) != 0;
}

/* A stored request is followed by its scatter list; inline data follows a list of one. A
 * request that has its own address ends with a copy of the handle. */
static inline size_t vb_stored_request_bytes(const struct vb_qp *qp)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    const bool has_address = qp->type == IBV_QPT_UD || qp->type == VB_QPT_DCI;
    return sizeof(struct ibv_send_wr) + (has_address ? sizeof(struct vb_ah) : 0) +
           vb_max(cap->max_send_sge * sizeof(struct ibv_sge),
                  sizeof(struct ibv_sge) + vb_round_up(cap->max_inline_data, 8));
}

static inline struct ibv_send_wr *
vb_stored_request(const struct vb_qp *qp, const struct vb_request_store *store, uint32_t index)
{
    return (struct ibv_send_wr *)(store->requests + index * qp->sends.request_bytes);
}
