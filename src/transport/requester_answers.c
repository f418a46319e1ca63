/* What ACKs, NAKs, read responses and CNPs mean to a requester. */
#include "transport/recovery.h"

struct answer {
    const struct vb_packet *packet;
    uint32_t psn;     /* On 32 bits. */
    bool is_in_range; /* That PSN is sent and unfinished. */
    bool is_reply;    /* To a read or an atomic. */
    bool is_nak;
    uint64_t now_ps;
};

/* Every answer shows that the responder has executed all before this. */
static uint32_t executed_by(const struct answer *answer)
{
    return answer->psn + (answer->is_nak || answer->is_reply ? 0 : 1);
}

/* False when the reply is not the one that its PSN calls for. */
static bool place_reply(struct vb_requester *requester, const struct answer *answer,
                        struct vb_span *destination)
{
    const uint32_t position = vb_requester_find(requester, answer->psn);
    const struct vb_work *work = vb_requester_work(requester, position);
    const uint32_t mtu = vb_requester_mtu(requester);
    const uint32_t offset = (answer->psn - work->first_psn) * mtu;
    const bool fits = (answer->packet->opcode & VB_OPERATION_MASK) == VB_OP_ATOMIC_ACK
                          ? vb_work_is_atomic(work)
                          : work->opcode == IBV_WR_RDMA_READ &&
                                answer->packet->payload_bytes == vb_min(work->length - offset, mtu);
    if (fits) {
        *destination = (struct vb_span){position, offset};
        return true;
    }
    requester->settings->counters[VB_COUNT_MALFORMED]++;
    if (answer->psn == requester->oldest_psn) {
        requester->error = IBV_WC_BAD_RESP_ERR;
    }
    return false;
}

static void on_nak(struct vb_requester *requester, const struct answer *answer)
{
    const uint8_t syndrome = answer->packet->syndrome;
    if ((syndrome & VB_SYNDROME_KIND) == VB_SYNDROME_RNR) {
        if (answer->psn == requester->oldest_psn) {
            vb_requester_on_rnr_nak(requester, syndrome & ~VB_SYNDROME_KIND, answer->now_ps);
        }
        return;
    }
    /* Replies that precede a fatal NAK may still be on their way, so its work fails in turn. */
    struct vb_work *work = vb_requester_work(requester, vb_requester_find(requester, answer->psn));
    switch (syndrome) {
    case VB_SYNDROME_SEQUENCE:
        vb_requester_on_gap(requester, VB_COUNT_PACKET_SEQ_ERR, answer->now_ps);
        break;
    case VB_SYNDROME_INVALID_REQUEST:
        work->status = IBV_WC_REM_INV_REQ_ERR;
        break;
    case VB_SYNDROME_ACCESS:
        work->status = IBV_WC_REM_ACCESS_ERR;
        break;
    case VB_SYNDROME_OPERATION:
        work->status = IBV_WC_REM_OP_ERR;
        break;
    default:
        requester->settings->counters[VB_COUNT_MALFORMED]++;
    }
}

/* The first PSN below `limit` that still wants its reply, or `limit`. */
static uint32_t first_awaited(const struct vb_requester *requester, uint32_t limit)
{
    for (uint32_t at = requester->oldest; requester->reads != 0 && at != requester->started; at++) {
        const struct vb_work *work = vb_requester_work(requester, at);
        if (!vb_psn_before(work->first_psn, limit)) {
            break;
        }
        if (vb_work_wants_reply(work)) {
            return at == requester->oldest ? requester->oldest_psn : work->first_psn;
        }
    }
    return limit;
}

static bool go_back_n(struct vb_requester *requester, const struct answer *answer,
                      struct vb_span *destination)
{
    if (!answer->is_in_range) {
        return false;
    }
    const uint32_t from = requester->oldest_psn;
    const uint32_t finished = first_awaited(requester, executed_by(answer));
    if (finished != from) {
        vb_requester_finish_before(requester, finished, answer->now_ps);
    }
    bool has_data = false;
    if (finished != executed_by(answer) ||
        (answer->is_reply && (answer->packet->flags & VB_PACKET_TRIMMED) != 0)) {
        vb_requester_on_gap(requester, VB_COUNT_IMPLIED_NAK_SEQ_ERR, answer->now_ps);
    } else if (answer->is_reply && place_reply(requester, answer, destination)) {
        has_data = true;
        vb_requester_finish_before(requester, answer->psn + 1, answer->now_ps);
    }

    uint64_t rtt_ps = 0;
    if (requester->is_timing && vb_psn_before(requester->timed_psn, requester->oldest_psn)) {
        requester->is_timing = false;
        rtt_ps = vb_max(answer->now_ps - requester->timed_ps, 1);
    }
    vb_pacing_on_answer(requester, answer->packet, requester->oldest_psn - from, rtt_ps,
                        answer->now_ps);
    return has_data;
}

static bool is_unfinished(const struct vb_requester *requester, uint32_t psn)
{
    return psn - requester->oldest_psn < requester->fresh_psn - requester->oldest_psn;
}

static uint32_t widen(const struct vb_requester *requester, uint32_t wire_psn)
{
    return requester->fresh_psn - vb_psn_distance(wire_psn, requester->fresh_psn);
}

static void mark_arrivals(struct vb_requester *requester, const struct vb_packet *ack)
{
    const uint32_t from = widen(requester, ack->arrived_from);
    for (uint64_t bits = ack->arrived; bits != 0; bits &= bits - 1) {
        const uint32_t psn = from + (uint32_t)__builtin_ctzll(bits);
        if (is_unfinished(requester, psn) && !vb_sent_at(requester, psn)->wants_reply) {
            vb_recovery_mark(requester, psn, VB_SENT_ARRIVED);
        }
    }
}

/* Gives the round trip of the packet that drew this answer, or 0. */
static uint64_t follow_cause(struct vb_requester *requester, const struct answer *answer,
                             uint32_t cause)
{
    const uint8_t flags = answer->packet->flags;
    if (requester->fresh_psn - cause - 1 >= requester->settings->window) {
        return 0;
    }
    if ((flags & VB_PACKET_TRIMMED) == 0) {
        return vb_recovery_time(requester, cause, (flags & VB_PACKET_RESENT) != 0, answer->now_ps);
    }
    /* A header jumps the queues, so its time says nothing of other packets. */
    if (is_unfinished(requester, cause) &&
        vb_sent_at(requester, cause)->state == VB_SENT_IN_FLIGHT) {
        vb_recovery_mark(requester, cause, VB_SENT_LOST);
        requester->settings->counters[VB_COUNT_PACKET_SEQ_ERR]++;
        vb_pacing_on_loss(requester, VB_CC_LOSS_TRIMMED, 1, answer->now_ps);
        /* It also shows that the responder is there. */
        requester->retry.timeouts = 0;
        requester->retry.out_of_tries = false;
    }
    return 0;
}

static bool selective_repeat(struct vb_requester *requester, const struct answer *answer,
                             struct vb_span *destination)
{
    const struct vb_packet *packet = answer->packet;
    const uint32_t known = requester->oldest_psn + requester->recovery.arrived;
    bool has_data = false;
    uint64_t rtt_ps = 0;
    if (answer->is_reply) {
        if (!answer->is_in_range || vb_sent_at(requester, answer->psn)->state == VB_SENT_ARRIVED) {
            return false;
        }
        if ((packet->flags & VB_PACKET_TRIMMED) == 0) {
            if (!place_reply(requester, answer, destination)) {
                return false;
            }
            has_data = true;
            vb_recovery_mark(requester, answer->psn, VB_SENT_ARRIVED);
        }
        rtt_ps = follow_cause(requester, answer, answer->psn);
    } else if ((packet->flags & VB_PACKET_SELECTIVE) != 0) {
        mark_arrivals(requester, packet);
        rtt_ps = follow_cause(requester, answer, widen(requester, packet->cause_psn));
    }
    if (answer->is_in_range && vb_psn_before(requester->executed_psn, executed_by(answer))) {
        requester->executed_psn = executed_by(answer);
    }
    vb_recovery_settle(requester, answer->now_ps);
    const uint32_t news = requester->oldest_psn + requester->recovery.arrived - known;
    if (news != 0 || rtt_ps != 0) {
        vb_pacing_on_answer(requester, packet, news, rtt_ps, answer->now_ps);
    }
    return has_data;
}

bool vb_requester_on_packet(struct vb_requester *requester, const struct vb_packet *packet,
                            uint64_t now_ps, struct vb_span *destination)
{
    const struct vb_transport_settings *settings = requester->settings;
    const unsigned traits = vb_opcode_traits(packet->opcode);
    if (requester->error != IBV_WC_SUCCESS) {
        return false;
    }
    vb_pacing_catch_up(requester, now_ps);
    if ((traits & VB_IS_CNP) != 0) {
        vb_pacing_on_cnp(requester, now_ps);
        return false;
    }
    if ((traits & VB_IS_ANSWER) == 0 || (packet->opcode & VB_SERVICE_MASK) != settings->service) {
        settings->counters[VB_COUNT_MALFORMED]++;
        return false;
    }
    const uint32_t psn = widen(requester, packet->psn);
    const bool is_reply = (packet->opcode & VB_OPERATION_MASK) != VB_OP_ACK;
    const struct answer answer = {.packet = packet,
                                  .psn = psn,
                                  .is_in_range = is_unfinished(requester, psn),
                                  .is_reply = is_reply,
                                  .is_nak = !is_reply && (packet->syndrome & VB_SYNDROME_KIND) != 0,
                                  .now_ps = now_ps};
    const bool has_data = settings->selective ? selective_repeat(requester, &answer, destination)
                                              : go_back_n(requester, &answer, destination);
    if (answer.is_nak && answer.is_in_range && requester->error == IBV_WC_SUCCESS) {
        on_nak(requester, &answer);
    }
    return has_data;
}
