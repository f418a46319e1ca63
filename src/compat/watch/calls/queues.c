/* The verbs that make, change and destroy queues and address handles. */
#include "compat/watch/calls/calls.h"
#include "compat/watch/schedule.h"
#include "transport/names.h"

#include <inttypes.h>

VB_EXPORT struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    struct ibv_comp_channel *channel =
        vb_admit(__func__, context) ? NULL : vb_plain_create_comp_channel(context);
    vb_watch_made(VB_KIND_CHANNEL, channel, context);
    VB_TRACE(channel != NULL ? vb_show("%p {fd=%d}", (void *)channel, channel->fd)
                             : vb_show_object(NULL),
             "context=%p", (void *)context);
    return channel;
}

VB_EXPORT int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    return VB_END(VB_KIND_CHANNEL, channel, vb_plain_destroy_comp_channel);
}

static struct vb_line show_cq(const struct ibv_cq *cq)
{
    return cq != NULL ? vb_show("%p {cqe=%d}", (void *)cq, cq->cqe) : vb_show_object(NULL);
}

VB_EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                                       struct ibv_comp_channel *channel, int comp_vector)
{
    struct ibv_cq *cq = vb_admit(__func__, context)
                            ? NULL
                            : vb_plain_create_cq(context, cqe, cq_context, channel, comp_vector);
    vb_watch_made(VB_KIND_CQ, cq, context);
    VB_TRACE(show_cq(cq), "context=%p, cqe=%d, channel=%p, comp_vector=%d", (void *)context, cqe,
             (void *)channel, comp_vector);
    return cq;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    struct ibv_cq_ex *cq =
        vb_admit(__func__, context) ? NULL : vb_plain.create_cq_ex(context, attr);
    vb_watch_made(VB_KIND_CQ, cq, context);
    if (cq != NULL) {
        vb_wrap_extended_polling(cq);
    }
    VB_TRACE(show_cq(ibv_cq_ex_to_cq(cq)),
             "context=%p, cqe=%u, channel=%p, comp_vector=%u, wc_flags=%#" PRIx64, (void *)context,
             attr->cqe, (void *)attr->channel, attr->comp_vector, attr->wc_flags);
    return cq;
}

VB_EXPORT int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    vb_schedule_settle();
    const int error = vb_admit(__func__, cq->context) ?: vb_plain_resize_cq(cq, cqe);
    VB_TRACE(vb_show_code(error), "cq=%p, cqe=%d", (void *)cq, cqe);
    return error;
}

VB_EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
    return VB_END(VB_KIND_CQ, cq, vb_plain_destroy_cq);
}

static struct vb_line show_srq_attributes(const struct ibv_srq_attr *attr)
{
    return vb_show("{max_wr=%u, max_sge=%u, srq_limit=%u}", attr->max_wr, attr->max_sge,
                   attr->srq_limit);
}

VB_EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    const struct ibv_srq_attr asked = srq_init_attr->attr;
    struct ibv_srq *srq =
        vb_admit(__func__, pd->context) ? NULL : vb_plain_create_srq(pd, srq_init_attr);
    vb_watch_made(VB_KIND_SRQ, srq, pd->context);
    VB_TRACE(vb_show_object(srq), "pd=%p, attr=%s", (void *)pd, show_srq_attributes(&asked).text);
    return srq;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    const struct ibv_srq_attr asked = attr->attr;
    struct ibv_srq *srq =
        vb_admit(__func__, context) ? NULL : vb_plain.create_srq_ex(context, attr);
    vb_watch_made(VB_KIND_SRQ, srq, context);
    VB_TRACE(vb_show_object(srq), "context=%p, attr=%s, comp_mask=%#x", (void *)context,
             show_srq_attributes(&asked).text, attr->comp_mask);
    return srq;
}

VB_EXPORT int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    const int error =
        vb_admit(__func__, srq->context) ?: vb_plain_modify_srq(srq, srq_attr, srq_attr_mask);
    VB_TRACE(vb_show_code(error), "srq=%p, attr=%s, mask=%#x", (void *)srq,
             show_srq_attributes(srq_attr).text, (unsigned)srq_attr_mask);
    return error;
}

VB_EXPORT int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    const int error = vb_admit(__func__, srq->context) ?: vb_plain_query_srq(srq, srq_attr);
    VB_TRACE(error != 0 ? vb_show_code(error) : vb_show("0 %s", show_srq_attributes(srq_attr).text),
             "srq=%p", (void *)srq);
    return error;
}

static int get_srq_num(struct ibv_srq *srq, uint32_t *number)
{
    const int error = vb_admit(__func__, NULL) ?: vb_plain.get_srq_num(srq, number);
    VB_TRACE(error != 0 ? vb_show_code(error) : vb_show("0 {%#x}", *number), "srq=%p", (void *)srq);
    return error;
}

VB_EXPORT int ibv_destroy_srq(struct ibv_srq *srq)
{
    return VB_END(VB_KIND_SRQ, srq, vb_plain_destroy_srq);
}

static struct vb_line show_qp(const struct ibv_qp *qp)
{
    return qp != NULL ? vb_show("%p {qp_num=%#x}", (void *)qp, qp->qp_num) : vb_show_object(NULL);
}

/* The extended attributes begin with the plain ones. */
static struct vb_line show_qp_wishes(const struct ibv_qp_init_attr *attr)
{
    return vb_show("qp_type=%s, send_cq=%p, recv_cq=%p, srq=%p, cap=%s, sq_sig_all=%d",
                   vb_qp_type_name(attr->qp_type), (void *)attr->send_cq, (void *)attr->recv_cq,
                   (void *)attr->srq, vb_show_capacity(&attr->cap).text, attr->sq_sig_all);
}

VB_EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    const struct ibv_qp_init_attr asked = *qp_init_attr;
    struct ibv_qp *qp =
        vb_admit(__func__, pd->context) ? NULL : vb_plain_create_qp(pd, qp_init_attr);
    vb_watch_made(VB_KIND_QP, qp, pd->context);
    VB_TRACE(show_qp(qp), "pd=%p, %s", (void *)pd, show_qp_wishes(&asked).text);
    return qp;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    struct ibv_qp_init_attr asked;
    memcpy(&asked, attr, offsetof(struct ibv_qp_init_attr_ex, comp_mask));
    struct ibv_qp *qp = vb_admit(__func__, context) ? NULL : vb_plain.create_qp_ex(context, attr);
    vb_watch_made(VB_KIND_QP, qp, context);
    if (qp != NULL && ibv_qp_to_qp_ex(qp) != NULL) {
        vb_wrap_batches(ibv_qp_to_qp_ex(qp));
    }
    VB_TRACE(show_qp(qp), "context=%p, %s, comp_mask=%#x", (void *)context,
             show_qp_wishes(&asked).text, attr->comp_mask);
    return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    struct ibv_qp *qp = vb_admit(__func__, context) ? NULL : vb_plain.open_qp(context, attr);
    vb_watch_made(VB_KIND_QP, qp, context);
    VB_TRACE(show_qp(qp), "context=%p, xrcd=%p, qp_num=%#x", (void *)context, (void *)attr->xrcd,
             attr->qp_num);
    return qp;
}

VB_EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    vb_schedule_settle();
    const int error = vb_admit(__func__, qp->context) ?: vb_plain_modify_qp(qp, attr, attr_mask);
    if (vb_watch.is_on && error == 0 && qp->state == IBV_QPS_RESET) {
        vb_watch_reset(qp);
    }
    VB_TRACE(vb_show_code(error), "qp=%p, attr=%s", (void *)qp,
             vb_show_qp_attributes(attr, attr_mask).text);
    return error;
}

static int modify_qp_rate_limit(struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr)
{
    const int error = vb_admit(__func__, qp->context) ?: vb_plain.modify_qp_rate_limit(qp, attr);
    VB_TRACE(vb_show_code(error), "qp=%p, rate_limit=%u", (void *)qp, attr->rate_limit);
    return error;
}

VB_EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask,
                           struct ibv_qp_init_attr *init_attr)
{
    const int error =
        vb_admit(__func__, qp->context) ?: vb_plain_query_qp(qp, attr, attr_mask, init_attr);
    VB_TRACE(error != 0 ? vb_show_code(error)
                        : vb_show("0 %s", vb_show_qp_attributes(attr, attr_mask).text),
             "qp=%p", (void *)qp);
    return error;
}

VB_EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
    return VB_END(VB_KIND_QP, qp, vb_plain_destroy_qp);
}

VB_EXPORT int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    const int error = vb_admit(__func__, qp->context) ?: vb_plain_attach_mcast(qp, gid, lid);
    VB_TRACE(vb_show_code(error), "qp=%p, gid=%s, lid=%#x", (void *)qp, vb_show_gid(gid).text, lid);
    return error;
}

VB_EXPORT int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    const int error = vb_admit(__func__, NULL) ?: vb_plain_detach_mcast(qp, gid, lid);
    VB_TRACE(vb_show_code(error), "qp=%p, gid=%s, lid=%#x", (void *)qp, vb_show_gid(gid).text, lid);
    return error;
}

VB_EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    struct ibv_ah *ah = vb_admit(__func__, pd->context) ? NULL : vb_plain_create_ah(pd, attr);
    vb_watch_made(VB_KIND_AH, ah, pd->context);
    VB_TRACE(vb_show_object(ah), "pd=%p, attr=%s", (void *)pd, vb_show_path(attr).text);
    return ah;
}

VB_EXPORT struct ibv_ah *ibv_create_ah_from_wc(struct ibv_pd *pd, struct ibv_wc *wc,
                                               struct ibv_grh *grh, uint8_t port_num)
{
    struct ibv_ah *ah =
        vb_admit(__func__, pd->context) ? NULL : vb_plain_create_ah_from_wc(pd, wc, grh, port_num);
    vb_watch_made(VB_KIND_AH, ah, pd->context);
    VB_TRACE(vb_show_object(ah), "pd=%p, wc=%s, port_num=%u", (void *)pd,
             vb_show_completions(wc, 1).text, port_num);
    return ah;
}

VB_EXPORT int ibv_destroy_ah(struct ibv_ah *ah)
{
    return VB_END(VB_KIND_AH, ah, vb_plain_destroy_ah);
}

void vb_wrap_queue_operations(struct verbs_context *context)
{
    context->create_cq_ex = create_cq_ex;
    context->create_srq_ex = create_srq_ex;
    context->get_srq_num = get_srq_num;
    context->create_qp_ex = create_qp_ex;
    context->open_qp = open_qp;
    context->modify_qp_rate_limit = modify_qp_rate_limit;
}
