/* A sender's packets, on their way from its requests' buffers to the outlet. */
#include "live/packet/sender.h"

#include "live/adapter/backlog.h"
#include "live/adapter/route.h"
#include "live/adapter/transfer.h"
#include "live/packet/outlet.h"

static const struct ibv_send_wr *request_at(const struct vb_sender *sender, uint32_t position)
{
    return vb_backlog_request(sender->qp, position - sender->requester.reaped);
}

/* The keys are checked for every packet, since a region may go while its request waits. */
bool vb_sender_copy(struct vb_sender *sender, struct vb_span span, void *bytes, uint32_t length,
                    bool to_buffers)
{
    const struct ibv_send_wr *request = request_at(sender, span.position);
    struct ibv_sge sges[VB_MAX_SGE];
    struct ibv_send_wr part;
    part.sg_list = sges;
    part.num_sge = 0;
    part.send_flags = request->send_flags;
    uint32_t skip = span.offset;
    for (const struct ibv_sge *sge = request->sg_list; length != 0; sge++) {
        const uint32_t skipped = (uint32_t)vb_min(skip, sge->length);
        const uint32_t used = (uint32_t)vb_min(sge->length - skipped, length);
        sges[part.num_sge++] = (struct ibv_sge){sge->addr + skipped, used, sge->lkey};
        skip -= skipped;
        length -= used;
    }
    struct vb_message message;
    vb_message_init(&message);
    const enum ibv_wc_status status =
        vb_message_gather(&message, &part, sender->qp->pd_id, to_buffers);
    if (VB_UNLIKELY(status != IBV_WC_SUCCESS)) {
        vb_requester_work(&sender->requester, span.position)->status = (uint8_t)status;
        return false;
    }
    if (to_buffers) {
        vb_message_fill(&message, bytes);
    } else {
        vb_message_flatten(&message, bytes);
    }
    return true;
}

static void open_outlet(struct vb_outlet *outlet, const struct vb_qp *qp,
                        const struct ibv_ah_attr *path, const struct vb_heading *heading,
                        uint32_t qpn)
{
    struct vb_origin origin = {.adapter = qp->record->adapter,
                               .pkey = vb_record_pkey(qp->record),
                               .path_bits = path->src_path_bits,
                               .qpn = qp->number,
                               .flow = qp->number * qpn};
    if (path->is_global) {
        origin.route = vb_path_route_header(qp->object.context, path);
    }
    if (vb_station.defaults.cc != NULL && origin.route.kind != VB_ROUTE_GRH &&
        vb_service_is_reliable(qp->sends.sender->settings.service)) {
        origin.route.traffic_class = (origin.route.traffic_class & ~VB_ECN_MARKED) | VB_ECN_CAPABLE;
    }
    vb_outlet_open(outlet, heading, &origin, qpn);
}

/* False when the engine has no packet, or its payload has gone. */
static bool build_next(struct vb_sender *sender, struct vb_outlet *outlet, struct vb_packet *packet)
{
    struct vb_span span;
    while (vb_requester_next(&sender->requester, vb_station_now_ps(), packet, &span)) {
        uint8_t *payload = vb_outlet_begin(outlet, packet);
        if (VB_LIKELY(vb_sender_copy(sender, span, payload, packet->payload_bytes, false))) {
            return true;
        }
        if (sender->receipts != NULL) {
            sender->lost_buffer = true;
            break;
        }
    }
    return false;
}

static void add_receipt(struct vb_sender *sender, const struct vb_lane *lane, uint32_t position)
{
    sender->last_burst = (struct vb_receipt){lane->tail, lane->process, position};
    if (sender->receipts != NULL && sender->receipts_given - sender->receipts_taken < VB_RECEIPTS) {
        sender->receipts[sender->receipts_given++ % VB_RECEIPTS] = sender->last_burst;
    }
}

/* Sends up to `most` packets through an open outlet, and closes it. */
static enum vb_burst_end send_burst(struct vb_sender *sender, struct vb_outlet *outlet,
                                    uint32_t most, struct vb_lane **full)
{
    const uint32_t position = sender->requester.current;
    enum vb_burst_end end = VB_BURST_MORE;
    uint32_t sent = 0;
    for (struct vb_packet packet; sent < most; sent++) {
        if (!vb_outlet_has_room(outlet)) {
            *full = outlet->lane;
            end = VB_BURST_BLOCKED;
            break;
        }
        if (!build_next(sender, outlet, &packet)) {
            end = VB_BURST_DONE;
            break;
        }
        vb_outlet_send(outlet, &packet);
    }
    vb_outlet_close(outlet);
    if (sent != 0 && outlet->lane != NULL) {
        add_receipt(sender, outlet->lane, position);
    }
    return end;
}

static void add_multicast_receipt(const struct vb_qp *qp, const struct vb_lane *lane)
{
    struct vb_sender *sender = qp->sends.sender;
    add_receipt(sender, lane, sender->requester.current - 1);
}

static enum vb_burst_end send_datagram(struct vb_sender *sender, struct vb_lane **full)
{
    const struct vb_requester *requester = &sender->requester;
    const struct vb_work *work = vb_requester_work(requester, requester->current);
    if (requester->current == requester->posted || work->status != IBV_WC_SUCCESS) {
        return VB_BURST_DONE;
    }
    const struct vb_ah *ah = vb_ah_of(request_at(sender, requester->current)->wr.ud.ah);
    struct vb_outlet outlet;
    open_outlet(&outlet, sender->qp, &ah->path, &ah->heading, work->number);
    if (work->number != VB_MULTICAST_QPN) {
        return send_burst(sender, &outlet, 1, full);
    }
    if ((*full = vb_outlet_crowded_member(&ah->path.grh.dgid)) != NULL) {
        return VB_BURST_BLOCKED;
    }
    struct vb_packet packet;
    if (!build_next(sender, &outlet, &packet)) {
        return VB_BURST_DONE;
    }
    vb_outlet_multicast(&outlet, &packet, sender->qp, ah, add_multicast_receipt);
    return VB_BURST_MORE;
}

static bool may_send(const struct vb_sender *sender)
{
    return !sender->lost_buffer && sender->receipts_given - sender->receipts_taken < VB_RECEIPTS;
}

enum vb_burst_end vb_sender_transmit(struct vb_sender *sender, struct vb_lane **full)
{
    struct vb_qp *qp = sender->qp;
    enum vb_burst_end end = VB_BURST_MORE;
    /* The visit keeps this process's regions from being deregistered under a copy. */
    vb_visit_begin(vb_station.visitor, vb_self.id);
    if (qp->type == IBV_QPT_UD) {
        for (uint32_t sent = 0; sent < VB_BURST_FRAMES && end == VB_BURST_MORE; sent++) {
            end = may_send(sender) ? send_datagram(sender, full) : VB_BURST_DONE;
        }
    } else if (may_send(sender)) {
        struct vb_outlet outlet;
        open_outlet(&outlet, qp, &qp->attr.ah_attr, vb_record_heading(qp->record),
                    qp->attr.dest_qp_num);
        /* A responder that has not followed a migration drops what comes by the new path. */
        if (VB_UNLIKELY((atomic_load(&qp->record->migration) & VB_PATH_ASKS_PEER) != 0)) {
            outlet.lane = NULL;
        }
        end = send_burst(sender, &outlet, VB_BURST_FRAMES, full);
    } else {
        end = VB_BURST_DONE;
    }
    vb_visit_end(vb_station.visitor);
    qp->sends.next_psn = sender->requester.fresh_psn & VB_PSN_MASK;
    return end;
}
