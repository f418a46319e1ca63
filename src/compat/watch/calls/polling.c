/* The verbs that wait for completions. */
#include "compat/watch/calls/calls.h"

#include "base/clock.h"
#include "compat/watch/sanitizer/losses.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/schedule.h"

#include <errno.h>

static int (*plain_start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
static int (*plain_next_poll)(struct ibv_cq_ex *cq);

static void follow_up(const struct ibv_wc *wc, const struct vb_caller *caller)
{
    vb_watch_lock();
    const struct vb_tracked *qp = vb_tracked_qp(wc->qp_num);
    if (qp != NULL && qp->flights != NULL) {
        if (VB_UNLIKELY(wc->status == IBV_WC_RNR_RETRY_EXC_ERR)) {
            vb_report_no_receive(qp->flights, wc->wr_id);
        }
        vb_flights_retire(qp->flights, caller);
    }
    if (VB_UNLIKELY(vb_receives_were_lost) && qp != NULL && (wc->opcode & IBV_WC_RECV) != 0 &&
        (wc->status == IBV_WC_SUCCESS || wc->status == IBV_WC_LOC_PROT_ERR)) {
        vb_check_arrival(qp);
    }
    vb_watch_unlock();
}

/* Before the program sees them. */
static void review(struct vb_cq *cq, struct ibv_wc *completions, int count,
                   const struct vb_caller *caller)
{
    for (int i = 0; vb_watch.injects && i < count; i++) {
        vb_faults_at_completion(&completions[i]);
    }
    bool has_received = false;
    for (const struct ibv_wc *wc = completions; wc < completions + count; wc++) {
        const bool is_arrival = wc->status == IBV_WC_SUCCESS && (wc->opcode & IBV_WC_RECV) != 0;
        has_received |= is_arrival;
        if (!is_arrival || vb_receives_were_lost) {
            follow_up(wc, caller);
        }
    }
    if (!vb_watch.sanitizes) {
        return;
    }
    if (has_received) {
        vb_note_hearing(vb_self.id, vb_now_ns());
    }
    if (VB_UNLIKELY(atomic_load_explicit(&cq->shared->overrun, memory_order_relaxed))) {
        vb_watch_lock();
        struct vb_tracked *tracked = vb_tracked_find(&cq->verbs);
        if (tracked != NULL) {
            vb_check_overrun(tracked, vb_site_of(caller));
        }
        vb_watch_unlock();
    }
}

static bool may_look(struct vb_cq *cq)
{
    return !(vb_watch.injects && vb_faults_have_unplugged(&cq->verbs)) && vb_schedule_poll(cq);
}

/* Empty polls come by the million, so the trace leaves them out. */
static int poll_cq(struct ibv_cq *cq, int most, struct ibv_wc *wc)
{
    struct vb_cq *own = vb_cq_of(cq);
    int count = -vb_admit(__func__, NULL);
    if (count == 0 && (!vb_object_is_ours(&own->object) || may_look(own))) {
        count = vb_plain.context.ops.poll_cq(cq, most, wc);
    }
    if (count >= 0) {
        review(own, wc, count, &VB_CALLER);
    }
    if (count != 0) {
        VB_TRACE(count < 0 ? vb_show("%d", count)
                           : vb_show("%d %s", count, vb_show_completions(wc, count).text),
                 "cq=%p, num_entries=%d", (void *)cq, most);
    }
    return count;
}

static int review_current(const char *verb, struct ibv_cq_ex *cq, int error,
                          const struct vb_caller *caller)
{
    struct vb_cq *own = vb_cq_of_extended(cq);
    if (error == 0 || error == ENOENT) {
        review(own, &own->current, error == 0, caller);
    }
    if (error == 0) {
        cq->status = own->current.status;
    }
    if (vb_watch.traces && error != ENOENT) {
        const struct vb_line result =
            error != 0 ? vb_show_code(error)
                       : vb_show("0 %s", vb_show_completions(&own->current, 1).text);
        vb_trace(verb, result.text, "cq=%p", (void *)cq);
    }
    return error;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct vb_cq *own = vb_cq_of_extended(cq);
    int error = vb_admit(__func__, NULL);
    if (error == 0) {
        error =
            !vb_object_is_ours(&own->object) || may_look(own) ? plain_start_poll(cq, attr) : ENOENT;
    }
    return review_current(__func__, cq, error, &VB_CALLER);
}

/* It releases nothing, as the queue is locked and a failing request would need it. */
static int next_poll(struct ibv_cq_ex *cq)
{
    const int error = vb_admit(__func__, NULL) ?: plain_next_poll(cq);
    return review_current(__func__, cq, error, &VB_CALLER);
}

void vb_wrap_extended_polling(struct ibv_cq_ex *cq)
{
    plain_start_poll = cq->start_poll;
    plain_next_poll = cq->next_poll;
    cq->start_poll = start_poll;
    cq->next_poll = next_poll;
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
    const int error =
        vb_admit(__func__, NULL) ?: vb_plain.context.ops.req_notify_cq(cq, solicited_only);
    VB_TRACE(vb_show_code(error), "cq=%p, solicited_only=%d", (void *)cq, solicited_only);
    return error;
}

VB_EXPORT int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq,
                               void **cq_context)
{
    if (VB_LIKELY(!vb_watch.is_on)) {
        return vb_plain_get_cq_event(channel, cq, cq_context);
    }
    vb_schedule_settle();
    const int result =
        vb_admit(__func__, NULL) ? -1 : vb_plain_get_cq_event(channel, cq, cq_context);
    VB_TRACE(result != 0 ? vb_show_number(result) : vb_show("0 {cq=%p}", (void *)*cq), "channel=%p",
             (void *)channel);
    return result;
}

VB_EXPORT void ibv_ack_cq_events(struct ibv_cq *cq, unsigned nevents)
{
    VB_TRACE(vb_show("%s", ""), "cq=%p, nevents=%u", (void *)cq, nevents);
    vb_plain_ack_cq_events(cq, nevents);
}

void vb_wrap_polling(struct verbs_context *context)
{
    context->context.ops.poll_cq = poll_cq;
    context->context.ops.req_notify_cq = req_notify_cq;
}
