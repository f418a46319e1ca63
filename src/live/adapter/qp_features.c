/* What a new queue pair is given, of all that the program has asked for. */
#include "live/adapter/qp_features.h"

#include "live/adapter/provider_limits.h"
#include "live/adapter/send_queue.h"
#include "live/adapter/tags.h"

#include <errno.h>

enum {
    REQUEST_BLOCK_BYTES = 64,
};

static uint32_t granted_depth(uint32_t asked)
{
    return asked == 0 ? 0 : 1U << vb_log2_up(asked);
}

/* A ConnectX rounds queues up to a power of two, and inline data up to fill a request's blocks. */
int vb_qp_grant_capacity(struct vb_qp *qp, const struct ibv_qp_cap *asked, bool receives)
{
    const struct vb_context *context = qp->object.context;
    const uint32_t most_inline =
        (uint32_t)vb_min(vb_device_limit(context, VB_LIMIT_INLINE),
                         qp->type == IBV_QPT_UD ? VB_MAX_INLINE_DATAGRAM : VB_MAX_INLINE_CONNECTED);
    if (vb_check_limit(context, VB_LIMIT_QP_WR, "max_send_wr", asked->max_send_wr) != 0 ||
        vb_check_limit(context, VB_LIMIT_SGE, "max_send_sge", asked->max_send_sge) != 0 ||
        vb_check_size("max_inline_data", asked->max_inline_data, "the limit", most_inline) != 0 ||
        (receives &&
         (vb_check_limit(context, VB_LIMIT_QP_WR, "max_recv_wr", asked->max_recv_wr) != 0 ||
          vb_check_limit(context, VB_LIMIT_SGE, "max_recv_sge", asked->max_recv_sge) != 0))) {
        return EINVAL;
    }
    qp->attr.cap = (struct ibv_qp_cap){
        .max_send_wr = granted_depth(asked->max_send_wr),
        .max_recv_wr = receives ? granted_depth(asked->max_recv_wr) : 0,
        .max_send_sge = (uint32_t)vb_max(asked->max_send_sge, 1),
        .max_recv_sge = receives ? (uint32_t)vb_max(asked->max_recv_sge, 1) : 0,
        .max_inline_data =
            most_inline -
            (uint32_t)vb_round_down(most_inline - asked->max_inline_data, REQUEST_BLOCK_BYTES),
    };
    qp->sends.slots = qp->attr.cap.max_send_wr;
    if (qp->sends.slots == 0 && qp->srq != NULL && qp->srq->tags != NULL) {
        vb_rendezvous_take_send_queue(qp);
    }
    qp->sends.request_bytes = vb_stored_request_bytes(qp);
    return 0;
}

static int reject_type(const struct vb_qp *qp)
{
    return vb_reject(EOPNOTSUPP, "qp_type %u is not supported", qp->type);
}

/* The bits of enum ibv_qp_create_send_ops_flags are numbered as the opcodes are. */
int vb_qp_choose_features(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
    const uint32_t flags =
        (attr->comp_mask & IBV_QP_INIT_ATTR_CREATE_FLAGS) != 0 ? attr->create_flags : 0;
    qp->sends.opcodes = vb_qp_type_opcodes(qp->type);
    qp->sends.signals_all = attr->sq_sig_all != 0;
    qp->blocks_own_multicast = (flags & IBV_QP_CREATE_BLOCK_SELF_MCAST_LB) != 0;
    qp->has_batch_interface = (attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS) != 0;
    if (qp->sends.opcodes == 0 && qp->type != VB_QPT_DCT) {
        return reject_type(qp);
    }
    if (vb_check_bits(EOPNOTSUPP, "create_flags", flags, IBV_QP_CREATE_BLOCK_SELF_MCAST_LB) != 0 ||
        (qp->has_batch_interface && vb_check_bits(EOPNOTSUPP, "send_ops_flags",
                                                  attr->send_ops_flags, qp->sends.opcodes) != 0)) {
        return EOPNOTSUPP;
    }
    if (qp->has_batch_interface) {
        vb_qp_offer_batches(qp);
    }
    return 0;
}

int vb_qp_check_extras(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr,
                       const struct vb_qp_extras *extras)
{
    const struct vb_context *context = qp->object.context;
    if (extras->dc != VB_DC_NONE) {
        if (attr->qp_type != IBV_QPT_DRIVER) {
            return vb_reject(EINVAL, "DC needs qp_type IBV_QPT_DRIVER");
        }
        if (!vb_context_offers_dc(context)) {
            return vb_reject(EOPNOTSUPP, "DC needs the direct path, on one machine");
        }
        qp->type = extras->dc == VB_DC_INITIATOR ? VB_QPT_DCI : VB_QPT_DCT;
    } else if (qp->type > IBV_QPT_XRC_RECV) {
        return reject_type(qp);
    }
    if (!extras->out_of_order) {
        return 0;
    }
    if (!vb_context_offers_out_of_order(context) ||
        (qp->type != IBV_QPT_RC && extras->dc == VB_DC_NONE)) {
        return vb_reject(EOPNOTSUPP,
                         "out-of-order placement needs RC or DC, on a ConnectX-8 or later");
    }
    return attr->srq != NULL
               ? 0
               : vb_check_size("max_recv_wr", attr->cap.max_recv_wr, "the limit out of order",
                               VB_MAX_OUT_OF_ORDER_RECEIVES);
}
