/* Making and destroying queue pairs. */
#include "live/adapter/qp.h"

#include "live/adapter/numbers.h"
#include "live/adapter/pacer.h"
#include "live/adapter/packets.h"
#include "live/adapter/qp_features.h"
#include "live/adapter/tags.h"
#include "live/shared/claims.h"
#include "live/shared/reclaim.h"
#include "transport/qp_state.h"

#include <errno.h>
#include <stdlib.h>

enum {
    KNOWN_ATTRIBUTES = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | IBV_QP_INIT_ATTR_CREATE_FLAGS |
                       IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
};

static void leave_xrc_target(struct vb_qp *qp)
{
    const struct vb_claim_subject subject = vb_xrc_target_subject(qp->record->adapter, qp->number);
    vb_claim_drop(qp->claim);
    if (vb_claim_next(vb_self.arena, &subject, NULL) == NULL &&
        atomic_load(&qp->record->number) == qp->number) {
        vb_qp_record_retire(vb_self.arena, vb_self.fabric, qp->record);
    }
}

static void release_qp(struct vb_object *object)
{
    struct vb_qp *qp = (struct vb_qp *)object;
    if (qp->claim != NULL) {
        vb_packets_release(qp);
        leave_xrc_target(qp);
    } else if (qp->record != NULL) {
        vb_packets_catch_up();
        vb_qp_detach_all(qp);
        vb_spin_lock(&qp->sends.lock);
        vb_qp_enter_reset(qp);
        vb_spin_unlock(&qp->sends.lock);
        vb_packets_release(qp);
        vb_numbered(qp->number)->qp = NULL;
        vb_number_return(qp->record);
    }
    vb_events_purge(&object->context->events, &qp->events_fetched);
    vb_receive_queue_destroy(&qp->receives);
    free(qp->sends.backlog.requests);
    free(qp->sends.batch.requests);
    free(qp->sends.pacer);
    if (qp->srq != NULL) {
        qp->srq->object.users--;
    }
    if (qp->xrc_domain != NULL) {
        qp->xrc_domain->object.users--;
    }
    vb_cq_drop(qp->send_cq);
    vb_cq_drop(qp->receive_cq);
    vb_pd_drop(qp->pd);
}

static struct vb_qp *begin_qp(struct ibv_context *context, enum ibv_qp_type type, void *qp_context)
{
    struct vb_qp *qp = vb_object_begin(context, VB_KIND_QP, sizeof *qp, release_qp);
    if (qp != NULL) {
        qp->type = type;
        qp->verbs.qp_base = (struct ibv_qp){.context = context,
                                            .qp_context = qp_context,
                                            .handle = qp->object.handle,
                                            .state = IBV_QPS_RESET,
                                            .qp_type = type,
                                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                                            .cond = PTHREAD_COND_INITIALIZER};
    }
    return qp;
}

static void set_record(struct vb_qp *qp, struct vb_qp_record *record, uint32_t number)
{
    qp->record = record;
    qp->number = number;
    qp->verbs.qp_base.qp_num = number;
}

static int hold_xrc_domain(struct vb_qp *qp, struct ibv_xrcd *xrcd)
{
    if (xrcd == NULL || !vb_object_is_ours(&vb_xrc_domain_of(xrcd)->object)) {
        return vb_reject(EINVAL, "an XRC target needs an XRC domain of this process");
    }
    qp->xrc_domain = vb_xrc_domain_of(xrcd);
    qp->xrc_domain->object.users++;
    return 0;
}

static int build_xrc_target(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
    if ((attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) == 0 || hold_xrc_domain(qp, attr->xrcd) != 0) {
        return EINVAL;
    }
    struct vb_qp_record *record = vb_number_take_shared(qp->object.context->adapter, &qp->claim);
    if (record == NULL) {
        return ENOMEM;
    }
    record->xrc_domain = qp->xrc_domain->id;
    set_record(qp, record, atomic_load(&record->number));
    return 0;
}

static int hold_parts(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr)
{
    if (qp->type == VB_QPT_DCT && attr->srq == NULL) {
        return vb_reject(EINVAL, "a DC target needs a shared receive queue");
    }
    if (vb_pd_hold((attr->comp_mask & IBV_QP_INIT_ATTR_PD) != 0 ? attr->pd : NULL, &qp->pd) != 0 ||
        (qp->type != VB_QPT_DCT && vb_cq_hold(attr->send_cq, &qp->send_cq) != 0)) {
        return EINVAL;
    }
    if (qp->type == IBV_QPT_XRC_SEND || qp->type == VB_QPT_DCI) {
        return 0;
    }
    if (attr->srq != NULL) {
        struct vb_srq *srq = vb_srq_of(attr->srq);
        if (vb_object_check(&srq->object, attr->srq->handle) != 0) {
            return EINVAL;
        }
        if (srq->xrc_domain != NULL) {
            return vb_reject(EINVAL, "srq is an XRC queue, which only XRC requests can name");
        }
        qp->srq = srq;
        srq->object.users++;
        if (srq->tags != NULL) {
            return qp->type == IBV_QPT_RC ? vb_cq_hold(&srq->cq->verbs, &qp->receive_cq)
                                          : vb_reject(EOPNOTSUPP, "only RC can match tags");
        }
    }
    return vb_cq_hold(attr->recv_cq, &qp->receive_cq);
}

static int publish(struct vb_qp *qp)
{
    struct vb_qp_record *record = vb_number_take((uint8_t)qp->type, qp->object.context->adapter);
    if (record == NULL) {
        return ENOMEM;
    }
    set_record(qp, record, atomic_load(&record->number));
    qp->pd_id = qp->pd->id;
    record->pd = qp->pd_id;
    vb_numbered(qp->number)->qp = qp;
    if (qp->receive_cq == NULL) {
        return 0;
    }
    if (qp->srq == NULL &&
        !vb_receive_queue_init(&qp->receives, qp->number, qp->pd_id, qp->attr.cap.max_recv_wr,
                               qp->attr.cap.max_recv_sge)) {
        return vb_reject_full_slice();
    }
    const struct vb_receive_queue *receives = qp->srq != NULL ? &qp->srq->receives : &qp->receives;
    record->receive_pd = receives->pd;
    record->receive_ring = receives->header.offset;
    record->receive_cq = qp->receive_cq->block.offset;
    record->tag_list = qp->srq != NULL && qp->srq->tags != NULL ? qp->srq->tags->block.offset : 0;
    record->fetches_rendezvous = qp->sends.is_adapters;
    return 0;
}

static void publish_extras(struct vb_qp_record *record, const struct vb_qp_extras *extras)
{
    record->out_of_order = extras->out_of_order;
    if (extras->dc == VB_DC_TARGET) {
        record->dc_key = extras->dc_key;
        record->max_dest_rd_atomic = VB_MAX_RD_ATOMIC;
        atomic_store(&record->established, true);
    }
}

static int build_qp(struct vb_qp *qp, struct ibv_qp_init_attr_ex *attr,
                    const struct vb_qp_extras *extras)
{
    if (vb_check_bits(EOPNOTSUPP, "comp_mask", attr->comp_mask, KNOWN_ATTRIBUTES) != 0) {
        return EOPNOTSUPP;
    }
    int error = vb_qp_check_extras(qp, attr, extras);
    if (error != 0) {
        return error;
    }
    if (qp->type == IBV_QPT_XRC_RECV) {
        return build_xrc_target(qp, attr);
    }
    if ((error = vb_qp_choose_features(qp, attr)) != 0 || (error = hold_parts(qp, attr)) != 0 ||
        (error = vb_qp_grant_capacity(qp, &attr->cap, qp->receive_cq != NULL && qp->srq == NULL)) !=
            0 ||
        (error = publish(qp)) != 0) {
        return error;
    }
    publish_extras(qp->record, extras);
    if (vb_self.fabric->settings.paced && !vb_pacer_start(qp)) {
        return ENOMEM;
    }
    struct ibv_qp *public = &qp->verbs.qp_base;
    public->pd = attr->pd;
    public->send_cq = attr->send_cq;
    public->recv_cq = attr->recv_cq;
    public->srq = attr->srq;
    attr->cap = qp->attr.cap;
    attr->cap.max_send_wr = qp->sends.slots;
    return 0;
}

struct ibv_qp *vb_qp_create_with(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                 const struct vb_qp_extras *extras)
{
    struct vb_qp *qp = begin_qp(context, attr->qp_type, attr->qp_context);
    return qp != NULL && vb_object_finish(&qp->object, build_qp(qp, attr, extras))
               ? &qp->verbs.qp_base
               : NULL;
}

struct ibv_qp *vb_qp_create(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
    return vb_qp_create_with(context, attr, &(struct vb_qp_extras){0});
}

static int open_xrc_target(struct vb_qp *qp, const struct ibv_qp_open_attr *attr)
{
    const uint32_t needed = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE;
    if ((attr->comp_mask & needed) != needed || attr->qp_type != IBV_QPT_XRC_RECV ||
        attr->qp_num == 0 || hold_xrc_domain(qp, attr->xrcd) != 0) {
        return EINVAL;
    }
    const uint32_t adapter = qp->object.context->adapter;
    const struct vb_claim_subject subject = vb_xrc_target_subject(adapter, attr->qp_num);
    struct vb_qp_record *record = vb_qp_record(vb_self.arena, attr->qp_num);
    struct vb_claim *claim = vb_claim_take(vb_self.arena, vb_self.id, &subject, 0);
    if (claim == NULL) {
        return ENOMEM;
    }
    if (atomic_load(&record->number) != attr->qp_num || record->type != IBV_QPT_XRC_RECV ||
        record->adapter != adapter || record->xrc_domain != qp->xrc_domain->id) {
        vb_claim_drop(claim);
        return vb_reject(EINVAL, "the XRC domain has no target %#x to open", attr->qp_num);
    }
    qp->claim = claim;
    set_record(qp, record, attr->qp_num);
    qp->verbs.qp_base.state = vb_qp_state(qp);
    return 0;
}

struct ibv_qp *vb_qp_open(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
    void *qp_context = (attr->comp_mask & IBV_QP_OPEN_ATTR_CONTEXT) != 0 ? attr->qp_context : NULL;
    struct vb_qp *qp = begin_qp(context, IBV_QPT_XRC_RECV, qp_context);
    return qp != NULL && vb_object_finish(&qp->object, open_xrc_target(qp, attr))
               ? &qp->verbs.qp_base
               : NULL;
}

int vb_qp_destroy(struct ibv_qp *qp)
{
    struct vb_qp *own = vb_qp_of(qp);
    const int error = vb_object_retire(&own->object, qp->handle);
    if (error == 0 && vb_object_is_ours(&own->object)) {
        vb_events_await(VB_ACKNOWLEDGEMENTS(qp, events_completed), own->events_fetched);
        free(own);
    }
    return error;
}

VB_COLD static int reject_receive(const struct vb_qp *qp)
{
    return vb_verb_end("ibv_post_recv",
                       !vb_object_is_ours(&qp->object)
                           ? vb_reject_inherited()
                           : vb_reject(EINVAL, "QP %#x %s", qp->number,
                                       qp->receives.ring == NULL ? "has no receive queue of its own"
                                                                 : "is in state RESET"));
}

int vb_qp_post_receive(struct ibv_qp *qp, struct ibv_recv_wr *request, struct ibv_recv_wr **refused)
{
    struct vb_qp *own = vb_qp_of(qp);
    if (VB_UNLIKELY(!vb_object_is_ours(&own->object) || own->receives.ring == NULL ||
                    vb_qp_state(own) == IBV_QPS_RESET)) {
        *refused = request;
        return reject_receive(own);
    }
    return vb_receive_post(&own->receives, request, refused);
}
