#include "live/adapter/srq.h"

#include "live/adapter/context.h"
#include "live/adapter/numbers.h"
#include "live/adapter/provider_limits.h"
#include "live/adapter/tags.h"
#include "live/memory/extents.h"

#include <errno.h>
#include <stdlib.h>

static void release_srq(struct vb_object *object)
{
    struct vb_srq *srq = (struct vb_srq *)object;
    if (srq->record != NULL) {
        const uint32_t number = atomic_load(&srq->record->number);
        vb_number_return(srq->record);
        vb_quiesce();
        vb_cq_purge(srq->cq, number);
    }
    vb_tags_destroy(srq);
    vb_events_purge(&object->context->events, &srq->events_fetched);
    vb_receive_queue_destroy(&srq->receives);
    if (srq->xrc_domain != NULL) {
        srq->xrc_domain->object.users--;
    }
    vb_cq_drop(srq->cq);
    vb_pd_drop(srq->pd);
}

static int hold_parts(struct vb_srq *srq, const struct ibv_srq_init_attr_ex *attr)
{
    const uint32_t for_xrc = IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    const enum ibv_srq_type type =
        (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 ? attr->srq_type : IBV_SRQT_BASIC;
    const uint32_t for_tags = IBV_SRQ_INIT_ATTR_TM | IBV_SRQ_INIT_ATTR_CQ;
    if (type > IBV_SRQT_TM ||
        (type == IBV_SRQT_TM && !vb_context_offers_tags(srq->object.context))) {
        return vb_reject(EOPNOTSUPP, "srq_type %u is not supported on this link layer", type);
    }
    if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || vb_pd_hold(attr->pd, &srq->pd) != 0) {
        return EINVAL;
    }
    if (type == IBV_SRQT_BASIC) {
        return 0;
    }
    if (type == IBV_SRQT_TM) {
        if ((attr->comp_mask & for_tags) != for_tags) {
            return vb_reject(EINVAL, "a tag-matching queue needs tm_cap and a completion queue");
        }
        return vb_cq_hold(attr->cq, &srq->cq) != 0 ? EINVAL : vb_tags_create(srq, attr->tm_cap);
    }
    if ((attr->comp_mask & for_xrc) != for_xrc || attr->xrcd == NULL) {
        return vb_reject(EINVAL, "an XRC queue needs a domain and a completion queue");
    }
    srq->xrc_domain = vb_xrc_domain_of(attr->xrcd);
    srq->xrc_domain->object.users++;
    return vb_cq_hold(attr->cq, &srq->cq);
}

uint32_t vb_srq_max_sge(const struct vb_context *context)
{
    return (uint32_t)vb_limit(context->fabric, VB_LIMIT_SGE, VB_MAX_SRQ_SGE);
}

static int build_srq(struct vb_srq *srq, struct ibv_srq_init_attr_ex *attr)
{
    struct ibv_srq_attr *size = &attr->attr;
    const struct vb_context *context = srq->object.context;
    if (vb_check_limit(context, VB_LIMIT_SRQ_WR, "max_wr", size->max_wr) != 0 ||
        vb_check_size("max_sge", size->max_sge, "max_srq_sge", vb_srq_max_sge(context)) != 0) {
        return EINVAL;
    }
    const int error = hold_parts(srq, attr);
    if (error != 0) {
        return error;
    }
    const uint32_t depth = (1U << vb_log2_up(vb_max(size->max_wr, 1) + 1)) - 1;
    const uint32_t max_sge = (uint32_t)vb_max(size->max_sge, 1);
    struct vb_qp_record *record = vb_number_take(VB_TYPE_SRQ, srq->object.context->adapter);
    srq->record = record;
    if (record == NULL ||
        !vb_receive_queue_init(&srq->receives, record->number, srq->pd->id, depth, max_sge)) {
        return ENOMEM;
    }
    if (srq->xrc_domain != NULL) {
        record->pd = srq->pd->id;
        record->receive_pd = srq->pd->id;
        record->xrc_domain = srq->xrc_domain->id;
        record->receive_cq = srq->cq->block.offset;
        record->receive_ring = srq->receives.header.offset;
        atomic_store(&record->state, IBV_QPS_RTS);
    }
    size->max_wr = depth;
    size->max_sge = max_sge;
    return 0;
}

struct ibv_srq *vb_srq_create(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
    struct vb_srq *srq = vb_object_begin(context, VB_KIND_SRQ, sizeof *srq, release_srq);
    if (srq == NULL) {
        return NULL;
    }
    srq->verbs = (struct ibv_srq){.context = context,
                                  .srq_context = attr->srq_context,
                                  .pd = attr->pd,
                                  .handle = srq->object.handle,
                                  .mutex = PTHREAD_MUTEX_INITIALIZER,
                                  .cond = PTHREAD_COND_INITIALIZER};
    return vb_object_finish(&srq->object, build_srq(srq, attr)) ? &srq->verbs : NULL;
}

int vb_srq_modify(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
    struct vb_srq *own = vb_srq_of(srq);
    if ((mask & ~IBV_SRQ_LIMIT) != 0) {
        return vb_verb_end("ibv_modify_srq",
                           vb_reject(EINVAL, "a ConnectX can change only IBV_SRQ_LIMIT"));
    }
    if (vb_object_check(&own->object, srq->handle) != 0 ||
        (mask != 0 &&
         vb_check_size("srq_limit", attr->srq_limit, "max_wr", own->receives.depth) != 0)) {
        return vb_verb_end("ibv_modify_srq", EINVAL);
    }
    if (mask != 0) {
        atomic_store(&own->receives.ring->limit, attr->srq_limit);
    }
    return 0;
}

int vb_srq_query(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
    const struct vb_srq *own = vb_srq_of(srq);
    if (vb_object_check(&own->object, srq->handle) != 0) {
        return vb_verb_end("ibv_query_srq", EINVAL);
    }
    *attr = (struct ibv_srq_attr){.max_wr = own->receives.depth,
                                  .max_sge = own->receives.max_sge,
                                  .srq_limit = atomic_load(&own->receives.ring->limit)};
    return 0;
}

int vb_srq_number(struct ibv_srq *srq, uint32_t *number)
{
    *number = vb_srq_of(srq)->receives.number;
    return 0;
}

int vb_srq_post(struct ibv_srq *srq, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    struct vb_srq *own = vb_srq_of(srq);
    if (VB_UNLIKELY(!vb_object_is_ours(&own->object))) {
        *refused = request;
        return vb_verb_end("ibv_post_srq_recv", vb_reject_inherited());
    }
    return vb_receive_post(&own->receives, request, refused);
}

int vb_srq_destroy(struct ibv_srq *srq)
{
    struct vb_srq *own = vb_srq_of(srq);
    const int error = vb_object_retire(&own->object, srq->handle);
    if (error == 0 && vb_object_is_ours(&own->object)) {
        vb_events_await(VB_ACKNOWLEDGEMENTS(srq, events_completed), own->events_fetched);
        free(own);
    }
    return error;
}

void vb_srqs_report_events(void)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_SRQ)) {
        struct vb_srq *srq = VB_CONTAINER(link, struct vb_srq, object.link);
        if (srq->tags != NULL) {
            vb_rendezvous_start(srq);
        }
        if (atomic_exchange(&srq->record->events, 0) != 0) {
            const struct ibv_async_event event = {.element.srq = &srq->verbs,
                                                  .event_type = IBV_EVENT_SRQ_LIMIT_REACHED};
            vb_event_post(&srq->object.context->events,
                          (struct vb_event){event, &srq->events_fetched});
        }
    }
}
