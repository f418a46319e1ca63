/* Carrying out one send request on the direct path: the posting thread checks the route and the
 * keys, moves the bytes, and writes the responder's completion. */
#pragma once

#include "live/adapter/qp.h"

/* IBV_WC_RETRY_EXC_ERR stands for one silence and IBV_WC_RNR_RETRY_EXC_ERR for one RNR NAK: after
 * either, nothing has happened and the request may be tried again. */
struct vb_outcome {
    enum ibv_wc_status status;
    uint32_t length;
};

static inline uint64_t vb_request_length(const struct ibv_send_wr *request)
{
    uint64_t length = 0;
    for (int i = 0; i < request->num_sge; i++) {
        length += request->sg_list[i].length;
    }
    return length;
}

/* Each needs the send queue's lock. */
struct vb_outcome vb_request_connected(struct vb_qp *qp, const struct ibv_send_wr *request,
                                       struct vb_visitor *visitor);
struct vb_outcome vb_request_datagram(struct vb_qp *qp, const struct ibv_send_wr *request,
                                      struct vb_visitor *visitor);

/* The commonest request, in a straight line: a write or read of its one buffer to mapped memory,
 * over a known route. False for anything else, and for any error, which the general way then finds.
 */
bool vb_request_by_shortcut(struct vb_qp *qp, const struct ibv_send_wr *request);
