/* Requests on UD queue pairs, to one queue pair or to a multicast group. */
#include "live/adapter/requester.h"

#include "live/adapter/deliver.h"
#include "live/adapter/diagnosis.h"
#include "live/adapter/flood.h"
#include "live/adapter/route.h"
#include "live/shared/counters.h"
#include "wire/route_header.h"

struct datagram {
    const struct vb_qp *qp;
    const struct ibv_send_wr *request;
    const struct ibv_ah_attr *path;
    struct vb_visitor *visitor;
    struct vb_datagram_source source;
    struct vb_message message;
    uint8_t route_header[VB_GRH_BYTES];
    struct vb_traffic traffic;
    struct vb_flood flood;
};

static void add_route_header(struct datagram *datagram, uint32_t payload_length)
{
    const struct vb_context *context = datagram->qp->object.context;
    const struct vb_route_header header = vb_path_route_header(context, datagram->path);
    if (vb_fabric_is_ethernet(context->fabric)) {
        datagram->source.sl = (uint8_t)header.kind;
    }
    const uint32_t immediate = datagram->request->opcode == IBV_WR_SEND_WITH_IMM ? 4 : 0;
    vb_route_header_encode(&header,
                           VB_BTH_BYTES + VB_DETH_BYTES + immediate +
                               (uint32_t)vb_round_up(payload_length, 4) + VB_ICRC_BYTES,
                           datagram->route_header);
}

VB_COLD static bool blame_target(const struct vb_target *target, const char *fault)
{
    return vb_blame("%s %s", vb_qp_phrase(target->number, target->record->adapter).text, fault);
}

VB_COLD static bool blame_qkey(const struct vb_target *target, uint32_t qkey)
{
    return vb_blame("it has Q_Key %#x, and %s has %#x", qkey,
                    vb_qp_phrase(target->number, target->record->adapter).text,
                    target->record->qkey);
}

/* Whatever goes wrong at the other end, the sender is not told. False, with the cause noted, when
 * no receive shows it either. */
static bool deliver_to(const struct datagram *datagram, uint32_t adapter, uint32_t qpn)
{
    const struct vb_qp_record *own = datagram->qp->record;
    const uint32_t qkey = vb_qkey_to_send(datagram->request->wr.ud.remote_qkey, own->qkey);
    struct vb_target target;
    enum ibv_wc_status status = IBV_WC_RETRY_EXC_ERR;
    for (bool settled = false; !settled && vb_target_find(&target, qpn, adapter, IBV_QPT_UD);) {
        if ((vb_target_enter(&target, datagram->visitor) ||
             blame_target(&target, "is of a process that has ended")) &&
            (target.record->qkey == qkey || blame_qkey(&target, qkey)) &&
            vb_records_share_partition(own, target.record)) {
            const struct vb_delivery delivery = {.target = &target,
                                                 .receiver = &target,
                                                 .message = &datagram->message,
                                                 .source = &datagram->source,
                                                 .request = datagram->request,
                                                 .has_route_header = datagram->path->is_global};
            status = vb_deliver_plainly(&delivery);
        }
        /* A target that was merely modified a moment ago is still there. */
        settled = status != IBV_WC_RETRY_EXC_ERR || vb_target_is_current(&target);
        vb_visit_end(datagram->visitor);
    }
    return status == IBV_WC_RNR_RETRY_EXC_ERR ? blame_target(&target, "had no receive posted")
                                              : status != IBV_WC_RETRY_EXC_ERR;
}

VB_COLD static bool blame_way(const struct vb_ah *ah, uint32_t length)
{
    struct vb_route route;
    if (!vb_is_explaining) {
        return false;
    }
    return vb_heading_trace(vb_self.fabric, &ah->heading, &route) && route.adapter != VB_NO_ADAPTER
               ? vb_blame("it has %u bytes, and a link on its way carries only %u", length,
                          vb_mtu_bytes(route.mtu))
               : vb_blame_route(&ah->heading, &route);
}

static void deliver_copy(const struct vb_flood *flood, uint32_t adapter, uint32_t qpn)
{
    deliver_to(VB_CONTAINER(flood, const struct datagram, flood), adapter, qpn);
}

static bool deliver_to_one(struct datagram *datagram, struct vb_ah *ah, uint32_t length)
{
    struct vb_leg *leg = &datagram->qp->record->out;
    const struct vb_arrival arrival = vb_ah_arrival(ah);
    vb_leg_direct(vb_self.arena, vb_self.fabric, leg, &ah->heading);
    vb_leg_count(leg, datagram->traffic.bytes, 1);
    if (VB_UNLIKELY(arrival.mtu == 0 || length > vb_mtu_bytes(arrival.mtu))) {
        return blame_way(ah, length);
    }
    if (VB_UNLIKELY(arrival.is_routed)) {
        struct vb_route route;
        vb_heading_trace(vb_self.fabric, &ah->heading, &route);
        datagram->source.lid = route.router_lid;
    }
    datagram->source.path_bits = arrival.path_bits;
    return deliver_to(datagram, arrival.adapter, datagram->request->wr.ud.remote_qpn & VB_QPN_MASK);
}

struct vb_outcome vb_request_datagram(struct vb_qp *qp, const struct ibv_send_wr *request,
                                      struct vb_visitor *visitor)
{
    const struct vb_context *context = qp->object.context;
    struct vb_ah *ah = vb_ah_of(request->wr.ud.ah);
    struct datagram datagram;
    datagram.qp = qp;
    datagram.request = request;
    datagram.path = &ah->path;
    datagram.visitor = visitor;
    datagram.source = vb_ah_source(ah, context, qp->number);
    vb_message_init(&datagram.message);
    if (ah->path.is_global) {
        vb_message_add(&datagram.message, datagram.route_header, VB_GRH_BYTES);
    }
    const uint32_t header_length = datagram.message.length;
    const enum ibv_wc_status status =
        vb_message_gather(&datagram.message, request, qp->pd_id, false);
    const uint32_t length = datagram.message.length - header_length;
    if (VB_UNLIKELY(status != IBV_WC_SUCCESS || length > vb_mtu_bytes(IBV_MTU_4096))) {
        return (struct vb_outcome){status != IBV_WC_SUCCESS ? status : IBV_WC_LOC_LEN_ERR, length};
    }
    if (ah->path.is_global) {
        add_route_header(&datagram, length);
    }

    datagram.traffic = (struct vb_traffic){
        .bytes = vb_round_up(length, 4) + VB_DETH_BYTES +
                 vb_packet_overhead(vb_fabric_is_ethernet(context->fabric), ah->path.is_global),
        .packets = 1};
    qp->sends.next_psn = (qp->sends.next_psn + 1) & VB_PSN_MASK;
    if (VB_LIKELY((request->wr.ud.remote_qpn & VB_QPN_MASK) != VB_MULTICAST_QPN)) {
        if (VB_UNLIKELY(!deliver_to_one(&datagram, ah, length))) {
            vb_explain_loss(qp, request, IBV_WC_RETRY_EXC_ERR);
        }
    } else {
        datagram.flood = (struct vb_flood){
            .qp = qp, .ah = ah, .traffic = datagram.traffic, .deliver = deliver_copy};
        vb_flood_group(&datagram.flood);
    }
    return (struct vb_outcome){IBV_WC_SUCCESS, length};
}
