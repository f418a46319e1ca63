/* What a responder sends: CNPs first, then replies in order, and last a NAK or an ACK, which must
 * not overtake the replies that it covers. */
#include "transport/responder_parts.h"

static struct vb_packet answer(const struct vb_responder *responder, enum vb_operation operation,
                               uint32_t psn, uint8_t syndrome)
{
    const bool has_aeth = operation != VB_OP_READ_MIDDLE;
    return (struct vb_packet){.psn = psn & VB_PSN_MASK,
                              .dest_qp = responder->qp_number,
                              .opcode = (uint8_t)(responder->settings->service + operation),
                              .syndrome = has_aeth ? syndrome : 0,
                              .msn = has_aeth ? responder->messages & VB_PSN_MASK : 0};
}

static void next_reply(struct vb_responder *responder, struct vb_packet *packet,
                       struct vb_read_source *source)
{
    struct vb_replies *replies = responder->replies;
    struct vb_owed_reply *reply = &replies->queue[replies->head % VB_COUNT(replies->queue)];
    const uint32_t bytes = vb_min(reply->bytes, vb_mtu_bytes(responder->settings->limits.path_mtu));
    const bool is_last = bytes == reply->bytes;
    enum vb_operation operation = is_last ? VB_OP_READ_ONLY : VB_OP_READ_FIRST;
    if (reply->is_atomic) {
        operation = VB_OP_ATOMIC_ACK;
    } else if (reply->has_begun) {
        operation = is_last ? VB_OP_READ_LAST : VB_OP_READ_MIDDLE;
    }
    *packet = answer(responder, operation, reply->psn, VB_SYNDROME_ACK);
    packet->flags = reply->flags;
    packet->original = reply->original;
    packet->payload_bytes = (uint16_t)bytes;
    *source = reply->source;

    replies->last_psn = reply->psn++;
    replies->last_was_repeat = reply->is_repeat;
    replies->head += is_last;
    reply->source.address += bytes;
    reply->bytes -= bytes;
    reply->has_begun = true;
}

static uint64_t arrivals_from(const struct vb_responder *responder, uint32_t psn)
{
    const unsigned shift = psn % 64;
    uint64_t bits = vb_early_at(responder, psn)->arrived >> shift;
    if (shift != 0) {
        bits |= vb_early_at(responder, psn + 64)->arrived << (64 - shift);
    }
    return bits;
}

/* False when more ACKs are needed to tell of all that came early. */
static bool tell_arrivals(struct vb_responder *responder, struct vb_packet *ack)
{
    const uint32_t expected = responder->expected_psn;
    const uint32_t to = responder->unreported_to;
    uint32_t from = responder->unreported_from;
    responder->unreported_from = to;
    if (responder->early_count == 0 || from == to || !vb_psn_before(expected, to)) {
        return true;
    }
    /* It reaches as far back as it can, which makes up for ACKs that were lost. */
    from = to - from > 64 ? from : to - 64;
    from = vb_psn_before(from, expected) ? expected : from;
    ack->arrived_from = from & VB_PSN_MASK;
    ack->arrived = arrivals_from(responder, from);
    if (to - from <= 64) {
        return true;
    }
    responder->unreported_from = from + 64;
    return false;
}

static void next_ack(struct vb_responder *responder, struct vb_packet *ack)
{
    *ack = answer(responder, VB_OP_ACK, responder->expected_psn - 1, VB_SYNDROME_ACK);
    ack->load = responder->load;
    if (responder->settings->selective) {
        ack->flags = VB_PACKET_SELECTIVE;
        /* Only the last names its cause, or the requester would judge losses on half the news. */
        if (!tell_arrivals(responder, ack)) {
            ack->cause_psn = (responder->expected_psn + VB_PSN_HALF) & VB_PSN_MASK;
            return;
        }
        ack->cause_psn = responder->cause_psn;
        ack->flags |= responder->ack_flags;
    }
    ack->flags |= responder->ack_flags & VB_PACKET_ECHO;
    responder->ack_flags = 0;
    responder->ack_due = false;
}

bool vb_responder_next(struct vb_responder *responder, struct vb_packet *packet,
                       struct vb_read_source *source)
{
    if (VB_UNLIKELY(responder->cnp_due)) {
        responder->cnp_due = false;
        responder->settings->counters[VB_COUNT_NP_CNP_SENT]++;
        *packet = (struct vb_packet){
            .dest_qp = responder->qp_number, .opcode = VB_OPCODE_CNP, .flags = VB_PACKET_ECHO};
    } else if (responder->replies != NULL && responder->replies->head != responder->replies->tail) {
        next_reply(responder, packet, source);
    } else if (VB_UNLIKELY(responder->nak != 0)) {
        *packet = answer(responder, VB_OP_ACK, responder->nak_psn, responder->nak);
        responder->nak = 0;
        responder->ack_due &=
            responder->settings->selective && responder->failure == IBV_WC_SUCCESS;
    } else if (responder->ack_due) {
        next_ack(responder, packet);
    } else {
        return false;
    }
    return true;
}

void vb_responder_on_read_fault(struct vb_responder *responder)
{
    struct vb_replies *replies = responder->replies;
    if (!replies->last_was_repeat) {
        replies->head = replies->tail;
        responder->failure = IBV_WC_REM_ACCESS_ERR;
        responder->nak = VB_SYNDROME_ACCESS;
        responder->nak_psn = replies->last_psn;
    }
}
