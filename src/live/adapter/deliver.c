#include "live/adapter/deliver.h"

#include "live/adapter/cq.h"
#include "live/adapter/rings.h"
#include "live/memory/reach.h"
#include "live/shared/counters.h"

enum {
    STAGES_TO_TRY = 8
};

struct parcel {
    struct vb_completion_draft draft;
    uint32_t stage;
    char bytes[VB_INLINE_PAYLOAD];
};

static void check_limit(struct vb_slice *slice, struct vb_receive_ring *ring, uint32_t position)
{
    uint32_t limit = atomic_load_explicit(&ring->limit, memory_order_relaxed);
    if (VB_UNLIKELY(limit != 0) && !vb_receive_is_posted(slice, ring, position + limit) &&
        atomic_compare_exchange_strong(&ring->limit, &limit, 0)) {
        vb_record_raise(vb_qp_record(vb_self.arena, ring->number), IBV_EVENT_SRQ_LIMIT_REACHED);
    }
}

/* Whether the receiver's own poll may copy the message in: its keys are good now, which is when a
 * real adapter would check them. `*mapped` says that the requester could as cheaply do it. */
static bool may_leave_to_poll(const struct vb_delivery *delivery,
                              const struct vb_remote_buffers *buffers, bool *mapped)
{
    uint64_t left = buffers->skip + delivery->message->length;
    *mapped = true;
    for (const struct ibv_sge *sge = buffers->sges; left != 0; sge++) {
        const uint64_t used = vb_min(left, sge->length);
        struct vb_place place;
        struct vb_key_record *region =
            vb_key_follow(sge->lkey, buffers->user, sge->addr, used, buffers->needed, &place);
        if (region == NULL || place.on_demand) {
            return false;
        }
        if (VB_UNLIKELY(!atomic_load_explicit(&region->awaits_payload, memory_order_relaxed))) {
            atomic_store(&region->awaits_payload, true);
        }
        *mapped &= delivery->message->length > VB_INLINE_PAYLOAD &&
                   vb_mapped(&delivery->receiver->visit, place, used) != NULL;
        left -= used;
    }
    return true;
}

/* A stage that a dead sender was filling is taken over. */
static struct vb_stage *take_stage(struct vb_peer *peer, uint32_t *index)
{
    for (uint32_t tried = 0; tried < STAGES_TO_TRY; tried++) {
        *index = __atomic_fetch_add(&peer->next_stage, 1, __ATOMIC_RELAXED) % VB_STAGES;
        struct vb_stage *stage = &peer->slice->stages[*index];
        uint32_t holder = 0;
        if (atomic_compare_exchange_strong(&stage->holder, &holder, vb_self.id) ||
            (holder != VB_STAGE_FULL &&
             atomic_load(&vb_process_record(vb_self.arena, holder)->id) != holder &&
             atomic_compare_exchange_strong(&stage->holder, &holder, vb_self.id))) {
            return stage;
        }
    }
    return NULL;
}

/* A receive buffer is undefined until its completion is polled, so a small message can travel with
 * the completion, or in a stage, and spare the requester a system call. */
static bool leave_to_poll(const struct vb_delivery *delivery,
                          const struct vb_remote_buffers *buffers, struct parcel *parcel)
{
    const struct vb_message *message = delivery->message;
    const struct vb_visit *visit = &delivery->receiver->visit;
    const uint32_t most = vb_self.copy_only ? VB_INLINE_PAYLOAD : VB_STAGE_BYTES;
    bool mapped = false;
    if (message->length == 0 || message->length > most || !message->intact ||
        !may_leave_to_poll(delivery, buffers, &mapped) || mapped) {
        return false;
    }
    if (message->length <= VB_INLINE_PAYLOAD) {
        if (message->count == 1) {
            parcel->draft.body = message->pieces[0].bytes;
        } else {
            vb_message_flatten(message, parcel->bytes);
        }
        parcel->draft.body_length = message->length;
        parcel->draft.header.marks |= VB_PAYLOAD_INLINE;
        return true;
    }

    struct vb_stage *stage = take_stage(visit->peer, &parcel->stage);
    if (stage == NULL) {
        return false;
    }
    vb_message_flatten(message, stage->bytes);
    atomic_store_explicit(&stage->holder, VB_STAGE_FULL, memory_order_relaxed);
    vb_count(&visit->visitor->moved_bytes[VB_WAY_HELPED], message->length);
    parcel->draft.body = &parcel->stage;
    parcel->draft.body_length = sizeof parcel->stage;
    parcel->draft.header.marks |= VB_PAYLOAD_STAGED;
    return true;
}

/* Gives the status of the receive's completion; IBV_WC_RETRY_EXC_ERR when it is to have none. */
static enum ibv_wc_status place(const struct vb_delivery *delivery,
                                const struct vb_taken_receive *receive, struct parcel *parcel)
{
    const struct vb_target *receiver = delivery->receiver;
    const struct vb_remote_buffers buffers = {
        .sges = receive->sges,
        .skip = parcel->draft.header.length - delivery->message->length,
        .user = {.process = receiver->visit.process, .pd = receiver->record->receive_pd},
        .needed = IBV_ACCESS_LOCAL_WRITE,
    };
    if (delivery->written == NULL) {
        if (VB_UNLIKELY(parcel->draft.header.length > receive->length)) {
            return IBV_WC_LOC_LEN_ERR;
        }
        if (delivery->open == NULL && leave_to_poll(delivery, &buffers, parcel)) {
            return IBV_WC_SUCCESS;
        }
    }
    switch (vb_transfer(receiver, delivery->message,
                        delivery->written != NULL ? delivery->written : &buffers, true)) {
    case VB_TRANSFERRED:
        return IBV_WC_SUCCESS;
    case VB_TRANSFER_DENIED:
        return delivery->written != NULL ? IBV_WC_LOC_ACCESS_ERR : IBV_WC_LOC_PROT_ERR;
    case VB_TRANSFER_LOCAL_FAULT:
        return IBV_WC_REM_ABORT_ERR;
    default:
        return IBV_WC_RETRY_EXC_ERR;
    }
}

static struct vb_completion_header describe(const struct vb_delivery *delivery,
                                            const struct vb_receive_ring *ring,
                                            const struct vb_taken_receive *receive)
{
    const enum ibv_wr_opcode opcode = delivery->request->opcode;
    const bool has_source = delivery->source != NULL;
    const bool datagram = has_source && delivery->target->record->type == IBV_QPT_UD;
    const unsigned flags = opcode == IBV_WR_SEND            ? 0
                           : opcode == IBV_WR_SEND_WITH_INV ? IBV_WC_WITH_INV
                                                            : IBV_WC_WITH_IMM;
    return (struct vb_completion_header){
        .queue = ring->number,
        .qpn = delivery->target->number,
        .length = delivery->offset + delivery->message->length +
                  (datagram && !delivery->has_route_header ? VB_GRH_BYTES : 0),
        .immediate = flags != 0 ? delivery->request->imm_data : 0,
        .slot = receive->slot,
        .receive_position = (uint16_t)receive->position,
        .opcode = delivery->written != NULL ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_RECV,
        .wc_flags = (uint8_t)(flags | (delivery->has_route_header ? IBV_WC_GRH : 0)),
        .marks =
            VB_MARK_RECEIVE | (has_source ? VB_MARK_SOURCE : 0) |
            (datagram ? VB_MARK_DATAGRAM : 0) |
            ((delivery->request->send_flags & IBV_SEND_SOLICITED) != 0 ? VB_MARK_SOLICITED : 0),
    };
}

static enum ibv_wc_status as_the_requester_sees(enum ibv_wc_status status)
{
    switch (status) {
    case IBV_WC_LOC_LEN_ERR:
        return IBV_WC_REM_INV_REQ_ERR;
    case IBV_WC_LOC_ACCESS_ERR:
        return IBV_WC_REM_ACCESS_ERR;
    case IBV_WC_REM_ABORT_ERR:
        return IBV_WC_LOC_PROT_ERR;
    default:
        return IBV_WC_REM_OP_ERR;
    }
}

static bool invalidate_if_asked(const struct vb_delivery *delivery)
{
    const struct vb_key_user user = {delivery->receiver->visit.process,
                                     delivery->receiver->record->pd, delivery->target->number};
    return delivery->request->opcode != IBV_WR_SEND_WITH_INV ||
           vb_key_invalidate(delivery->request->invalidate_rkey, user);
}

/* A reset or a flush takes an open receive away, and says so in the record. */
static bool has_open_receive(const struct vb_delivery *delivery, const struct vb_receive_ring *ring)
{
    const struct vb_open_receive *open = delivery->open;
    return open != NULL && open->queue == ring->number &&
           atomic_load(&delivery->target->record->slot_in_use) == vb_slot_in_use(&open->taken);
}

enum ibv_wc_status vb_deliver_plainly(const struct vb_delivery *delivery)
{
    const struct vb_target *receiver = delivery->receiver;
    struct vb_qp_record *target = delivery->target->record;
    struct vb_slice *slice = receiver->visit.peer->slice;
    struct vb_receive_ring *ring = vb_slice_at(slice, receiver->record->receive_ring);
    const struct vb_cq_address cq = {slice, vb_slice_at(slice, receiver->record->receive_cq),
                                     receiver->visit.peer->record};
    /* This thread may have been stopped since it entered, and the record reused. */
    atomic_thread_fence(memory_order_acquire);
    if (VB_UNLIKELY(!vb_target_is_current(receiver))) {
        return IBV_WC_RETRY_EXC_ERR;
    }
    struct vb_taken_receive whole;
    struct vb_open_receive *open = delivery->open;
    struct vb_taken_receive *receive = open != NULL ? &open->taken : &whole;
    if (!has_open_receive(delivery, ring)) {
        if (VB_UNLIKELY(!vb_receive_take(slice, ring, receive)) &&
            !(vb_rings_await_receives(&receiver->visit, ring) &&
              vb_receive_take(slice, ring, receive))) {
            /* On the packet path the engine counts it. */
            vb_count_event(vb_self.arena, target->adapter, VB_COUNT_OUT_OF_BUFFER, open == NULL);
            return IBV_WC_RNR_RETRY_EXC_ERR;
        }
        atomic_store_explicit(&target->slot_in_use, vb_slot_in_use(receive), memory_order_relaxed);
        check_limit(slice, ring, receive->position);
    }

    struct parcel parcel;
    parcel.draft = (struct vb_completion_draft){.header = describe(delivery, ring, receive),
                                                .body = parcel.bytes,
                                                .source = delivery->source};
    const bool invalidation_failed = !invalidate_if_asked(delivery);
    const enum ibv_wc_status status = VB_UNLIKELY(invalidation_failed)
                                          ? IBV_WC_LOC_ACCESS_ERR
                                          : place(delivery, receive, &parcel);
    const bool stays_open =
        status == IBV_WC_RETRY_EXC_ERR || (delivery->is_partial && status == IBV_WC_SUCCESS);
    if (open != NULL) {
        open->queue = stays_open ? ring->number : 0;
        if (delivery->is_tagged) {
            vb_tagging_apply(&open->tagging, &parcel.draft);
        }
    }
    if (VB_UNLIKELY(stays_open)) {
        return status;
    }
    parcel.draft.header.status = (uint8_t)status;
    if (VB_UNLIKELY(status != IBV_WC_SUCCESS)) {
        /* First, so that whoever polls the error finds the queue pair failed. */
        vb_target_fail(delivery->target,
                       status == IBV_WC_LOC_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : VB_NO_EVENT);
    }
    const bool solicited = (delivery->request->send_flags & IBV_SEND_SOLICITED) != 0;
    if (VB_UNLIKELY(!vb_cq_complete(cq, &parcel.draft, solicited)) &&
        (parcel.draft.header.marks & VB_MARK_PAYLOAD) == VB_PAYLOAD_STAGED) {
        atomic_store(&slice->stages[parcel.stage].holder, 0);
    }
    atomic_store_explicit(&target->slot_in_use, VB_NO_SLOT, memory_order_relaxed);
    if (VB_UNLIKELY(invalidation_failed)) {
        return IBV_WC_RETRY_EXC_ERR; /* The responder sends no NAK for this fault. */
    }
    return VB_LIKELY(status == IBV_WC_SUCCESS) ? status : as_the_requester_sees(status);
}
