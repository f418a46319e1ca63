#include "live/adapter/backlog.h"

#include "base/clock.h"
#include "live/adapter/diversion.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/pacer.h"
#include "live/adapter/packets.h"
#include "live/adapter/route.h"
#include "live/adapter/stalled.h"
#include "live/shared/counters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* With unlimited retries and a timer this short, no program can tell when a retry was made. */
static const uint64_t unnoticeable_wait_ns = 2 * VB_NS_PER_MS;
/* What is due this soon is done at once, since coming back for it would take longer. */
static const uint64_t imminent_ns = 250;

static void clear_retry(struct vb_qp *qp)
{
    qp->sends.retry = (struct vb_retry){0};
    qp->sends.retries_early = false;
}

static void clear_timers(struct vb_qp *qp)
{
    clear_retry(qp);
    qp->sends.by_packets = false;
    qp->sends.reports_drained = false;
    if (qp->sends.pacer != NULL) {
        vb_pacer_rebook(qp->sends.pacer, 0);
    }
}

void vb_backlog_flush(struct vb_qp *qp)
{
    for (; vb_has_backlog(qp); qp->sends.executed++) {
        vb_send_complete(qp, vb_backlog_request(qp, 0),
                         (struct vb_outcome){.status = IBV_WC_WR_FLUSH_ERR});
    }
    clear_timers(qp);
}

void vb_backlog_reset(struct vb_qp *qp)
{
    struct vb_send_queue *sends = &qp->sends;
    sends->executed = sends->posted;
    sends->next_psn = 0;
    atomic_store(&sends->retired, sends->posted);
    clear_timers(qp);
    vb_stalled_remove(qp);
}

/* Sets the timer for the oldest request. False: it is out of tries. */
static bool wait_after(struct vb_qp *qp, enum ibv_wc_status status)
{
    struct vb_send_queue *sends = &qp->sends;
    const struct vb_retry_limits limits = {qp->attr.timeout, qp->attr.retry_cnt,
                                           qp->attr.rnr_retry};
    const uint64_t now_ns = vb_now_ns();
    sends->retries_early = false;
    if (status == IBV_WC_RETRY_EXC_ERR) {
        vb_retry_on_silence(&sends->retry, limits, now_ns);
    } else {
        vb_count_event(vb_self.arena, qp->record->adapter, VB_COUNT_RNR_NAK_RETRY_ERR, 1);
        const uint8_t timer = qp->route.target.record->min_rnr_timer;
        if (!vb_retry_on_rnr_nak(&sends->retry, limits, timer, now_ns)) {
            return false;
        }
        sends->retries_early = limits.rnr_retry == VB_RNR_RETRY_FOR_EVER &&
                               vb_rnr_wait_ns(timer) <= unnoticeable_wait_ns;
    }
    vb_retry_hasten(&sends->retry, vb_self.fabric->settings.timer_divisor, now_ns);
    return true;
}

/* False: the request must wait, and its timer is set. */
static bool try_again(struct vb_qp *qp, const struct ibv_send_wr *request,
                      struct vb_outcome *outcome)
{
    if (qp->sends.retry.timeouts != 0) {
        vb_count_event(vb_self.arena, qp->record->adapter, VB_COUNT_LOCAL_ACK_TIMEOUT_ERR, 1);
    }
    if (qp->sends.retry.out_of_tries && vb_qp_migrate(qp)) {
        clear_retry(qp);
    }
    if (qp->sends.retry.out_of_tries) {
        *outcome = (struct vb_outcome){.status = IBV_WC_RETRY_EXC_ERR};
    } else {
        *outcome = vb_send_execute(qp, request);
        if (vb_outcome_must_wait(*outcome) && wait_after(qp, outcome->status)) {
            return false;
        }
    }
    clear_retry(qp);
    return true;
}

static void complete_carried(struct vb_qp *qp, uint64_t due_by_ns)
{
    struct vb_pacer *pacer = qp->sends.pacer;
    while (pacer->carried != 0 && vb_timing_of(qp, 0)->completion_ns <= due_by_ns) {
        pacer->carried--;
        pacer->booked--;
        vb_send_finish(qp, vb_backlog_request(qp, 0),
                       (struct vb_outcome){IBV_WC_SUCCESS, vb_timing_of(qp, 0)->length});
    }
}

void vb_backlog_drain(struct vb_qp *qp)
{
    if (qp->sends.pacer != NULL && !qp->sends.by_packets) {
        complete_carried(qp, VB_NEVER);
    }
}

void vb_backlog_report_drained(struct vb_qp *qp)
{
    if (qp->sends.by_packets) {
        qp->sends.reports_drained = true;
        vb_packets_advance(qp);
    } else {
        vb_qp_report(qp, IBV_EVENT_SQ_DRAINED);
    }
}

VB_COLD bool vb_backlog_divert(struct vb_qp *qp)
{
    if (qp->type == VB_QPT_DCI || !vb_packets_take_over(qp)) {
        return false;
    }
    vb_backlog_drain(qp);
    clear_timers(qp);
    qp->sends.by_packets = true;
    return true;
}

/* It stops at what was due when it began, so that a poll returns even if the links outrun memory.
 */
static void advance_paced(struct vb_qp *qp, struct vb_pacer *pacer)
{
    const uint64_t now_ns = vb_now_ns() + imminent_ns;
    pacer->due_ns = vb_pacer_book(qp, now_ns);
    complete_carried(qp, now_ns);
    while (pacer->carried != pacer->booked &&
           vb_timing_of(qp, pacer->carried)->arrival_ns <= now_ns) {
        const struct ibv_send_wr *request = vb_backlog_request(qp, pacer->carried);
        struct vb_outcome outcome;
        const bool ended = try_again(qp, request, &outcome);
        if (!ended || outcome.status != IBV_WC_SUCCESS) {
            vb_backlog_drain(qp);
            if (ended) {
                vb_send_finish(qp, request, outcome);
            }
            return;
        }
        pacer->carried++;
        complete_carried(qp, now_ns);
    }
    if (pacer->carried != 0) {
        pacer->due_ns = vb_min(pacer->due_ns, vb_timing_of(qp, 0)->completion_ns);
    }
    if (pacer->carried != pacer->booked) {
        pacer->due_ns = vb_min(pacer->due_ns, vb_timing_of(qp, pacer->carried)->arrival_ns);
    }
}

void vb_backlog_advance(struct vb_qp *qp)
{
    while (vb_has_backlog(qp) && vb_qp_state(qp) == IBV_QPS_RTS) {
        if (qp->sends.by_packets ||
            (vb_packets_are_due(qp, vb_backlog_request(qp, 0)) && vb_backlog_divert(qp))) {
            vb_packets_advance(qp);
            return;
        }
        if (qp->sends.pacer != NULL) {
            advance_paced(qp, qp->sends.pacer);
            return;
        }
        const struct ibv_send_wr *request = vb_backlog_request(qp, 0);
        struct vb_outcome outcome;
        if (!try_again(qp, request, &outcome)) {
            return;
        }
        vb_send_finish(qp, request, outcome);
    }
}

uint64_t vb_backlog_due_ns(const struct vb_qp *qp)
{
    const struct vb_send_queue *sends = &qp->sends;
    return sends->retry.due_ns == 0 && sends->pacer != NULL ? sends->pacer->due_ns
                                                            : sends->retry.due_ns;
}

void vb_backlog_resume(struct vb_qp *qp)
{
    if (qp->sends.retry.due_ns == 0) {
        vb_backlog_advance(qp);
    }
    vb_stalled_watch(qp);
}

static struct ibv_ah *keep_handle(const struct vb_qp *qp, struct ibv_send_wr *copy,
                                  struct ibv_ah *handle)
{
    struct vb_ah *kept = (struct vb_ah *)((char *)copy + qp->sends.request_bytes) - 1;
    memcpy(kept, vb_ah_of(handle), sizeof *kept);
    return &kept->verbs;
}

void vb_request_copy(const struct vb_qp *qp, struct ibv_send_wr *copy,
                     const struct ibv_send_wr *request)
{
    struct ibv_sge *list = (struct ibv_sge *)(copy + 1);
    *copy = *request;
    copy->sg_list = list;
    if (qp->type == IBV_QPT_UD) {
        copy->wr.ud.ah = keep_handle(qp, copy, request->wr.ud.ah);
    } else if (vb_request_is_dynamic(qp, request)) {
        struct vb_dc_address address = vb_request_dc_address(request);
        address.ah = keep_handle(qp, copy, address.ah);
        vb_request_set_dc_address(copy, address);
    }
    copy->num_sge = vb_request_is_local(request->opcode) ? 0 : request->num_sge;
    if (!vb_request_has_inline_data(request)) {
        for (int i = 0; i < copy->num_sge; i++) {
            list[i] = request->sg_list[i];
        }
        return;
    }
    *list = (struct ibv_sge){.addr = (uint64_t)(list + 1)};
    for (int i = 0; i < request->num_sge; i++) {
        const struct ibv_sge *sge = &request->sg_list[i];
        if (sge->length != 0) {
            memcpy((char *)(list + 1) + list->length, (const void *)sge->addr, sge->length);
            list->length += sge->length;
        }
    }
    copy->num_sge = 1;
}

static bool store(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    struct vb_request_store *backlog = &qp->sends.backlog;
    if (backlog->requests == NULL) {
        backlog->capacity = qp->attr.cap.max_send_wr;
        backlog->requests = malloc(backlog->capacity * qp->sends.request_bytes);
        if (backlog->requests == NULL) {
            return false;
        }
    }
    const uint32_t index = qp->sends.posted++ - qp->sends.executed;
    if (qp->sends.pacer != NULL) {
        vb_timing_of(qp, index)->posted_ns = vb_now_ns();
    }
    vb_request_copy(qp, vb_backlog_request(qp, index), request);
    return true;
}

__attribute__((noinline)) int vb_backlog_add(struct vb_qp *qp, const struct ibv_send_wr *request,
                                             enum ibv_wc_status tried)
{
    if (!store(qp, request)) {
        return ENOMEM;
    }
    const enum ibv_qp_state state = vb_qp_state(qp);
    if (state == IBV_QPS_ERR || state == IBV_QPS_SQE) {
        vb_backlog_flush(qp);
    } else if (tried != IBV_WC_SUCCESS) {
        if (!wait_after(qp, tried)) {
            vb_send_finish(qp, request, (struct vb_outcome){.status = tried});
        }
        vb_stalled_watch(qp);
    } else if (qp->sends.pacer != NULL || qp->sends.by_packets) {
        vb_backlog_resume(qp);
    }
    return 0;
}
