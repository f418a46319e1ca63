#include "live/packet/sender.h"

#include "base/clock.h"
#include "congestion/algorithms.h"
#include "live/adapter/backlog.h"
#include "live/adapter/pacer.h"
#include "live/adapter/packets.h"
#include "live/adapter/route.h"
#include "live/packet/course.h"
#include "live/packet/duty.h"

#include <stdlib.h>

#define PS_PER_US UINT64_C(1000000)
/* What congestion control is told of a round trip between two processes with nothing queued. */
#define BASE_RTT_PS (20 * PS_PER_US)
/* How long to wait for a peer that is behind, and then for the answer that it has just sent. */
#define BEHIND_PS (500 * PS_PER_US)
#define CAUGHT_UP_PS (50 * PS_PER_US)
#define REMOTE_ADAPTIVE_PS (10000 * PS_PER_US)
#define REMOTE_REORDER_PS (100 * PS_PER_US)
#define REMOTE_WINDOW_BYTES (1 << 20)

static void follow_attributes(struct vb_sender *sender)
{
    struct vb_qp *qp = sender->qp;
    vb_qp_follow_migration(qp);
    const struct ibv_qp_attr *attr = &qp->attr;
    sender->settings.retry =
        (struct vb_retry_limits){attr->timeout, attr->retry_cnt, attr->rnr_retry};
    sender->settings.max_rd_atomic = attr->max_rd_atomic;
    if (VB_UNLIKELY((atomic_load(&qp->record->migration) & VB_PATH_ASKS_PEER) != 0)) {
        vb_qp_find_route(qp, 0); /* This brings the peer along. */
    }
}

/* Another machine's socket has no flow control, so one flow must fit into its buffer, taken to be
 * like ours, with the kernel's overhead and below where marking starts. Nor can we see whether a
 * silent peer there is only waiting for a core. */
static void allow_for_distance(struct vb_sender *sender)
{
    const uint64_t window_bytes =
        vb_min(vb_self.fabric->tunnel_buffer_bytes / 5, REMOTE_WINDOW_BYTES);
    sender->settings.adaptive_ps = REMOTE_ADAPTIVE_PS;
    sender->settings.reorder_ps = REMOTE_REORDER_PS;
    if (sender->congestion != NULL) {
        sender->congestion->window_bytes = vb_min(sender->congestion->window_bytes, window_bytes);
    }
}

static void begin(struct vb_sender *sender)
{
    const struct vb_qp *qp = sender->qp;
    struct vb_transport_settings *settings = &sender->settings;
    struct vb_requester_setup setup = {.settings = settings,
                                       .works = sender->works,
                                       .work_capacity = sender->capacity,
                                       .sent = sender->sent,
                                       .cc = sender->congestion,
                                       .qp_number = qp->type == IBV_QPT_UD ? qp->number
                                                                           : qp->attr.dest_qp_num,
                                       .first_psn = qp->sends.next_psn};
    *settings = vb_station.defaults;
    settings->service = vb_service_of(qp->type);
    settings->limits.path_mtu = qp->type == IBV_QPT_UD ? IBV_MTU_4096 : qp->attr.path_mtu;
    if (vb_service_is_reliable(settings->service)) {
        const struct vb_course *course = vb_course_of(vb_record_heading(qp->record));
        settings->selective = vb_course_is_selective(course, qp->record->adapter);
        settings->relaxed_order = vb_record_places_out_of_order(qp->record);
        settings->overhead_bytes = (uint16_t)vb_packet_overhead(
            vb_fabric_is_ethernet(vb_self.fabric), course->heading.is_global);
        const struct vb_adapter *adapter = vb_context_adapter(qp->object.context);
        const struct vb_cc_path path = {
            .line_rate_bps =
                vb_link_data_bps(vb_fabric_port(vb_self.fabric, adapter->cable_port)->most),
            .base_rtt_ps = BASE_RTT_PS,
            .mtu_bytes = vb_mtu_bytes(qp->attr.path_mtu),
            .switches = (uint32_t)vb_max(course->route.hop_count, 1) - 1};
        if (sender->congestion != NULL) {
            vb_cc_start(settings->cc, sender->congestion, path, vb_station_now_ps());
        }
        if (vb_adapter_is_remote(vb_self.fabric, course->addressee)) {
            allow_for_distance(sender);
        }
    }
    vb_requester_init(&sender->requester, &setup);
    sender->receipts_taken = sender->receipts_given;
    sender->last_burst.process = 0;
    sender->lost_buffer = false;
    sender->has_begun = true;
    vb_engines_of(qp->number)->sender = sender;
}

/* The lane that has yet to get as far as a receipt, or NULL. */
static struct vb_lane *lane_behind(const struct vb_receipt *receipt)
{
    struct vb_lane *lane = vb_lane_to(receipt->process);
    return lane != NULL && !vb_lane_has_served(lane, receipt->mark) &&
                   !vb_lane_is_stuck(lane, vb_station.now_ns)
               ? lane
               : NULL;
}

/* Gives the oldest that is still open, or NULL. */
static const struct vb_receipt *take_receipts(struct vb_sender *sender)
{
    for (; sender->receipts_taken != sender->receipts_given; sender->receipts_taken++) {
        const struct vb_receipt *receipt = &sender->receipts[sender->receipts_taken % VB_RECEIPTS];
        if (lane_behind(receipt) != NULL) {
            return receipt;
        }
    }
    return NULL;
}

/* On a paced link, when the oldest request's answer would be back; otherwise 0. */
static uint64_t completion_ns(const struct vb_qp *qp)
{
    const struct vb_pacer *pacer = qp->sends.pacer;
    return pacer != NULL && pacer->carried != 0 ? vb_timing_of(qp, 0)->completion_ns : 0;
}

/* True when any request ended. */
static bool reap(struct vb_sender *sender, const struct vb_receipt *open)
{
    struct vb_qp *qp = sender->qp;
    struct vb_requester *requester = &sender->requester;
    const uint32_t before = requester->reaped;
    const uint32_t unanswered_psn = requester->oldest_psn & VB_PSN_MASK;
    uint32_t position = 0;
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    while (qp->sends.by_packets && (open == NULL || requester->reaped != open->position) &&
           completion_ns(qp) <= vb_station.now_ns &&
           vb_requester_reap(requester, &position, &status)) {
        const struct ibv_send_wr *request = vb_backlog_request(qp, 0);
        struct vb_outcome outcome = {status, vb_requester_work(requester, position)->length};
        if (status == IBV_WC_SUCCESS && vb_request_is_local(request->opcode)) {
            outcome = vb_send_execute(qp, request);
        } else if (status == IBV_WC_RETRY_EXC_ERR) {
            qp->sends.next_psn = unanswered_psn; /* Where the direct path would have stopped. */
        }
        if (qp->sends.pacer != NULL && qp->sends.pacer->carried != 0) {
            qp->sends.pacer->carried--;
            qp->sends.pacer->booked--;
        }
        vb_send_finish(qp, request, outcome);
    }
    return requester->reaped != before;
}

/* An adapter answers whether or not its program has a core, so a wait for one is no timeout. */
static void excuse_slow_peer(struct vb_sender *sender)
{
    struct vb_requester *requester = &sender->requester;
    const uint64_t now_ps = vb_station_now_ps();
    if (sender->last_burst.process == 0 ||
        now_ps < vb_min(requester->timeout_ps, requester->recovery.probe_ps)) {
        return;
    }
    const bool is_behind = lane_behind(&sender->last_burst) != NULL;
    vb_requester_excuse_silence(requester, now_ps + (is_behind ? BEHIND_PS : CAUGHT_UP_PS));
    sender->last_burst.process = is_behind ? sender->last_burst.process : 0;
}

static void await_receipt(struct vb_sender *sender, const struct vb_receipt *receipt)
{
    struct vb_lane *lane = vb_lane_to(receipt->process);
    if (lane != NULL) {
        vb_task_await(&sender->task, lane, receipt->mark - 1);
    } else {
        vb_task_make_ready(&sender->task);
    }
}

static void work(struct vb_sender *sender)
{
    struct vb_qp *qp = sender->qp;
    reap(sender, take_receipts(sender));
    const uint64_t feed_ns = qp->sends.by_packets ? vb_sender_feed(sender) : VB_NEVER;
    if (!qp->sends.by_packets) {
        vb_backlog_resume(qp);
        return;
    }
    excuse_slow_peer(sender);
    struct vb_lane *full = NULL;
    enum vb_burst_end end =
        vb_sender_in_flight(sender) != 0 ? vb_sender_transmit(sender, &full) : VB_BURST_DONE;
    if (VB_UNLIKELY(sender->requester.error == IBV_WC_RETRY_EXC_ERR) && vb_qp_migrate(qp)) {
        vb_requester_start_over(&sender->requester);
        end = VB_BURST_MORE;
    }
    const struct vb_receipt *open = take_receipts(sender);
    if ((reap(sender, open) && vb_has_backlog(qp)) || end == VB_BURST_MORE) {
        vb_task_make_ready(&sender->task);
    } else if (open != NULL) {
        await_receipt(sender, open);
    } else if (end == VB_BURST_BLOCKED) {
        vb_task_await(&sender->task, full, full->head_seen);
    } else if (vb_sender_in_flight(sender) != 0) {
        vb_task_wake_at(&sender->task,
                        vb_station_time_ns(vb_requester_wake_ps(&sender->requester)));
    }
    const uint64_t reap_ns = completion_ns(qp) > vb_station.now_ns ? completion_ns(qp) : VB_NEVER;
    vb_task_wake_at(&sender->task, vb_min(sender->task.wake_ns, vb_min(feed_ns, reap_ns)));
}

static bool is_active(const struct vb_sender *sender)
{
    const enum ibv_qp_state state = vb_qp_state(sender->qp);
    return sender->qp->sends.by_packets && (state == IBV_QPS_RTS || state == IBV_QPS_SQD);
}

/* Needs both locks. */
static void take_turn(struct vb_sender *sender)
{
    struct vb_qp *qp = sender->qp;
    vb_task_wake_at(&sender->task, VB_NEVER);
    if (!is_active(sender)) {
        return;
    }
    vb_station_count_for(qp->record->adapter);
    if (!sender->has_begun) {
        begin(sender);
    }
    follow_attributes(sender);
    work(sender);
    if (VB_UNLIKELY(qp->sends.reports_drained) && vb_sender_in_flight(sender) == 0) {
        qp->sends.reports_drained = false;
        vb_qp_report(qp, IBV_EVENT_SQ_DRAINED);
    }
}

static void run(struct vb_task *task)
{
    struct vb_sender *sender = VB_CONTAINER(task, struct vb_sender, task);
    vb_spin_lock(&sender->qp->sends.lock);
    take_turn(sender);
    vb_spin_unlock(&sender->qp->sends.lock);
}

void vb_packets_advance(struct vb_qp *qp)
{
    vb_duty_on_post();
    if (vb_station_try_lock()) {
        take_turn(qp->sends.sender);
        vb_duty_leave_station();
    } else {
        vb_task_hand_in(&qp->sends.sender->task);
    }
}

/* On hardware a send completes before the peer's reply to it can arrive, and a program whose queues
 * share a channel counts on that. So this cannot wait for the sender's turn. */
static void complete_finished(struct vb_sender *sender)
{
    if (is_active(sender) && sender->has_begun) {
        reap(sender, take_receipts(sender));
    }
}

void vb_sender_on_frame(uint32_t qpn, const struct vb_frame *frame)
{
    struct vb_sender *sender = vb_engines_of(qpn)->sender;
    if (sender == NULL) {
        return;
    }
    struct vb_packet packet = frame->packet;
    struct vb_span span;
    vb_spin_lock(&sender->qp->sends.lock);
    if (is_active(sender) && sender->has_begun &&
        vb_requester_on_packet(&sender->requester, &packet, vb_station_now_ps(), &span)) {
        const bool is_atomic = (packet.opcode & VB_OPERATION_MASK) == VB_OP_ATOMIC_ACK;
        vb_visit_begin(vb_station.visitor, vb_self.id);
        vb_sender_copy(sender, span, is_atomic ? (void *)&packet.original : (void *)frame->payload,
                       is_atomic ? VB_ATOMIC_BYTES : packet.payload_bytes, true);
        vb_visit_end(vb_station.visitor);
    }
    complete_finished(sender);
    vb_spin_unlock(&sender->qp->sends.lock);
    vb_task_make_ready(&sender->task);
}

void vb_sender_before_reply(uint32_t qpn)
{
    struct vb_sender *sender = vb_engines_of(qpn)->sender;
    if (sender != NULL && sender->receipts_taken != sender->receipts_given) {
        vb_spin_lock(&sender->qp->sends.lock);
        sender->receipts_taken = sender->receipts_given; /* A reply may outrun its receipt. */
        complete_finished(sender);
        vb_spin_unlock(&sender->qp->sends.lock);
        vb_task_make_ready(&sender->task);
    }
}

/* One block holds the sender and its arrays. */
static struct vb_sender *make_sender(struct vb_qp *qp)
{
    const struct vb_cc_algorithm *cc = vb_station.defaults.cc;
    const uint32_t capacity = (uint32_t)vb_min(qp->attr.cap.max_send_wr, VB_WINDOW_PACKETS);
    const bool is_reliable = vb_service_is_reliable(vb_service_of(qp->type));
    const size_t sent_bytes = VB_WINDOW_PACKETS * sizeof(struct vb_sent);
    const size_t array_bytes = is_reliable ? sent_bytes + (cc != NULL ? vb_cc_flow_bytes(cc) : 0)
                                           : VB_RECEIPTS * sizeof(struct vb_receipt);
    struct vb_sender *sender =
        malloc(sizeof *sender + capacity * sizeof(struct vb_work) + array_bytes);
    if (sender == NULL) {
        return NULL;
    }
    char *arrays = (char *)(sender->works + capacity);
    *sender = (struct vb_sender){
        .qp = qp,
        .capacity = capacity,
        .sent = is_reliable ? (void *)arrays : NULL,
        .congestion = is_reliable && cc != NULL ? (void *)(arrays + sent_bytes) : NULL,
        .receipts = is_reliable ? NULL : (void *)arrays};
    vb_task_init(&sender->task, run);
    return sender;
}

bool vb_packets_take_over(struct vb_qp *qp)
{
    if (!vb_station_start() ||
        (qp->sends.sender == NULL && (qp->sends.sender = make_sender(qp)) == NULL)) {
        return false;
    }
    qp->sends.sender->has_begun = false;
    return true;
}

void vb_sender_destroy(struct vb_sender *sender)
{
    vb_engines_of(sender->qp->number)->sender = NULL;
    vb_task_cancel(&sender->task);
    free(sender);
}
