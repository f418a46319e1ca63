/* A send queue's requests, on their way from the backlog to the requester engine. */
#include "live/packet/sender.h"

#include "live/adapter/backlog.h"
#include "live/adapter/diversion.h"
#include "live/adapter/pacer.h"
#include "live/adapter/transfer.h"

#include <arpa/inet.h>

static struct vb_work work_for(const struct vb_qp *qp, const struct ibv_send_wr *request)
{
    struct vb_work work = {.opcode = (uint8_t)request->opcode,
                           .send_flags = (uint8_t)request->send_flags,
                           .immediate = request->opcode == IBV_WR_SEND_WITH_INV
                                            ? request->invalidate_rkey
                                            : ntohl(request->imm_data),
                           .address = request->wr.rdma.remote_addr,
                           .key = request->wr.rdma.rkey,
                           .number = request->qp_type.xrc.remote_srqn & VB_QPN_MASK};
    if ((qp->sends.opcodes >> request->opcode & 1) == 0) {
        work.status = IBV_WC_LOC_QP_OP_ERR;
        return work;
    }
    const unsigned needed = vb_remote_access_for(request->opcode);
    const uint64_t length = vb_request_length(request);
    work.length = (uint32_t)length;
    work.status = length > VB_MAX_MESSAGE ? IBV_WC_LOC_LEN_ERR : IBV_WC_SUCCESS;
    /* The buffers of a read or an atomic are first used when its answer is back. */
    if (!vb_access_is_answered(needed)) {
        struct vb_message message;
        vb_message_init(&message);
        work.status = (uint8_t)vb_message_gather(&message, request, qp->pd_id, false);
    }
    if (qp->type == IBV_QPT_UD) {
        work.key = vb_qkey_to_send(request->wr.ud.remote_qkey, qp->record->qkey);
        work.number = request->wr.ud.remote_qpn & VB_QPN_MASK;
    } else if (needed == IBV_ACCESS_REMOTE_ATOMIC) {
        const bool swaps = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
        work.key = request->wr.atomic.rkey;
        work.compare = request->wr.atomic.compare_add;
        work.swap_add = swaps ? request->wr.atomic.swap : request->wr.atomic.compare_add;
        if (work.status == IBV_WC_SUCCESS && work.length != VB_ATOMIC_BYTES) {
            work.status = IBV_WC_LOC_LEN_ERR;
        }
    }
    return work;
}

/* On a paced link, gives when the next request's turn comes; otherwise 0. */
static uint64_t turn_ns(struct vb_sender *sender)
{
    struct vb_pacer *pacer = sender->qp->sends.pacer;
    if (pacer == NULL) {
        return 0;
    }
    if (pacer->carried != vb_sender_in_flight(sender)) {
        vb_pacer_rebook(pacer, vb_sender_in_flight(sender));
    }
    const uint64_t more_ns = vb_pacer_book(sender->qp, vb_station.now_ns);
    return pacer->carried == pacer->booked
               ? more_ns
               : vb_min(more_ns, vb_timing_of(sender->qp, pacer->carried)->arrival_ns);
}

uint64_t vb_sender_feed(struct vb_sender *sender)
{
    struct vb_qp *qp = sender->qp;
    while (vb_sender_in_flight(sender) <
               vb_min(qp->sends.posted - qp->sends.executed, sender->capacity) &&
           vb_qp_state(qp) == IBV_QPS_RTS) {
        const struct ibv_send_wr *request = vb_backlog_request(qp, vb_sender_in_flight(sender));
        /* A UC responder may be left holding a receive, which only packets would find. */
        if (qp->type != IBV_QPT_UC && !vb_packets_are_due(qp, request)) {
            qp->sends.by_packets = vb_sender_in_flight(sender) != 0;
            break;
        }
        const uint64_t due_ns = turn_ns(sender);
        if (due_ns > vb_station.now_ns) {
            return due_ns;
        }
        const struct vb_work work = work_for(qp, request);
        vb_requester_post(&sender->requester, &work);
        if (qp->sends.pacer != NULL) {
            qp->sends.pacer->carried++;
        }
    }
    return VB_NEVER;
}
