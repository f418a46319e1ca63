/* Requests on RC, UC, XRC and DC queue pairs. */
#include "live/adapter/requester.h"

#include "live/adapter/deliver.h"
#include "live/adapter/diagnosis.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/route.h"
#include "live/memory/address_space.h"
#include "live/memory/reach.h"
#include "live/shared/counters.h"
#include "transport/qp_state.h"

#include <string.h>

/* One request, during the visit to the process that has the memory. */
struct exchange {
    const struct ibv_send_wr *request;
    const struct vb_target *target;
    const struct vb_target *receiver; /* The target itself, or its XRC shared receive queue. */
    struct vb_message message;
    bool reliable;
};

/* An unreliable responder drops what it cannot take, and carries on. */
VB_COLD static enum ibv_wc_status refuse(const struct exchange *exchange, enum ibv_wc_status status)
{
    if (exchange->reliable) {
        vb_target_refuse(exchange->target, status);
    }
    return status;
}

static enum ibv_wc_status status_of(const struct exchange *exchange, enum vb_transferred result)
{
    switch (result) {
    case VB_TRANSFERRED:
        return IBV_WC_SUCCESS;
    case VB_TRANSFER_DENIED:
        return refuse(exchange, IBV_WC_REM_ACCESS_ERR);
    case VB_TRANSFER_LOCAL_FAULT:
        return IBV_WC_LOC_PROT_ERR;
    default:
        return IBV_WC_RETRY_EXC_ERR;
    }
}

static struct vb_key_user remote_user(const struct exchange *exchange)
{
    return (struct vb_key_user){exchange->receiver->visit.process, exchange->receiver->record->pd,
                                exchange->target->number};
}

static struct vb_delivery delivery_of(const struct exchange *exchange,
                                      const struct vb_remote_buffers *written)
{
    return (struct vb_delivery){.target = exchange->target,
                                .receiver = exchange->receiver,
                                .message = &exchange->message,
                                .written = written,
                                .request = exchange->request};
}

/* Apart, so that the compiler can fold what an ordinary delivery leaves zero. */
__attribute__((noinline)) static enum ibv_wc_status
deliver_with_offload(const struct exchange *exchange, const struct vb_remote_buffers *written)
{
    struct vb_delivery delivery = delivery_of(exchange, written);
    if (exchange->target->record->type == VB_QPT_DCT) {
        delivery.source = &VB_CONTAINER(exchange->target, const struct vb_qp_route, target)->source;
    }
    return vb_deliver(&delivery);
}

static enum ibv_wc_status deliver(const struct exchange *exchange,
                                  const struct vb_remote_buffers *written)
{
    const struct vb_qp_record *target = exchange->target->record;
    if (VB_UNLIKELY(target->tag_list != 0 || target->type == VB_QPT_DCT)) {
        return deliver_with_offload(exchange, written);
    }
    const struct vb_delivery delivery = delivery_of(exchange, written);
    return vb_deliver_plainly(&delivery);
}

static enum ibv_wc_status read_or_write(const struct exchange *exchange, unsigned needed)
{
    const struct ibv_send_wr *request = exchange->request;
    const struct ibv_sge range = {request->wr.rdma.remote_addr, exchange->message.length,
                                  request->wr.rdma.rkey};
    const struct vb_remote_buffers remote = {
        .sges = &range, .user = remote_user(exchange), .needed = needed};
    if (request->opcode != IBV_WR_RDMA_WRITE_WITH_IMM) {
        return status_of(exchange, vb_transfer(exchange->receiver, &exchange->message, &remote,
                                               request->opcode == IBV_WR_RDMA_WRITE));
    }
    struct vb_place place;
    if (!exchange->reliable && range.length != 0 &&
        vb_key_follow(range.lkey, remote.user, range.addr, range.length, needed, &place) == NULL) {
        return IBV_WC_REM_ACCESS_ERR;
    }
    return deliver(exchange, &remote);
}

__attribute__((noinline)) static enum ibv_wc_status do_atomic(const struct exchange *exchange)
{
    const struct ibv_send_wr *request = exchange->request;
    const struct vb_atomic operation = {.compare = request->opcode == IBV_WR_ATOMIC_CMP_AND_SWP,
                                        .operand = request->wr.atomic.compare_add,
                                        .swap = request->wr.atomic.swap};
    if (exchange->message.length != VB_ATOMIC_BYTES) {
        return IBV_WC_LOC_LEN_ERR;
    }
    uint64_t original = 0;
    const struct ibv_sge word = {request->wr.atomic.remote_addr, VB_ATOMIC_BYTES,
                                 request->wr.atomic.rkey};
    const enum vb_transferred result =
        vb_transfer_atomic(exchange->receiver, word, remote_user(exchange), operation, &original);
    if (result == VB_TRANSFERRED) {
        vb_message_fill(&exchange->message, (const char *)&original);
    }
    return status_of(exchange, result);
}

static enum ibv_wc_status respond(const struct vb_qp *qp, const struct exchange *exchange,
                                  unsigned needed)
{
    struct vb_qp_record *target = exchange->target->record;
    if (VB_UNLIKELY(!vb_qp_is_in_sequence(qp) || !vb_qp_fits_links(qp, exchange->message.length))) {
        return IBV_WC_RETRY_EXC_ERR;
    }
    vb_record_establish(target);
    if (VB_UNLIKELY(!vb_request_is_valid(vb_record_limits(target), needed,
                                         exchange->request->wr.atomic.remote_addr,
                                         exchange->message.length, qp->attr.path_mtu))) {
        return refuse(exchange, IBV_WC_REM_INV_REQ_ERR);
    }
    if (needed == 0) {
        return deliver(exchange, NULL);
    }
    return needed == IBV_ACCESS_REMOTE_ATOMIC ? do_atomic(exchange)
                                              : read_or_write(exchange, needed);
}

/* The buffers of a read or an atomic are first used when its answer is back. So when they are bad
 * the responder still acts, and a refusal of its own comes first. */
VB_COLD static enum ibv_wc_status respond_in_vain(const struct vb_qp *qp, struct exchange *exchange,
                                                  unsigned needed)
{
    const struct ibv_send_wr *request = exchange->request;
    vb_message_init(&exchange->message);
    exchange->message.length = needed == IBV_ACCESS_REMOTE_ATOMIC ? VB_ATOMIC_BYTES : 0;
    const enum ibv_wc_status status = respond(qp, exchange, needed);
    if (status != IBV_WC_SUCCESS) {
        return status;
    }
    struct vb_place place;
    const bool denied =
        needed == IBV_ACCESS_REMOTE_READ &&
        vb_key_follow(request->wr.rdma.rkey, remote_user(exchange), request->wr.rdma.remote_addr,
                      vb_request_length(request), needed, &place) == NULL;
    return denied ? refuse(exchange, IBV_WC_REM_ACCESS_ERR) : IBV_WC_LOC_PROT_ERR;
}

/* Advances the sequence numbers, and counts the packets that would have crossed. */
static inline void account(struct vb_qp *qp, uint32_t length, unsigned needed, bool arrived)
{
    const uint32_t packets = vb_packet_count(length, qp->attr.path_mtu);
    const uint32_t overhead = qp->route.packet_overhead;
    const uint64_t data_bytes = vb_round_up(length, 4) + (uint64_t)packets * overhead;
    struct vb_qp_record *own = qp->record;

    qp->sends.next_psn = (qp->sends.next_psn + packets) & VB_PSN_MASK;
    if (arrived) {
        atomic_store_explicit(&qp->route.target.record->expected_psn, qp->sends.next_psn,
                              memory_order_relaxed);
        if (needed != 0) {
            vb_leg_count_request(&own->out, needed);
        }
    }
    if (needed == IBV_ACCESS_REMOTE_READ || needed == IBV_ACCESS_REMOTE_ATOMIC) {
        const uint32_t header =
            needed == IBV_ACCESS_REMOTE_READ ? VB_RETH_BYTES : VB_ATOMIC_ETH_BYTES;
        vb_leg_count(&own->out, overhead + header, 1);
        vb_leg_count(&own->back, data_bytes + VB_AETH_BYTES, packets);
        return;
    }
    vb_leg_count(&own->out, data_bytes + (needed != 0 ? VB_RETH_BYTES : 0), packets);
    if (qp->type != IBV_QPT_UC) {
        vb_leg_count(&own->back, overhead + VB_AETH_BYTES, 1);
    }
}

VB_COLD static void lose(struct vb_qp *qp, const struct ibv_send_wr *request,
                         enum ibv_wc_status status)
{
    vb_explain_loss(qp, request, status);
    account(qp, (uint32_t)vb_request_length(request), vb_remote_access_for(request->opcode), false);
}

/* XRC and DC requests say more of their receiver than the queue pair does. */
static enum ibv_wc_status find_receiver(const struct vb_qp *qp, const struct exchange *exchange,
                                        struct vb_target *receiver)
{
    const struct vb_target *target = &qp->route.target;
    if (qp->type == IBV_QPT_XRC_SEND) {
        return vb_target_find_xrc_receiver(target, exchange->request->qp_type.xrc.remote_srqn,
                                           receiver)
                   ? IBV_WC_SUCCESS
                   : IBV_WC_REM_INV_REQ_ERR;
    }
    *receiver = *target;
    return vb_dc_key_fits(exchange->request, target->record) ? IBV_WC_SUCCESS
                                                             : IBV_WC_REM_ACCESS_ERR;
}

/* Begins the visit to whoever has the memory. Otherwise gives how the request will end. */
static enum ibv_wc_status enter(struct vb_qp *qp, struct exchange *exchange,
                                struct vb_target *named_receiver, struct vb_visitor *visitor)
{
    if (VB_UNLIKELY(qp->type == VB_QPT_DCI)) {
        vb_dc_connect(qp, exchange->request);
    }
    /* A target that was merely modified a moment ago is found again, and costs no timeout. */
    while (vb_qp_has_route(qp)) {
        struct vb_target *receiver = &qp->route.target;
        if (VB_UNLIKELY(qp->type >= IBV_QPT_XRC_SEND)) {
            const enum ibv_wc_status status = find_receiver(qp, exchange, named_receiver);
            if (status != IBV_WC_SUCCESS) {
                return status;
            }
            receiver = named_receiver;
        }
        exchange->receiver = receiver;
        if (VB_LIKELY(vb_target_enter(receiver, visitor))) {
            return IBV_WC_SUCCESS;
        }
        vb_visit_end(visitor);
        if (vb_target_is_current(receiver)) {
            break;
        }
    }
    return IBV_WC_RETRY_EXC_ERR;
}

/* While this thread was stopped, the responder may have flushed the receive that it had taken. */
VB_COLD static bool has_closed(const struct vb_target *target)
{
    return atomic_load(&target->record->number) != target->number ||
           !vb_qp_state_receives(atomic_load(&target->record->state));
}

VB_HOT_PATH struct vb_outcome vb_request_connected(struct vb_qp *qp,
                                                   const struct ibv_send_wr *request,
                                                   struct vb_visitor *visitor)
{
    const unsigned needed = vb_remote_access_for(request->opcode);
    struct vb_target named_receiver;
    struct exchange exchange;
    exchange.request = request;
    exchange.target = &qp->route.target;
    exchange.reliable = qp->type != IBV_QPT_UC;
    vb_message_init(&exchange.message);

    /* The visit also keeps this process's own regions from being deregistered under the request. */
    enum ibv_wc_status status = enter(qp, &exchange, &named_receiver, visitor);
    const bool answered = vb_access_is_answered(needed);
    const enum ibv_wc_status local =
        vb_message_gather(&exchange.message, request, qp->pd_id, answered);
    if (VB_UNLIKELY(local != IBV_WC_SUCCESS)) {
        const bool late = answered && local == IBV_WC_LOC_PROT_ERR && status == IBV_WC_SUCCESS;
        status = late ? respond_in_vain(qp, &exchange, needed) : local;
    } else if (VB_LIKELY(status == IBV_WC_SUCCESS)) {
        status = respond(qp, &exchange, needed);
        /* The daemon clears away the keys of a dead responder, which refuses nothing. */
        if (VB_UNLIKELY(status != IBV_WC_SUCCESS) &&
            !vb_process_is_alive(vb_self.arena, exchange.receiver->visit.process)) {
            status = IBV_WC_RETRY_EXC_ERR;
        }
        if (VB_UNLIKELY(atomic_load_explicit(&visitor->revoked, memory_order_relaxed)) &&
            has_closed(exchange.target)) {
            status = status == IBV_WC_SUCCESS ? IBV_WC_RETRY_EXC_ERR : status;
        }
    } else if (status == IBV_WC_REM_INV_REQ_ERR) {
        refuse(&exchange, status);
    }

    const bool lost_unnoticed =
        !exchange.reliable && local == IBV_WC_SUCCESS && status != IBV_WC_LOC_PROT_ERR;
    if (VB_LIKELY(status == IBV_WC_SUCCESS) || status == VB_RENDEZVOUS_BEGUN) {
        account(qp, exchange.message.length, needed, true);
    } else if (lost_unnoticed) {
        lose(qp, request, status);
        status = IBV_WC_SUCCESS;
    } else if (status == IBV_WC_RETRY_EXC_ERR) {
        vb_leg_count(&qp->record->out, qp->route.packet_overhead, 1);
    }
    vb_visit_end(visitor);
    return (struct vb_outcome){status, exchange.message.length};
}

static inline bool copy_if_mapped(const struct vb_qp *qp, const struct ibv_send_wr *request,
                                  unsigned needed)
{
    const struct vb_target *target = &qp->route.target;
    const struct ibv_sge *sge = request->sg_list;
    const bool write = needed == IBV_ACCESS_REMOTE_WRITE;
    struct vb_place local = {.address = sge->addr};
    if (!write || (request->send_flags & IBV_SEND_INLINE) == 0) {
        struct vb_key_record *region =
            vb_key_follow(sge->lkey, (struct vb_key_user){.process = vb_self.id, .pd = qp->pd_id},
                          sge->addr, sge->length, write ? 0 : IBV_ACCESS_LOCAL_WRITE, &local);
        if (VB_UNLIKELY(region == NULL || !vb_region_is_intact(region))) {
            return false;
        }
    }
    const struct vb_key_user user = {target->visit.process, target->record->pd, target->number};
    struct vb_place remote;
    char *mapped = vb_key_follow(request->wr.rdma.rkey, user, request->wr.rdma.remote_addr,
                                 sge->length, needed, &remote) != NULL
                       ? vb_mapped(&target->visit, remote, sge->length)
                       : NULL;
    if (mapped == NULL) {
        return false;
    }
    vb_view_copy(&target->visit, mapped, (char *)local.address, sge->length, write);
    return !vb_view_was_withdrawn(&target->visit, remote);
}

bool vb_request_by_shortcut(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    struct vb_qp_route *route = &qp->route;
    struct vb_visitor *visitor = vb_own_visitor;
    const unsigned needed = request->opcode == IBV_WR_RDMA_WRITE  ? IBV_ACCESS_REMOTE_WRITE
                            : request->opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ
                                                                  : 0;
    if ((route->shortcut_access & needed) == 0 || visitor == NULL ||
        request->sg_list->length - 1 >= VB_MAX_MESSAGE ||
        route->epoch != atomic_load(&vb_self.fabric->epoch)) {
        return false;
    }
    const struct vb_qp_record *target = route->target.record;
    const bool done =
        vb_target_enter(&route->target, visitor) &&
        atomic_load_explicit(&target->established, memory_order_relaxed) &&
        atomic_load_explicit(&target->expected_psn, memory_order_relaxed) == qp->sends.next_psn &&
        copy_if_mapped(qp, request, needed);
    if (VB_LIKELY(done)) {
        account(qp, request->sg_list->length, needed, true);
    }
    vb_visit_end(visitor);
    return done;
}
