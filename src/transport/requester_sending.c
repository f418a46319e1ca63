/* Cutting work into packets, and deciding which may leave. */
#include "transport/recovery.h"

/* One packet of a work. A read request takes a PSN for each response. */
struct cut {
    struct vb_work *work;
    uint32_t position;
    uint32_t psn;
    uint32_t index; /* Of `psn` within the work. */
    uint32_t psns;
    bool is_last;
    bool is_resent;
};

static enum vb_operation operation_for(enum ibv_wr_opcode opcode, bool first, bool last)
{
    const bool is_write = vb_remote_access_for(opcode) == IBV_ACCESS_REMOTE_WRITE;
    const unsigned base = is_write ? VB_OP_WRITE_FIRST : VB_OP_SEND_FIRST;
    if (!last) {
        return base + (first ? VB_OP_SEND_FIRST : VB_OP_SEND_MIDDLE);
    }
    switch (opcode) {
    case IBV_WR_SEND_WITH_INV:
        return first ? VB_OP_SEND_ONLY_INVALIDATE : VB_OP_SEND_LAST_INVALIDATE;
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        return base + (first ? VB_OP_SEND_ONLY_IMMEDIATE : VB_OP_SEND_LAST_IMMEDIATE);
    default:
        return base + (first ? VB_OP_SEND_ONLY : VB_OP_SEND_LAST);
    }
}

static void describe_data(const struct vb_requester *requester, const struct cut *cut,
                          uint32_t offset, struct vb_packet *packet)
{
    const struct vb_work *work = cut->work;
    packet->opcode |= operation_for(work->opcode, cut->index == 0, cut->is_last);
    packet->payload_bytes = (uint16_t)vb_min(work->length - offset, vb_requester_mtu(requester));
    const unsigned traits = vb_opcode_traits(packet->opcode);
    const bool is_middle = (traits & (VB_IS_FIRST | VB_IS_LAST)) == 0;
    const bool selective =
        requester->settings->selective && (is_middle || requester->settings->relaxed_order);
    if (selective) {
        packet->flags |= VB_PACKET_SELECTIVE;
        packet->offset = offset;
    }
    if ((traits & VB_HAS_RETH) != 0 || (selective && (traits & VB_IS_WRITE) != 0)) {
        packet->address = work->address;
        packet->key = work->key;
        packet->length = cut->index == 0 ? work->length : 0;
    }
    if ((traits & (VB_HAS_IMMEDIATE | VB_HAS_IETH)) != 0) {
        packet->immediate = work->immediate;
    }
    if ((traits & VB_HAS_DETH) != 0) {
        packet->dest_qp = work->number;
        packet->number = requester->qp_number;
        packet->key = work->key;
    }
    if (cut->is_last && (work->send_flags & IBV_SEND_SOLICITED) != 0 &&
        work->opcode != IBV_WR_RDMA_WRITE) {
        packet->flags |= VB_PACKET_SOLICITED;
    }
}

static void describe(const struct vb_requester *requester, const struct cut *cut,
                     struct vb_packet *packet, struct vb_span *source)
{
    const struct vb_transport_settings *settings = requester->settings;
    const struct vb_work *work = cut->work;
    const uint32_t mtu = vb_requester_mtu(requester);
    const uint32_t offset = cut->index * mtu;
    *source = (struct vb_span){cut->position, offset};
    *packet =
        (struct vb_packet){.psn = cut->psn & VB_PSN_MASK,
                           .dest_qp = requester->qp_number,
                           .opcode = (uint8_t)settings->service,
                           .flags = cut->is_resent && settings->selective ? VB_PACKET_RESENT : 0,
                           .number = settings->service == VB_SERVICE_XRC ? work->number : 0};
    if (!vb_work_wants_reply(work)) {
        describe_data(requester, cut, offset, packet);
        return;
    }
    packet->address = work->address + offset;
    packet->key = work->key;
    if (work->opcode == IBV_WR_RDMA_READ) {
        packet->opcode |= VB_OP_READ_REQUEST;
        packet->length = (uint32_t)vb_min(work->length - offset, (uint64_t)cut->psns * mtu);
        return;
    }
    const bool swaps = work->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    packet->opcode |= swaps ? VB_OP_COMPARE_SWAP : VB_OP_FETCH_ADD;
    packet->swap_add = work->swap_add;
    packet->compare = swaps ? work->compare : 0;
}

static struct cut cut_at(const struct vb_requester *requester, uint32_t position, uint32_t psn)
{
    struct vb_work *work = vb_requester_work(requester, position);
    struct cut cut = {.work = work,
                      .position = position,
                      .psn = psn,
                      .index = position == requester->started ? 0 : psn - work->first_psn,
                      .psns = 1,
                      .is_resent = psn != requester->fresh_psn};
    const uint32_t left = vb_work_psns(requester, work) - cut.index;
    if (work->opcode == IBV_WR_RDMA_READ) {
        const uint32_t piece = vb_read_piece_psns(requester);
        cut.psns = (uint32_t)vb_min(left, piece - cut.index % piece);
    }
    cut.is_last = cut.psns == left;
    return cut;
}

/* A read asks again for as many responses as are missing in a row. */
static struct cut cut_lost(struct vb_requester *requester)
{
    const uint32_t psn = vb_recovery_first_lost(requester);
    struct cut cut = cut_at(requester, vb_requester_find(requester, psn), psn);
    uint32_t missing = 1;
    while (missing < cut.psns && vb_sent_at(requester, psn + missing)->state != VB_SENT_ARRIVED) {
        missing++;
    }
    cut.psns = missing;
    return cut;
}

static bool awaits_answer(const struct vb_requester *requester)
{
    return vb_psn_before(requester->oldest_psn, requester->asked_psn) &&
           (!requester->settings->selective ||
            vb_sent_at(requester, requester->asked_psn - 1)->state == VB_SENT_IN_FLIGHT);
}

static bool awaits_resend(const struct vb_requester *requester)
{
    const uint32_t psn = requester->recovery.resent_psn;
    return psn - requester->oldest_psn < requester->fresh_psn - requester->oldest_psn &&
           vb_sent_at(requester, psn)->resent &&
           vb_sent_at(requester, psn)->state == VB_SENT_IN_FLIGHT;
}

static bool may_begin(const struct vb_requester *requester, const struct cut *cut)
{
    const unsigned most_reads =
        vb_min(vb_max(requester->settings->max_rd_atomic, 1), VB_MOST_READS);
    if (cut->index == 0 && (cut->work->send_flags & IBV_SEND_FENCE) != 0 && requester->reads != 0) {
        return false;
    }
    return !vb_work_wants_reply(cut->work) || requester->reads < most_reads;
}

static bool may_send(const struct vb_requester *requester, const struct cut *cut)
{
    const struct vb_transport_settings *settings = requester->settings;
    if (cut->work->status != IBV_WC_SUCCESS || vb_work_is_local(cut->work)) {
        return false;
    }
    const uint32_t ahead = cut->psn - requester->oldest_psn;
    if (ahead == 0) {
        return true;
    }
    if (ahead >= settings->window ||
        ahead + cut->psns > (settings->selective ? settings->window : VB_PSN_HALF) ||
        (!cut->is_resent && !may_begin(requester, cut))) {
        return false;
    }
    /* A window that shrank over packets that asked for no answer would never open again. */
    return vb_requester_flight(requester) < vb_pacing_window(requester) ||
           (!awaits_answer(requester) &&
            (cut->psn == requester->next_psn || !awaits_resend(requester)));
}

static bool should_ask(const struct vb_requester *requester, const struct cut *cut)
{
    const struct vb_transport_settings *settings = requester->settings;
    if (cut->is_last || vb_work_wants_reply(cut->work) || (cut->is_resent && settings->selective) ||
        requester->unasked + 1 >= settings->ack_every) {
        return true;
    }
    const bool fills_window = cut->psn + 1 - requester->oldest_psn >= settings->window ||
                              vb_requester_flight(requester) + 1 >= vb_pacing_window(requester);
    return fills_window && !awaits_answer(requester);
}

static void note_asked(struct vb_requester *requester, const struct cut *cut, uint64_t now_ps)
{
    if (cut->psn == requester->next_psn) {
        requester->asked_psn = cut->psn + cut->psns;
        requester->unasked = 0;
    }
    vb_requester_start_timer(requester, now_ps);
    if (requester->settings->selective) {
        if (requester->recovery.probe_ps == VB_NEVER) {
            vb_recovery_start_probe(requester, now_ps);
        }
    } else if (!requester->is_timing && !cut->is_resent) {
        requester->is_timing = true;
        requester->timed_psn = cut->psn;
        requester->timed_ps = now_ps;
    }
}

static void note_sent(struct vb_requester *requester, const struct cut *cut, uint64_t now_ps)
{
    const bool wants_reply = vb_work_wants_reply(cut->work);
    for (uint32_t i = 0; requester->settings->selective && i < cut->psns; i++) {
        vb_recovery_on_sent(requester, cut->psn + i, wants_reply, now_ps);
    }
    if (cut->position == requester->started) {
        cut->work->first_psn = cut->psn;
        requester->started++;
    }
    if (cut->psn == requester->next_psn) {
        requester->next_psn += cut->psns;
        requester->current += cut->is_last;
    }
    if (cut->is_resent) {
        requester->settings->counters[VB_COUNT_PACKETS_RESENT]++;
    } else {
        requester->fresh_psn += cut->psns;
        requester->reads += wants_reply;
    }
}

/* False when nothing may be sent. */
static bool run_timers(struct vb_requester *requester, uint64_t now_ps)
{
    vb_pacing_catch_up(requester, now_ps);
    if (VB_UNLIKELY(now_ps >= requester->timeout_ps) && requester->error == IBV_WC_SUCCESS) {
        vb_requester_on_timeout(requester, now_ps);
    }
    if (requester->error != IBV_WC_SUCCESS || requester->waits_for_receiver) {
        return false;
    }
    if (VB_UNLIKELY(now_ps >= vb_min(requester->recovery.scan_ps, requester->recovery.probe_ps))) {
        if (requester->settings->selective) {
            vb_recovery_on_timer(requester, now_ps);
        } else {
            vb_requester_on_adaptive_timer(requester);
        }
    }
    return true;
}

bool vb_requester_next(struct vb_requester *requester, uint64_t now_ps, struct vb_packet *packet,
                       struct vb_span *source)
{
    requester->waits_for_pacing = false;
    if (!run_timers(requester, now_ps) ||
        (requester->recovery.lost == 0 && requester->current == requester->posted)) {
        return false;
    }
    const struct cut cut = requester->recovery.lost != 0
                               ? cut_lost(requester)
                               : cut_at(requester, requester->current, requester->next_psn);
    if (!may_send(requester, &cut)) {
        return false;
    }
    if (now_ps < requester->paced_ps) {
        requester->waits_for_pacing = true;
        return false;
    }

    describe(requester, &cut, packet, source);
    const bool is_reliable = vb_service_is_reliable(requester->settings->service);
    if (is_reliable && should_ask(requester, &cut)) {
        packet->flags |= VB_PACKET_ACK_REQUEST;
        note_asked(requester, &cut, now_ps);
    } else {
        requester->unasked++;
    }
    note_sent(requester, &cut, now_ps);
    if (!is_reliable) {
        requester->oldest = requester->current;
        requester->oldest_psn = requester->next_psn;
    }
    vb_pacing_on_sent(requester, packet->payload_bytes, now_ps);
    return true;
}
