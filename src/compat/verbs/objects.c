/* The verbs that make, change and use objects, and the table behind the inline ones. */
#include "compat/verbs/device.h"

#include "live/adapter/device_memory.h"
#include "live/adapter/path.h"
#include "live/adapter/region.h"
#include "live/adapter/send_queue.h"
#include "live/adapter/tags.h"
#include "live/adapter/window.h"

#include <errno.h>

#undef ibv_query_port
#undef ibv_reg_mr
#undef ibv_reg_mr_iova

const struct verbs_context vb_operations = {
    .query_port = vb_query_port,
    .query_device_ex = vb_query_device_ex,
    .query_rt_values = vb_query_clock,
    .advise_mr = vb_regions_advise,
    .alloc_dm = vb_device_memory_alloc,
    .free_dm = vb_device_memory_free,
    .reg_dm_mr = vb_device_memory_register,
    .alloc_parent_domain = vb_parent_domain_alloc,
    .alloc_td = vb_thread_domain_alloc,
    .dealloc_td = vb_thread_domain_dealloc,
    .open_xrcd = vb_xrc_domain_open,
    .close_xrcd = vb_xrc_domain_close,
    .create_cq_ex = vb_cq_create,
    .create_srq_ex = vb_srq_create,
    .post_srq_ops = vb_tags_post,
    .get_srq_num = vb_srq_number,
    .create_qp_ex = vb_qp_create,
    .open_qp = vb_qp_open,
    .modify_qp_rate_limit = vb_qp_limit_rate,
    .context.ops =
        {
            ._compat_query_device = ibv_query_device,
            ._compat_query_port = ibv_query_port,
            .alloc_mw = vb_window_alloc,
            .bind_mw = vb_send_bind_type_1,
            .dealloc_mw = vb_window_dealloc,
            .poll_cq = vb_cq_poll,
            .req_notify_cq = vb_cq_arm,
            .post_send = vb_send_post,
            .post_recv = vb_qp_post_receive,
            .post_srq_recv = vb_srq_post,
        },
};

VB_EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    return vb_pd_alloc(context);
}

VB_EXPORT int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return vb_pd_dealloc(pd);
}

VB_EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                          uint64_t iova, unsigned access)
{
    return vb_region_register(pd, (struct vb_region_range){addr, length, iova, access}, NULL);
}

VB_EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length,
                                         uint64_t iova, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, iova, (unsigned)access);
}

VB_EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    return ibv_reg_mr_iova2(pd, addr, length, (uint64_t)addr, (unsigned)access);
}

VB_EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
                                           uint64_t iova, int fd, int access)
{
    return vb_region_register_dmabuf(pd, offset, length, iova, fd, (unsigned)access);
}

VB_EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
                           size_t length, int access)
{
    return vb_region_reregister(mr, flags, pd, addr, length, access);
}

VB_EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
    return vb_region_deregister(mr);
}

VB_EXPORT struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
    return vb_channel_create(context);
}

VB_EXPORT int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
    return vb_channel_destroy(channel);
}

VB_EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
                                       struct ibv_comp_channel *channel, int comp_vector)
{
    struct ibv_cq_init_attr_ex attr = {.cqe = (uint32_t)cqe,
                                       .cq_context = cq_context,
                                       .channel = channel,
                                       .comp_vector = (uint32_t)comp_vector};
    return ibv_cq_ex_to_cq(vb_cq_create(context, &attr));
}

VB_EXPORT int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
    return vb_cq_resize(cq, cqe);
}

VB_EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
    return vb_cq_destroy(cq);
}

VB_EXPORT int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
                               void **cq_context)
{
    return vb_channel_fetch(channel, cq, cq_context);
}

VB_EXPORT void ibv_ack_cq_events(struct ibv_cq *cq, unsigned nevents)
{
    vb_events_acknowledge(VB_ACKNOWLEDGEMENTS(cq, comp_events_completed), nevents);
}

VB_EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *srq_init_attr)
{
    struct ibv_srq_init_attr_ex attr = {.srq_context = srq_init_attr->srq_context,
                                        .attr = srq_init_attr->attr,
                                        .comp_mask = IBV_SRQ_INIT_ATTR_PD,
                                        .pd = pd};
    struct ibv_srq *srq = vb_srq_create(pd->context, &attr);
    srq_init_attr->attr = attr.attr;
    return srq;
}

VB_EXPORT int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr, int srq_attr_mask)
{
    return vb_srq_modify(srq, srq_attr, srq_attr_mask);
}

VB_EXPORT int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *srq_attr)
{
    return vb_srq_query(srq, srq_attr);
}

VB_EXPORT int ibv_destroy_srq(struct ibv_srq *srq)
{
    return vb_srq_destroy(srq);
}

VB_EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex attr = {.qp_context = qp_init_attr->qp_context,
                                       .send_cq = qp_init_attr->send_cq,
                                       .recv_cq = qp_init_attr->recv_cq,
                                       .srq = qp_init_attr->srq,
                                       .cap = qp_init_attr->cap,
                                       .qp_type = qp_init_attr->qp_type,
                                       .sq_sig_all = qp_init_attr->sq_sig_all,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD,
                                       .pd = pd};
    struct ibv_qp *qp = vb_qp_create(pd->context, &attr);
    qp_init_attr->cap = attr.cap;
    return qp;
}

VB_EXPORT struct ibv_qp_ex *ibv_qp_to_qp_ex(struct ibv_qp *qp)
{
    return vb_qp_of(qp)->has_batch_interface ? &vb_qp_of(qp)->verbs : NULL;
}

VB_EXPORT int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int attr_mask)
{
    return vb_qp_modify(qp, attr, attr_mask);
}

VB_EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, VB_UNUSED int attr_mask,
                           struct ibv_qp_init_attr *init_attr)
{
    return vb_qp_query(qp, attr, init_attr);
}

/* Only a write's last bytes are sure to land in order, and not even those out of order. */
VB_EXPORT int ibv_query_qp_data_in_order(VB_UNUSED struct ibv_qp *qp,
                                         VB_UNUSED enum ibv_wr_opcode op, VB_UNUSED uint32_t flags)
{
    return 0;
}

VB_EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
    return vb_qp_destroy(qp);
}

VB_EXPORT int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return vb_qp_attach(qp, gid, lid);
}

VB_EXPORT int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
    return vb_qp_detach(qp, gid, lid);
}

VB_EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
    return vb_ah_create(pd, attr);
}

VB_EXPORT int ibv_destroy_ah(struct ibv_ah *ah)
{
    return vb_ah_destroy(ah);
}
