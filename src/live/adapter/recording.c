#include "live/adapter/recording.h"

#include "live/adapter/dynamic.h"
#include "live/adapter/route.h"
#include "live/adapter/send_queue.h"
#include "transport/qp_state.h"
#include "wire/sizes.h"

static const uint8_t kinds[] = {
    [IBV_WR_RDMA_WRITE] = VB_TRACE_WRITE,
    [IBV_WR_RDMA_WRITE_WITH_IMM] = VB_TRACE_SEND,
    [IBV_WR_SEND] = VB_TRACE_SEND,
    [IBV_WR_SEND_WITH_IMM] = VB_TRACE_SEND,
    [IBV_WR_SEND_WITH_INV] = VB_TRACE_SEND,
    [IBV_WR_RDMA_READ] = VB_TRACE_READ,
    [IBV_WR_ATOMIC_CMP_AND_SWP] = VB_TRACE_ATOMIC,
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = VB_TRACE_ATOMIC,
    [IBV_WR_LOCAL_INV] = VB_TRACE_END,
    [IBV_WR_BIND_MW] = VB_TRACE_END,
};

static uint8_t device_number(uint32_t index)
{
    const struct vb_adapter *adapter = vb_fabric_adapter(vb_self.fabric, index);
    return (uint8_t)(index - vb_fabric_host(vb_self.fabric, adapter->host)->first_adapter);
}

/* VB_NO_ADAPTER for a multicast group, and for an address that nobody has. */
static uint32_t addressee(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    if (qp->type == IBV_QPT_UD) {
        return vb_heading_addressee(&vb_ah_of(request->wr.ud.ah)->heading, qp->record->adapter);
    }
    /* The headings share a cache line with what the peer writes for each message. */
    return vb_qp_route_is_current(qp, atomic_load(&vb_self.fabric->epoch))
               ? qp->route.target.record->adapter
               : vb_heading_addressee(&qp->record->headings[qp->route.path_in_use],
                                      qp->record->adapter);
}

uint32_t vb_record_request(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    vb_journal_enter(false);
    if (vb_request_is_dynamic(qp, request)) {
        vb_dc_connect(qp, request);
    }
    const uint32_t peer = addressee(qp, request);
    if (kinds[request->opcode] == VB_TRACE_END || peer == VB_NO_ADAPTER) {
        return 0;
    }
    struct vb_trace_event event = {.qp = qp->number,
                                   .peer_qp = qp->type == IBV_QPT_UD
                                                  ? request->wr.ud.remote_qpn & VB_QPN_MASK
                                                  : qp->attr.dest_qp_num,
                                   .position = qp->sends.posted,
                                   .bytes = (uint32_t)vb_request_length(request),
                                   .peer_host = vb_fabric_adapter(vb_self.fabric, peer)->host,
                                   .device = device_number(qp->record->adapter),
                                   .peer_device = device_number(peer),
                                   .is_acknowledged = vb_qp_type_is_reliable(qp->type),
                                   .kind = kinds[request->opcode]};
    vb_journal_add(event);
    return event.bytes;
}

/* A connected queue pair has one sender, so only datagrams and DC name their own. */
void vb_record_completion(const struct vb_completion *completion)
{
    const struct vb_completion_header *header = &completion->header;
    const bool received = (header->marks & VB_MARK_RECEIVE) != 0;
    vb_journal_add((struct vb_trace_event){
        .qp = header->qpn,
        .peer_qp = (header->marks & VB_MARK_SOURCE) != 0 ? completion->source.qpn : 0,
        .position = received ? 0 : header->send_position,
        .bytes = header->length,
        .kind = received ? VB_TRACE_RECEIVED : VB_TRACE_COMPLETED});
}
