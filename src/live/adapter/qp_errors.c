/* A queue pair's ways out of service: the error and reset states, and its events. */
#include "live/adapter/qp.h"

#include "live/adapter/backlog.h"
#include "live/adapter/deliver.h"
#include "live/adapter/rings.h"
#include "live/adapter/tags.h"
#include "live/memory/extents.h"

void vb_qp_set_state(struct vb_qp *qp, enum ibv_qp_state state)
{
    atomic_store(&qp->record->state, (uint8_t)state);
    atomic_fetch_add(&qp->record->version, 1);
}

void vb_qp_report(struct vb_qp *qp, enum ibv_event_type event)
{
    const struct ibv_async_event report = {.element.qp = &qp->verbs.qp_base, .event_type = event};
    vb_event_post(&qp->object.context->events, (struct vb_event){report, &qp->events_fetched});
}

void vb_qp_note_failure(struct vb_qp *qp, const char *cause)
{
    /* Only a responder's refusal changes the state behind the owner's back. */
    const char *none = NULL;
    if (vb_qp_state(qp) != IBV_QPS_ERR) {
        atomic_compare_exchange_strong(&qp->failure, &none, cause);
    }
}

VB_COLD void vb_qp_explain_flush(struct vb_qp *qp)
{
    if (vb_is_explaining && qp != NULL && !atomic_exchange(&qp->is_failure_explained, true)) {
        const char *cause = qp->failure;
        vb_blame("%s", cause != NULL ? cause : "it failed as a responder, on a peer's request");
        vb_explain("%s: its work is flushed",
                   vb_qp_phrase(qp->number, qp->object.context->adapter).text);
    }
}

/* A shared receive that a dead sender had taken would otherwise be lost for good. */
static void flush_unfinished_shared_receive(struct vb_qp *qp)
{
    const uint32_t slot = atomic_exchange(&qp->record->slot_in_use, VB_NO_SLOT);
    if (slot != VB_NO_SLOT && qp->srq != NULL) {
        const bool is_tagged = (slot & VB_TAGGED_SLOT) != 0 && qp->srq->tags != NULL;
        vb_receive_flush_one(is_tagged ? &qp->srq->tags->buffers : &qp->srq->receives,
                             slot & ~VB_TAGGED_SLOT, qp->number, qp->receive_cq);
    }
}

VB_COLD void vb_qp_enter_error(struct vb_qp *qp)
{
    vb_qp_set_state(qp, IBV_QPS_ERR);
    vb_backlog_flush(qp);
    if (qp->is_flushed) {
        return;
    }
    qp->is_flushed = true;
    vb_quiesce();
    flush_unfinished_shared_receive(qp);
    if (qp->receives.ring != NULL) {
        vb_receive_queue_flush(&qp->receives, qp->receive_cq);
    }
    vb_rings_publish(qp);
    if (qp->srq != NULL) {
        vb_qp_report(qp, IBV_EVENT_QP_LAST_WQE_REACHED);
    }
}

void vb_qp_enter_reset(struct vb_qp *qp)
{
    vb_qp_set_state(qp, IBV_QPS_RESET);
    vb_quiesce();
    flush_unfinished_shared_receive(qp);
    vb_rings_reset(qp);
    if (qp->sends.is_adapters) {
        vb_backlog_flush(qp); /* So that the purge frees the tags of unfinished rendezvous. */
    }
    vb_cq_purge(qp->send_cq, qp->number);
    if (qp->receive_cq != qp->send_cq) {
        vb_cq_purge(qp->receive_cq, qp->number);
    }
    if (qp->receives.ring != NULL) {
        vb_receive_queue_reset(&qp->receives);
    }
    vb_backlog_reset(qp);
    qp->is_flushed = false;
    qp->failure = NULL;
    qp->is_failure_explained = false;
    qp->route.path_in_use = 0;
    atomic_store(&qp->record->migration, 0);
    qp->attr = (struct ibv_qp_attr){.cap = qp->attr.cap};
}

void vb_qps_report_events(void)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_QP)) {
        struct vb_qp *qp = VB_CONTAINER(link, struct vb_qp, object.link);
        const bool failed = vb_qp_state(qp) == IBV_QPS_ERR && !qp->is_flushed;
        if (!failed && atomic_load(&qp->record->events) == 0) {
            continue;
        }
        const uint32_t events = atomic_exchange(&qp->record->events, 0);
        for (enum ibv_event_type event = 0; event < VB_NO_EVENT; event++) {
            if ((events >> event & 1) != 0) {
                vb_qp_report(qp, event);
            }
        }
        vb_spin_lock(&qp->sends.lock);
        if (vb_qp_state(qp) == IBV_QPS_ERR) {
            vb_qp_enter_error(qp);
        }
        vb_spin_unlock(&qp->sends.lock);
    }
}

void vb_qps_fail_with_cq(const struct vb_cq *cq)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_QP)) {
        struct vb_qp *qp = VB_CONTAINER(link, struct vb_qp, object.link);
        if (qp->send_cq != cq && qp->receive_cq != cq) {
            continue;
        }
        vb_spin_lock(&qp->sends.lock);
        if (vb_qp_state(qp) != IBV_QPS_RESET && vb_qp_state(qp) != IBV_QPS_ERR) {
            vb_qp_note_failure(qp, "its completion queue overran");
            vb_qp_enter_error(qp);
            vb_qp_report(qp, IBV_EVENT_QP_FATAL);
        }
        vb_spin_unlock(&qp->sends.lock);
    }
}
