/* The verbs of domains, regions, windows and device memory. */
#include "compat/watch/calls/calls.h"
#include "compat/watch/schedule.h"
#include "live/adapter/region.h"

#include <inttypes.h>

VB_EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    struct ibv_pd *pd = vb_admit(__func__, context) ? NULL : vb_plain_alloc_pd(context);
    vb_watch_made(VB_KIND_PD, pd, context);
    VB_TRACE(vb_show_object(pd), "context=%p", (void *)context);
    return pd;
}

static struct ibv_pd *alloc_parent_domain(struct ibv_context *context,
                                          struct ibv_parent_domain_init_attr *attr)
{
    struct ibv_pd *pd =
        vb_admit(__func__, context) ? NULL : vb_plain.alloc_parent_domain(context, attr);
    vb_watch_made(VB_KIND_PARENT_DOMAIN, pd, context);
    VB_TRACE(vb_show_object(pd), "context=%p, pd=%p, td=%p", (void *)context, (void *)attr->pd,
             (void *)attr->td);
    return pd;
}

VB_EXPORT int ibv_dealloc_pd(struct ibv_pd *pd)
{
    return VB_END(VB_KIND_PD, pd, vb_plain_dealloc_pd);
}

static struct ibv_td *alloc_td(struct ibv_context *context, struct ibv_td_init_attr *attr)
{
    struct ibv_td *td = vb_admit(__func__, context) ? NULL : vb_plain.alloc_td(context, attr);
    vb_watch_made(VB_KIND_THREAD_DOMAIN, td, context);
    VB_TRACE(vb_show_object(td), "context=%p", (void *)context);
    return td;
}

static int dealloc_td(struct ibv_td *td)
{
    return VB_END(VB_KIND_THREAD_DOMAIN, td, vb_plain.dealloc_td);
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
    struct ibv_xrcd *xrcd = vb_admit(__func__, context) ? NULL : vb_plain.open_xrcd(context, attr);
    vb_watch_made(VB_KIND_XRC_DOMAIN, xrcd, context);
    VB_TRACE(vb_show_object(xrcd), "context=%p, fd=%d, oflags=%#o", (void *)context, attr->fd,
             (unsigned)attr->oflags);
    return xrcd;
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
    return VB_END(VB_KIND_XRC_DOMAIN, xrcd, vb_plain.close_xrcd);
}

static struct vb_line show_region(const struct ibv_mr *mr)
{
    return mr != NULL ? vb_show("%p {lkey=%#x, rkey=%#x}", (void *)mr, mr->lkey, mr->rkey)
                      : vb_show_object(NULL);
}

static struct ibv_mr *end_registration(const char *verb, struct ibv_mr *mr, struct ibv_pd *pd,
                                       struct vb_region_range range)
{
    vb_watch_made(VB_KIND_REGION, mr, pd->context);
    if (vb_watch.traces) {
        const bool is_moved = range.iova != (uint64_t)range.address;
        vb_trace(verb, show_region(mr).text, "pd=%p, addr=%p, length=%zu%s, access=%s", (void *)pd,
                 range.address, range.length,
                 is_moved ? vb_show(", iova=%#" PRIx64, range.iova).text : "",
                 vb_show_access(range.access).text);
    }
    return mr;
}

VB_EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
    struct ibv_mr *mr =
        vb_admit(__func__, pd->context) ? NULL : vb_plain_reg_mr(pd, addr, length, access);
    return end_registration(__func__, mr, pd,
                            (struct vb_region_range){addr, length, (uint64_t)addr, access});
}

VB_EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length,
                                         uint64_t iova, int access)
{
    struct ibv_mr *mr = vb_admit(__func__, pd->context)
                            ? NULL
                            : vb_plain_reg_mr_iova(pd, addr, length, iova, access);
    return end_registration(__func__, mr, pd, (struct vb_region_range){addr, length, iova, access});
}

VB_EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length,
                                          uint64_t iova, unsigned access)
{
    struct ibv_mr *mr = vb_admit(__func__, pd->context)
                            ? NULL
                            : vb_plain_reg_mr_iova2(pd, addr, length, iova, access);
    return end_registration(__func__, mr, pd, (struct vb_region_range){addr, length, iova, access});
}

VB_EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
                                           uint64_t iova, int fd, int access)
{
    struct ibv_mr *mr = vb_admit(__func__, pd->context)
                            ? NULL
                            : vb_plain_reg_dmabuf_mr(pd, offset, length, iova, fd, access);
    vb_watch_made(VB_KIND_REGION, mr, pd->context);
    VB_TRACE(show_region(mr),
             "pd=%p, offset=%" PRIu64 ", length=%zu, iova=%#" PRIx64 ", fd=%d, access=%s",
             (void *)pd, offset, length, iova, fd, vb_show_access(access).text);
    return mr;
}

static struct ibv_mr *reg_dm_mr(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
                                size_t length, unsigned access)
{
    struct ibv_mr *mr =
        vb_admit(__func__, pd->context) ? NULL : vb_plain.reg_dm_mr(pd, dm, offset, length, access);
    vb_watch_made(VB_KIND_REGION, mr, pd->context);
    VB_TRACE(show_region(mr), "pd=%p, dm=%p, offset=%" PRIu64 ", length=%zu, access=%s", (void *)pd,
             (void *)dm, offset, length, vb_show_access(access).text);
    return mr;
}

VB_EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr,
                           size_t length, int access)
{
    const struct vb_ending ending = vb_region_change_begin(mr);
    const int result = ending.error != 0 ? IBV_REREG_MR_ERR_INPUT
                                         : vb_plain_rereg_mr(mr, flags, pd, addr, length, access);
    vb_region_change_finish(ending);
    VB_TRACE(vb_show_number(result), "mr=%p, flags=%#x, pd=%p, addr=%p, length=%zu, access=%s",
             (void *)mr, (unsigned)flags, (void *)pd, addr, length, vb_show_access(access).text);
    return result;
}

VB_EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
    return VB_END(VB_KIND_REGION, mr, vb_plain_dereg_mr);
}

static int advise_mr(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                     struct ibv_sge *sges, uint32_t count)
{
    const int error =
        vb_admit(__func__, pd->context) ?: vb_plain.advise_mr(pd, advice, flags, sges, count);
    VB_TRACE(vb_show_code(error), "pd=%p, advice=%u, flags=%#x, sg_list=%s", (void *)pd, advice,
             flags, vb_show_buffers(sges, (int)count).text);
    return error;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
    struct ibv_mw *mw =
        vb_admit(__func__, pd->context) ? NULL : vb_plain.context.ops.alloc_mw(pd, type);
    vb_watch_made(VB_KIND_WINDOW, mw, pd->context);
    VB_TRACE(vb_show_object(mw), "pd=%p, type=%u", (void *)pd, type);
    return mw;
}

static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    const struct ibv_mw_bind_info *info = &bind->bind_info;
    vb_schedule_settle(); /* It must not overtake those that are held. */
    const int error = vb_admit(__func__, NULL) ?: vb_plain.context.ops.bind_mw(qp, mw, bind);
    VB_TRACE(error != 0 ? vb_show_code(error) : vb_show("0 {rkey=%#x}", mw->rkey),
             "qp=%p, mw=%p, mr=%p, addr=%#" PRIx64 ", length=%" PRIu64 ", access=%s", (void *)qp,
             (void *)mw, (void *)info->mr, info->addr, info->length,
             vb_show_access(info->mw_access_flags).text);
    return error;
}

static int dealloc_mw(struct ibv_mw *mw)
{
    return VB_END(VB_KIND_WINDOW, mw, vb_plain.context.ops.dealloc_mw);
}

static struct ibv_dm *alloc_dm(struct ibv_context *context, struct ibv_alloc_dm_attr *attr)
{
    struct ibv_dm *dm = vb_admit(__func__, context) ? NULL : vb_plain.alloc_dm(context, attr);
    vb_watch_made(VB_KIND_DEVICE_MEMORY, dm, context);
    VB_TRACE(vb_show_object(dm), "context=%p, length=%zu", (void *)context, attr->length);
    return dm;
}

static int free_dm(struct ibv_dm *dm)
{
    return VB_END(VB_KIND_DEVICE_MEMORY, dm, vb_plain.free_dm);
}

void vb_wrap_memory_operations(struct verbs_context *context)
{
    context->alloc_parent_domain = alloc_parent_domain;
    context->alloc_td = alloc_td;
    context->dealloc_td = dealloc_td;
    context->open_xrcd = open_xrcd;
    context->close_xrcd = close_xrcd;
    context->reg_dm_mr = reg_dm_mr;
    context->advise_mr = advise_mr;
    context->alloc_dm = alloc_dm;
    context->free_dm = free_dm;
    context->context.ops.alloc_mw = alloc_mw;
    context->context.ops.bind_mw = bind_mw;
    context->context.ops.dealloc_mw = dealloc_mw;
}
