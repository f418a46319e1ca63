#include "live/packet/receiver.h"

#include "live/adapter/route.h"
#include "live/fabric/address.h"
#include "live/packet/outlet.h"
#include "transport/qp_state.h"

#include <stdlib.h>

enum {
    ANSWER_HOP_LIMIT = 64,
};

/* An answer is owed even if the program has since ended the connection, but no more of its data. */
static bool may_read(const struct vb_receiver *receiver)
{
    const struct vb_qp_record *record = receiver->target.record;
    const enum ibv_qp_state state = atomic_load(&record->state);
    return atomic_load(&record->established) &&
           (vb_qp_state_receives(state) ||
            (state == IBV_QPS_ERR && receiver->responder.failure != IBV_WC_SUCCESS));
}

static void report_failure(const struct vb_receiver *receiver)
{
    if (VB_UNLIKELY(receiver->responder.failure != IBV_WC_SUCCESS)) {
        vb_target_refuse(&receiver->target, receiver->responder.failure);
    }
}

/* False when the engine has nothing more. */
static bool send_answer(struct vb_receiver *receiver, struct vb_outlet *outlet)
{
    struct vb_packet packet;
    struct vb_read_source source;
    if (!vb_responder_next(&receiver->responder, &packet, &source)) {
        return false;
    }
    uint8_t *payload = vb_outlet_begin(outlet, &packet);
    if (packet.payload_bytes != 0 && !may_read(receiver)) {
        receiver->replies.head = receiver->replies.tail;
    } else if (packet.payload_bytes == 0 ||
               vb_receiver_read(receiver, &source, payload, packet.payload_bytes)) {
        vb_outlet_send(outlet, &packet);
    } else {
        vb_responder_on_read_fault(&receiver->responder);
        report_failure(receiver);
    }
    return true;
}

static void run(struct vb_task *task)
{
    struct vb_receiver *receiver = VB_CONTAINER(task, struct vb_receiver, task);
    struct vb_outlet outlet;
    vb_task_wake_at(task, VB_NEVER);
    vb_station_count_for(receiver->origin.adapter);
    vb_outlet_open(&outlet, &receiver->heading, &receiver->origin, receiver->responder.qp_number);
    for (uint32_t sent = 0;; sent++) {
        if (sent == VB_BURST_FRAMES) {
            vb_task_make_ready(task);
            break;
        }
        if (!vb_outlet_has_room(&outlet)) {
            vb_task_await(task, outlet.lane, outlet.lane->head_seen);
            break;
        }
        if (!send_answer(receiver, &outlet)) {
            break;
        }
    }
    vb_outlet_close(&outlet);
}

/* Answers take the queue pair's own path, and are in the form of the requests. */
static void address_answers(struct vb_receiver *receiver, const struct vb_frame_address *request)
{
    const struct vb_qp_record *record = receiver->target.record;
    receiver->heading = *vb_record_heading(record);
    receiver->origin = (struct vb_origin){.adapter = record->adapter,
                                          .pkey = vb_record_pkey(record),
                                          .path_bits = (uint8_t)request->dlid,
                                          .qpn = receiver->target.number,
                                          .flow = receiver->target.number * record->peer_qpn,
                                          .route = request->route};
    struct vb_route_header *route = &receiver->origin.route;
    route->hop_limit = ANSWER_HOP_LIMIT;
    if (route->kind != VB_ROUTE_GRH && route->traffic_class % 4 == VB_ECN_MARKED) {
        route->traffic_class -= VB_ECN_MARKED - VB_ECN_CAPABLE;
    }
    route->source = request->is_global ? request->route.destination
                                       : vb_port_gid(vb_self.fabric, receiver->heading.port);
    if (request->is_ethernet) {
        receiver->heading.dgid = request->route.source;
    }
}

static void start_engine(struct vb_receiver *receiver)
{
    const struct vb_qp_record *record = receiver->target.record;
    vb_receiver_drop_held(receiver);
    receiver->settings.selective =
        vb_service_is_reliable(receiver->settings.service) &&
        vb_course_is_selective(vb_course_of(&receiver->heading), record->adapter);
    receiver->settings.relaxed_order = vb_record_places_out_of_order(record);
    const struct vb_responder_setup setup = {.settings = &receiver->settings,
                                             .user = receiver,
                                             .replies = &receiver->replies,
                                             .early = receiver->early,
                                             .qp_number = record->peer_qpn,
                                             .first_psn = atomic_load(&record->expected_psn)};
    vb_responder_init(&receiver->responder, &setup);
}

/* False when the queue pair cannot receive. */
VB_COLD static bool follow_record(struct vb_receiver *receiver, struct vb_envelope envelope,
                                  const struct vb_frame *frame)
{
    const struct vb_qp_record *record = vb_qp_record(vb_self.arena, envelope.qpn);
    const uint8_t type = record->type;
    struct vb_target target = {0};
    if (type == VB_TYPE_SRQ || type == IBV_QPT_XRC_SEND ||
        !vb_target_find(&target, envelope.qpn, envelope.adapter, type)) {
        return false;
    }
    const bool is_new =
        receiver->target.number != envelope.qpn || receiver->responder.failure != IBV_WC_SUCCESS ||
        (type != IBV_QPT_UD &&
         (!atomic_load(&record->established) || receiver->responder.qp_number != record->peer_qpn));
    struct vb_transport_settings *settings = &receiver->settings;
    receiver->target = target;
    receiver->is_outdated = false;
    settings->service = vb_service_of(type);
    settings->limits = (struct vb_responder_limits){
        record->access, type == IBV_QPT_UD ? IBV_MTU_4096 : record->path_mtu,
        record->max_dest_rd_atomic};
    settings->min_rnr_timer = record->min_rnr_timer;
    settings->qkey = record->qkey;
    if (type != IBV_QPT_UD) {
        address_answers(receiver, &frame->address);
    }
    if (is_new) {
        start_engine(receiver);
    }
    return true;
}

static struct vb_receiver *receiver_for(uint32_t qpn)
{
    struct vb_receiver **place = &vb_engines_of(qpn)->receiver;
    if (VB_UNLIKELY(*place == NULL) && (*place = calloc(1, sizeof **place)) != NULL) {
        vb_task_init(&(*place)->task, run);
        (*place)->settings = vb_station.defaults;
        (*place)->settings.calls = &vb_receiver_calls;
    }
    return *place;
}

static void take_connected(struct vb_receiver *receiver, const struct vb_frame *frame)
{
    struct vb_qp_record *record = receiver->target.record;
    struct vb_responder *responder = &receiver->responder;
    /* The direct path has carried requests since the last packet. */
    if (VB_UNLIKELY(atomic_load_explicit(&record->expected_psn, memory_order_relaxed) !=
                    (responder->expected_psn & VB_PSN_MASK))) {
        start_engine(receiver);
    }
    const uint32_t before = responder->expected_psn;
    vb_record_establish(record);
    vb_responder_on_packet(responder, &frame->packet, frame->payload, vb_station_now_ps());
    /* The queue pair may have been reset and connected again meanwhile. */
    uint32_t known = before & VB_PSN_MASK;
    if (responder->expected_psn != before) {
        atomic_compare_exchange_strong(&record->expected_psn, &known,
                                       responder->expected_psn & VB_PSN_MASK);
    }
    report_failure(receiver);
    if (vb_service_is_reliable(receiver->settings.service) && vb_responder_has_answers(responder)) {
        vb_task_make_urgent(&receiver->task);
    }
}

void vb_receiver_on_frame(struct vb_envelope envelope, const struct vb_frame *frame)
{
    struct vb_receiver *receiver = receiver_for(envelope.qpn);
    if (receiver == NULL ||
        (VB_UNLIKELY(receiver->target.number != envelope.qpn || receiver->is_outdated ||
                     !vb_target_is_current(&receiver->target)) &&
         !follow_record(receiver, envelope, frame))) {
        return;
    }
    receiver->frame = frame;
    if (receiver->settings.service == VB_SERVICE_UD) {
        vb_responder_on_packet(&receiver->responder, &frame->packet, frame->payload,
                               vb_station_now_ps());
    } else {
        take_connected(receiver, frame);
    }
}

void vb_receiver_destroy(struct vb_receiver *receiver)
{
    if (!vb_list_is_empty(&receiver->task.queued)) {
        run(&receiver->task);
    }
    vb_task_cancel(&receiver->task);
    vb_receiver_drop_held(receiver);
    free(receiver);
}
