/* The verbs that post requests. */
#include "compat/watch/calls/calls.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/schedule.h"
#include "live/adapter/explain.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

/* One call's requests, on their way into the layer. */
struct posting {
    struct vb_qp *qp;
    struct vb_flights *flights;
    vb_site site;
    const struct vb_injection *device_fault; /* One that these have set off. */
};

/* Needs the send queue's lock, and takes the layer's. False, without that, for an unwatched one. */
static bool begin(struct posting *posting, struct vb_qp *qp, const struct vb_caller *caller)
{
    vb_watch_lock();
    *posting = (struct posting){qp, vb_flights_of(qp), vb_site_of(caller), NULL};
    if (posting->flights == NULL) {
        vb_watch_unlock();
    }
    return posting->flights != NULL;
}

static int check(const struct posting *posting, const struct ibv_send_wr *request, uint32_t ahead)
{
    const int error =
        vb_send_check(posting->qp, request, vb_flights_held(posting->flights) + ahead);
    if (VB_UNLIKELY(error == ENOMEM)) {
        vb_check_send_room(posting->flights, ahead + 1, posting->site);
    }
    return error;
}

static void hold(struct posting *posting, const struct ibv_send_wr *request)
{
    const struct vb_injection *fault = vb_watch.injects ? vb_faults_at_send() : NULL;
    enum ibv_wc_status status = fault != NULL ? fault->value : IBV_WC_SUCCESS;
    if (fault != NULL && fault->kind != VB_INJECT_SEND_STATUS) {
        posting->device_fault = fault;
        status = IBV_WC_WR_FLUSH_ERR;
    }
    vb_flights_add(posting->flights, request, posting->site, status);
}

/* Drops both locks. */
static void finish(const struct posting *posting)
{
    const uint32_t adapter = posting->qp->object.context->adapter;
    vb_schedule_posted(posting->flights);
    vb_watch_unlock();
    vb_spin_unlock(&posting->qp->sends.lock);
    if (posting->device_fault != NULL) {
        vb_faults_strike(posting->device_fault, adapter);
    }
}

static int post_chain(struct vb_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused,
                      const struct vb_caller *caller)
{
    struct posting posting;
    vb_spin_lock(&qp->sends.lock);
    if (!begin(&posting, qp, caller)) {
        vb_spin_unlock(&qp->sends.lock);
        return vb_plain.context.ops.post_send(&qp->verbs.qp_base, request, refused);
    }
    int error = 0;
    for (; request != NULL; request = request->next) {
        error = check(&posting, request, 0);
        if (error == 0 && request->opcode == IBV_WR_BIND_MW &&
            request->bind_mw.mw->type != IBV_MW_TYPE_2) {
            error = vb_reject(EINVAL, "a posted request binds only windows of type 2");
        }
        if (error != 0) {
            *refused = request;
            break;
        }
        hold(&posting, request);
    }
    finish(&posting);
    return vb_verb_end("ibv_post_send", error);
}

static int post_send(struct ibv_qp *qp, struct ibv_send_wr *wr, struct ibv_send_wr **bad_wr)
{
    int error = vb_admit(__func__, NULL);
    if (error != 0) {
        *bad_wr = wr;
    } else {
        error = post_chain(vb_qp_of(qp), wr, bad_wr, &VB_CALLER);
    }
    VB_TRACE(vb_show_code(error), "qp=%p, wr=%s", (void *)qp, vb_show_sends(wr, qp->qp_type).text);
    return error;
}

static int (*plain_wr_complete)(struct ibv_qp_ex *qp);

/* The adapter has built the batch, and leaves its pointers to the last. Gives the first request. */
static struct ibv_send_wr *chain_batch(struct vb_qp *qp)
{
    struct ibv_send_wr *next = NULL;
    for (uint32_t i = qp->sends.batch_count; i-- > 0;) {
        struct ibv_send_wr *request = vb_stored_request(qp, &qp->sends.batch, i);
        request->next = next;
        request->sg_list = (struct ibv_sge *)(request + 1);
        if ((request->send_flags & IBV_SEND_INLINE) != 0) {
            request->sg_list->addr = (uint64_t)(request->sg_list + 1);
        }
        next = request;
    }
    return next;
}

/* All of it is posted, or none. */
static int post_batch(struct vb_qp *qp, struct ibv_send_wr *first, const struct vb_caller *caller)
{
    struct posting posting;
    if (!begin(&posting, qp, caller)) {
        return plain_wr_complete(&qp->verbs);
    }
    int error = qp->sends.batch_error;
    uint32_t ahead = 0;
    for (const struct ibv_send_wr *each = first; each != NULL && error == 0; each = each->next) {
        error = check(&posting, each, ahead++);
    }
    for (const struct ibv_send_wr *each = first; each != NULL && error == 0; each = each->next) {
        hold(&posting, each);
    }
    finish(&posting);
    return vb_verb_end("ibv_wr_complete", error);
}

static int wr_complete(struct ibv_qp_ex *qp)
{
    struct vb_qp *own = vb_qp_of(&qp->qp_base);
    struct ibv_send_wr *first = chain_batch(own);
    struct vb_line requests;
    if (vb_watch.traces) {
        requests = vb_show_sends(first, qp->qp_base.qp_type);
    }
    int error = vb_admit(__func__, NULL);
    if (error != 0) {
        ibv_wr_abort(qp);
    } else {
        error = post_batch(own, first, &VB_CALLER);
    }
    VB_TRACE(vb_show_code(error), "qp=%p, wr=%s", (void *)qp, requests.text);
    return error;
}

void vb_wrap_batches(struct ibv_qp_ex *qp)
{
    plain_wr_complete = qp->wr_complete;
    qp->wr_complete = wr_complete;
}

/* `refused` is NULL if all were posted. Should threads share a queue, a site may be the other's. */
static void note_receives(void *verbs, const struct ibv_recv_wr *request,
                          const struct ibv_recv_wr *refused, const struct vb_caller *caller)
{
    vb_watch_lock();
    struct vb_tracked *owner = vb_tracked_find(verbs);
    const struct vb_receive_queue *queue = owner != NULL ? vb_tracked_receives(owner) : NULL;
    if (queue != NULL && queue->ring != NULL) {
        const vb_site site = vb_site_of(caller);
        if (owner->receive_sites == NULL) {
            owner->receive_sites = calloc(queue->ring->mask + 1, sizeof site);
        }
        for (uint32_t at = queue->posted; request != refused; request = request->next) {
            vb_check_local_keys(request->sg_list, request->num_sge, site);
            if (owner->receive_sites != NULL) {
                owner->receive_sites[--at & queue->ring->mask] = site;
            }
        }
        if (refused != NULL && errno == ENOMEM) {
            vb_report_full_receive_queue(owner, site);
        }
    }
    vb_watch_unlock();
}

static int post_recv(struct ibv_qp *qp, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    int error = vb_admit(__func__, NULL);
    if (error != 0) {
        *bad_wr = wr;
    } else {
        error = vb_verb_result(vb_plain.context.ops.post_recv(qp, wr, bad_wr));
        if (vb_watch.sanitizes) {
            note_receives(qp, wr, error != 0 ? *bad_wr : NULL, &VB_CALLER);
        }
    }
    VB_TRACE(vb_show_code(error), "qp=%p, wr=%s", (void *)qp, vb_show_receives(wr).text);
    return error;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
    int error = vb_admit(__func__, NULL);
    if (error != 0) {
        *bad_wr = wr;
    } else {
        error = vb_verb_result(vb_plain.context.ops.post_srq_recv(srq, wr, bad_wr));
        if (vb_watch.sanitizes) {
            note_receives(srq, wr, error != 0 ? *bad_wr : NULL, &VB_CALLER);
        }
    }
    VB_TRACE(vb_show_code(error), "srq=%p, wr=%s", (void *)srq, vb_show_receives(wr).text);
    return error;
}

static int post_srq_ops(struct ibv_srq *srq, struct ibv_ops_wr *op, struct ibv_ops_wr **bad_op)
{
    int error = vb_admit(__func__, NULL);
    if (error != 0) {
        *bad_op = op;
    } else {
        error = vb_plain.post_srq_ops(srq, op, bad_op);
    }
    VB_TRACE(vb_show_code(error), "srq=%p, wr_id=%#" PRIx64 ", opcode=%u%s", (void *)srq, op->wr_id,
             op->opcode, op->next != NULL ? ", ..." : "");
    return error;
}

void vb_wrap_posting(struct verbs_context *context)
{
    context->context.ops.post_send = post_send;
    context->context.ops.post_recv = post_recv;
    context->context.ops.post_srq_recv = post_srq_recv;
    context->post_srq_ops = post_srq_ops;
}
