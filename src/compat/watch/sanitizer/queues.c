#include "compat/watch/sanitizer/queues.h"

#include "compat/watch/sanitizer/report.h"
#include "transport/qp_state.h"

#include <inttypes.h>

VB_COLD static void report_crowded(struct vb_tracked *cq, vb_site site)
{
    /* The count is behind where polls have gone round the layer. */
    VB_EACH_TRACKED (qp, VB_KIND_QP) {
        if (qp->flights != NULL) {
            vb_flights_retire(qp->flights, NULL);
        }
    }
    const int entries = ((const struct ibv_cq *)cq->verbs)->cqe;
    const struct vb_report report = {
        .kind = VB_MISUSE_QUEUE_OVERRUN,
        .steps = {vb_own_step("created", cq->made), vb_own_step("one too many posted", site)}};
    cq->has_overrun = cq->signalled > (uint32_t)entries + 1;
    if (cq->has_overrun) {
        vb_report(&report,
                  "%u signalled requests are outstanding on a completion queue of %d entries, "
                  "which overruns if they complete before it is polled",
                  cq->signalled, entries);
    }
}

void vb_check_completion_room(const struct vb_flights *flights, const struct vb_flight *flight)
{
    struct vb_tracked *cq = flights->cq;
    /* As on a ConnectX, it holds one more than it says. */
    if (flight->is_signalled && cq != NULL && !cq->has_overrun &&
        cq->signalled > (uint32_t)flights->qp->send_cq->verbs.cqe + 1 &&
        !flights->qp->send_cq->ignores_overrun) {
        report_crowded(cq, flight->site);
    }
}

void vb_check_overrun(struct vb_tracked *cq, vb_site site)
{
    const struct vb_cq *own = vb_cq_of(cq->verbs);
    if (!cq->has_overrun && !own->ignores_overrun && atomic_load(&own->shared->overrun)) {
        const struct vb_report report = {
            .kind = VB_MISUSE_QUEUE_OVERRUN,
            .steps = {vb_own_step("created", cq->made),
                      vb_own_step(site != 0 ? "found overrun" : NULL, site)}};
        cq->has_overrun = true;
        vb_report(&report, "a completion queue of %d entries has overrun", own->verbs.cqe);
    }
}

void vb_check_send_room(struct vb_flights *flights, uint32_t count, vb_site site)
{
    const struct vb_qp *qp = flights->qp;
    const uint32_t depth = qp->attr.cap.max_send_wr;
    vb_flights_retire(flights, NULL);
    const uint32_t outstanding = flights->posted - flights->retired;
    if (outstanding + count <= depth || vb_qp_state(qp) != IBV_QPS_RTS) {
        return;
    }
    const bool is_stuck = flights->signalled == 0 && outstanding != 0;
    const struct vb_report report = {
        .kind = is_stuck ? VB_MISUSE_NEVER_SIGNALLED : VB_MISUSE_QUEUE_OVERRUN,
        .steps = {vb_own_step(outstanding != 0 ? "the oldest posted" : NULL,
                              outstanding != 0 ? vb_flight_at(flights, flights->retired)->site : 0),
                  vb_own_step("one too many posted", site)}};
    vb_report(&report,
              "the send queue of QP %#x has room for %u requests, and %u are outstanding%s",
              qp->number, depth, outstanding,
              is_stuck ? "; none is signalled, so no completion will ever free them" : "");
}

void vb_report_full_receive_queue(const struct vb_tracked *owner, vb_site site)
{
    const struct vb_receive_queue *queue = vb_tracked_receives(owner);
    const struct vb_report report = {
        .kind = VB_MISUSE_QUEUE_OVERRUN,
        .steps = {vb_own_step("created", owner->made), vb_own_step("one too many posted", site)}};
    vb_report(&report, "the receive queue of %s %#x is full, with %u requests",
              owner->kind == VB_KIND_SRQ ? "SRQ" : "QP", queue->number, queue->depth);
}

/* Falling behind is flow control where the sender retries for ever, and datagrams may be lost
 * anyway. A receiver that has never posted at all has simply not been waited for. */
VB_COLD static void report_dry(const struct vb_qp *qp, vb_site site, uint32_t responder,
                               bool has_ever_posted)
{
    const bool is_reliable = vb_qp_type_is_reliable(qp->type);
    const bool can_fail = is_reliable && qp->attr.rnr_retry != VB_RNR_RETRY_FOR_EVER;
    const struct vb_report report = {.kind = VB_MISUSE_NO_RECEIVE,
                                     .is_note = has_ever_posted && !can_fail,
                                     .steps = {vb_own_step("posted", site)}};
    vb_report(&report, "QP %#x sends to QP %#x, which has %s; %s", qp->number, responder,
              has_ever_posted ? "no receive left for it" : "never had a receive posted",
              can_fail      ? "it fails if none comes within rnr_retry tries"
              : is_reliable ? "the queue stalls until one comes"
                            : "the message is lost if it arrives first");
}

void vb_check_receive_is_posted(const struct vb_flights *flights, const struct vb_flight *flight,
                                const struct vb_target *responder)
{
    /* Through direct verbs a receive is posted by a store, which its process sees only later. */
    if (responder->record->receive_ring == 0 || vb_self.fabric->settings.direct_verbs) {
        return;
    }
    struct vb_slice *slice = responder->visit.peer->slice;
    const struct vb_receive_ring *ring = vb_slice_at(slice, responder->record->receive_ring);
    const uint32_t head = atomic_load(&ring->head);
    if (VB_LIKELY(vb_receive_is_posted(slice, ring, head + flights->held_messages))) {
        return;
    }
    const bool has_ever_posted = head != 0 || vb_receive_is_posted(slice, ring, 0);
    if (atomic_load(&ring->head) == head && vb_target_is_current(responder) &&
        vb_process_is_alive(vb_self.arena, responder->visit.process)) {
        report_dry(flights->qp, flight->site, responder->number, has_ever_posted);
    }
}

void vb_report_no_receive(const struct vb_flights *flights, uint64_t wr_id)
{
    for (uint32_t at = flights->retired; at != flights->released; at++) {
        const struct vb_flight *flight = vb_flight_at(flights, at);
        const struct ibv_send_wr *request = vb_flight_request(flights, at);
        if (request->wr_id == wr_id && vb_request_takes_receive(request) &&
            flight->forced_status == IBV_WC_SUCCESS) {
            const struct vb_report report = {.kind = VB_MISUSE_NO_RECEIVE,
                                             .steps = {vb_own_step("posted", flight->site)}};
            vb_report(&report, "a send (wr_id %#" PRIx64 ", QP %#x) found no receive, and failed",
                      wr_id, flights->qp->number);
            return;
        }
    }
}
