/* Requests on UD queue pairs, to one queue pair or to a multicast group. */
#include "live/adapter/requester.h"

#include "live/adapter/deliver.h"
#include "live/adapter/path.h"
#include "live/fabric/address.h"
#include "live/shared/claims.h"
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
};

static void add_route_header(struct datagram *datagram, uint32_t payload_length)
{
    const struct vb_context *context = datagram->qp->object.context;
    const struct ibv_global_route *route = &datagram->path->grh;
    struct ibv_gid_entry own = {.gid_type = IBV_GID_TYPE_IB};
    vb_adapter_gid(context->fabric, context->adapter, route->sgid_index, &own);

    struct vb_route_header header = {.kind = VB_ROUTE_GRH,
                                     .source = own.gid,
                                     .destination = route->dgid,
                                     .flow_label = route->flow_label,
                                     .traffic_class = route->traffic_class,
                                     .hop_limit = route->hop_limit};
    if (own.gid_type == IBV_GID_TYPE_ROCE_V2) {
        header.kind = vb_gid_is_ipv4(&own.gid) ? VB_ROUTE_IPV4 : VB_ROUTE_IPV6;
    }
    if (vb_fabric_is_ethernet(context->fabric)) {
        datagram->source.sl = (uint8_t)header.kind;
    }
    const uint32_t immediate = datagram->request->opcode == IBV_WR_SEND_WITH_IMM ? 4 : 0;
    vb_route_header_encode(&header,
                           VB_BTH_BYTES + VB_DETH_BYTES + immediate +
                               (uint32_t)vb_round_up(payload_length, 4) + VB_ICRC_BYTES,
                           datagram->route_header);
}

/* Whatever goes wrong at the other end, the sender is not told. */
static void deliver_to(const struct datagram *datagram, uint32_t adapter, uint32_t qpn)
{
    const struct vb_qp_record *own = datagram->qp->record;
    const uint32_t qkey = vb_qkey_to_send(datagram->request->wr.ud.remote_qkey, own->qkey);
    struct vb_target target;
    for (bool settled = false; !settled && vb_target_find(&target, qpn, adapter, IBV_QPT_UD);) {
        const bool present = vb_target_enter(&target, datagram->visitor);
        if (present && target.record->qkey == qkey &&
            vb_pkeys_match(target.record->pkey, own->pkey)) {
            const struct vb_delivery delivery = {.target = &target,
                                                 .receiver = &target,
                                                 .message = &datagram->message,
                                                 .source = &datagram->source,
                                                 .request = datagram->request,
                                                 .has_route_header = datagram->path->is_global};
            settled = vb_deliver(&delivery) != IBV_WC_RETRY_EXC_ERR;
        }
        /* A target that was merely modified a moment ago is still there. */
        settled |= vb_target_is_current(&target);
        vb_visit_end(datagram->visitor);
    }
}

static bool is_first_on_its_adapter(const struct vb_claim *member, const union ibv_gid *group)
{
    const struct vb_claim_subject local = vb_multicast_subject(member->adapter, group);
    return vb_claim_next(vb_self.arena, &local, NULL) == member;
}

static void deliver_to_group(const struct datagram *datagram, uint64_t wire_bytes)
{
    const struct vb_qp *qp = datagram->qp;
    const union ibv_gid *group = &datagram->path->grh.dgid;
    const struct vb_claim_subject members = vb_multicast_subject(VB_NO_ADAPTER, group);
    struct vb_arena *arena = vb_self.arena;
    atomic_fetch_add(&arena->ports[qp->record->adapter].multicast_sent, 1);
    for (struct vb_claim *member = NULL;
         (member = vb_claim_next(arena, &members, member)) != NULL;) {
        const uint32_t adapter = member->adapter;
        if (!vb_adapter_is_active(vb_fabric_adapter(vb_self.fabric, adapter)) ||
            (qp->blocks_own_multicast && member->value == qp->number)) {
            continue;
        }
        if (is_first_on_its_adapter(member, group)) {
            vb_tally_add(&arena->ports[adapter].received, wire_bytes, 1);
            atomic_fetch_add(&arena->ports[adapter].multicast_received, 1);
        }
        deliver_to(datagram, adapter, member->value);
    }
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
    datagram.source =
        (struct vb_datagram_source){qp->number, vb_adapter_port(vb_context_adapter(context))->lid,
                                    (uint8_t)(ah->path.sl & 0xf)};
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

    const uint32_t qpn = request->wr.ud.remote_qpn & VB_QPN_MASK;
    const uint32_t destination = vb_ah_destination(ah);
    const uint64_t wire_bytes =
        vb_round_up(length, 4) + VB_DETH_BYTES +
        vb_packet_overhead(vb_fabric_is_ethernet(context->fabric), ah->path.is_global);
    qp->sends.next_psn = (qp->sends.next_psn + 1) & VB_PSN_MASK;
    vb_flow_direct(vb_self.arena, qp->record, destination);
    vb_tally_count(&qp->record->flow.out, wire_bytes, 1);
    if (VB_LIKELY(qpn != VB_MULTICAST_QPN)) {
        deliver_to(&datagram, destination, qpn);
    } else if (vb_path_is_multicast(context, &ah->path) &&
               vb_adapter_is_active(vb_context_adapter(context))) {
        deliver_to_group(&datagram, wire_bytes);
    }
    return (struct vb_outcome){IBV_WC_SUCCESS, length};
}
