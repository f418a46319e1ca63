/* Dynamic connections: each request of a DC initiator names its own target, and the initiator is
 * connected to that one for as long as the request takes. */
#pragma once

#include "live/adapter/qp.h"

struct vb_dc_address {
    struct ibv_ah *ah;
    uint32_t number; /* 0: the request has no address. */
    uint64_t key;
};

/* A request has no members for it, so it takes those of XRC and of binding a window. */
static inline void vb_request_set_dc_address(struct ibv_send_wr *request,
                                             struct vb_dc_address address)
{
    request->tso.hdr = address.ah;
    request->qp_type.xrc.remote_srqn = address.ah != NULL ? address.number & VB_QPN_MASK : 0;
    request->bind_mw.bind_info.addr = address.key;
}

static inline struct vb_dc_address vb_request_dc_address(const struct ibv_send_wr *request)
{
    return (struct vb_dc_address){request->tso.hdr, request->qp_type.xrc.remote_srqn,
                                  request->bind_mw.bind_info.addr};
}

static inline bool vb_dc_key_fits(const struct ibv_send_wr *request,
                                  const struct vb_qp_record *target)
{
    return vb_request_dc_address(request).key == target->dc_key;
}

/* For the request that the ibv_wr_* calls are building. */
void vb_batch_set_dc_address(struct ibv_qp_ex *qp, struct vb_dc_address address);

/* The following need the send queue's lock. */

/* Makes the request's target the initiator's peer, so that the rules of RC apply. */
void vb_dc_connect(struct vb_qp *qp, const struct ibv_send_wr *request);

/* A target has no path of its own, and answers to wherever a request came from. */
struct vb_heading vb_dc_way_back(const struct vb_qp *qp);
