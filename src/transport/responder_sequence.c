/* What a responder does with a packet, by where its PSN stands. */
#include "transport/responder_parts.h"

#include <string.h>

void vb_responder_init(struct vb_responder *responder, const struct vb_responder_setup *setup)
{
    *responder = (struct vb_responder){.settings = setup->settings,
                                       .user = setup->user,
                                       .replies = setup->replies,
                                       .early = setup->early,
                                       .qp_number = setup->qp_number,
                                       .expected_psn = setup->first_psn};
    if (setup->replies != NULL) {
        setup->replies->head = setup->replies->tail = 0;
        setup->replies->atomics = 0;
    }
    if (setup->settings->selective) {
        memset(setup->early, 0, setup->settings->window / 64 * sizeof *setup->early);
    }
}

static void send_nak(struct vb_responder *responder, uint8_t syndrome)
{
    responder->nak = syndrome;
    responder->nak_psn = responder->expected_psn;
    responder->gap_is_known = true;
}

VB_COLD static void refuse(struct vb_responder *responder, enum ibv_wc_status status)
{
    if (status == IBV_WC_RNR_RETRY_EXC_ERR) {
        responder->settings->counters[VB_COUNT_OUT_OF_BUFFER]++;
        send_nak(responder, VB_SYNDROME_RNR | responder->settings->min_rnr_timer);
    } else if (status != IBV_WC_RETRY_EXC_ERR) {
        responder->failure = status;
        send_nak(responder, status == IBV_WC_REM_INV_REQ_ERR  ? VB_SYNDROME_INVALID_REQUEST
                            : status == IBV_WC_REM_ACCESS_ERR ? VB_SYNDROME_ACCESS
                                                              : VB_SYNDROME_OPERATION);
    }
}

static bool has_arrived(const struct vb_responder *responder, uint32_t psn)
{
    return (vb_early_at(responder, psn)->arrived & vb_early_bit(psn)) != 0;
}

static void forget_early(struct vb_responder *responder, uint32_t psn)
{
    struct vb_early *early = vb_early_at(responder, psn);
    const uint64_t others = ~vb_early_bit(psn);
    responder->early_count -= has_arrived(responder, psn);
    *early = (struct vb_early){early->arrived & others, early->held & others,
                               early->ends_message & others};
}

static bool take_expected(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    const enum ibv_wc_status status = vb_request_execute(responder, arrival);
    if (VB_UNLIKELY(status != IBV_WC_SUCCESS)) {
        refuse(responder, status);
        return false;
    }
    /* Only a faulty requester sends packets with the PSNs of a read's responses. */
    for (uint32_t psn = arrival->psn; responder->early_count != 0 && psn != responder->expected_psn;
         psn++) {
        forget_early(responder, psn);
    }
    responder->nak = 0;
    responder->gap_is_known = false;
    if ((arrival->packet->flags & VB_PACKET_ACK_REQUEST) != 0 &&
        (arrival->traits & VB_HAS_PAYLOAD) != 0) {
        responder->ack_due = true;
    }
    return true;
}

/* A gap has closed: moves on over what came early. */
static void take_early(struct vb_responder *responder)
{
    const struct vb_transport_settings *settings = responder->settings;
    while (has_arrived(responder, responder->expected_psn)) {
        const uint32_t psn = responder->expected_psn;
        const struct vb_early known = *vb_early_at(responder, psn);
        forget_early(responder, psn);
        if ((known.held & vb_early_bit(psn)) == 0) {
            const bool ends_message = (known.ends_message & vb_early_bit(psn)) != 0;
            responder->expected_psn++;
            responder->messages += ends_message;
            responder->ack_due |= ends_message || responder->early_count == 0;
            continue;
        }
        struct vb_packet packet;
        const void *payload =
            settings->calls->release(responder->user, psn & (settings->window - 1), &packet);
        const struct vb_arrival held = {&packet, payload, psn, vb_opcode_traits(packet.opcode)};
        responder->ack_due = true;
        if (!take_expected(responder, &held)) {
            return;
        }
    }
}

static void report_early(struct vb_responder *responder, uint32_t psn)
{
    if (responder->unreported_from == responder->unreported_to) {
        responder->unreported_from = psn;
        responder->unreported_to = psn + 1;
    } else if (vb_psn_before(psn, responder->unreported_from)) {
        responder->unreported_from = psn;
    } else if (!vb_psn_before(psn, responder->unreported_to)) {
        responder->unreported_to = psn + 1;
    }
}

/* False when the packet is neither placed nor held. */
static bool keep_early(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    const struct vb_transport_settings *settings = responder->settings;
    struct vb_early *early = vb_early_at(responder, arrival->psn);
    const uint64_t bit = vb_early_bit(arrival->psn);
    if (vb_request_may_pass(responder, arrival)) {
        const enum ibv_wc_status status = vb_request_place(responder, arrival);
        if (VB_LIKELY(status == IBV_WC_SUCCESS)) {
            early->ends_message |= (arrival->traits & VB_IS_LAST) != 0 ? bit : 0;
            return true;
        }
        /* A send's receive has failed with it. A write's error can wait for its turn. */
        if ((arrival->traits & VB_IS_SEND) != 0) {
            refuse(responder, status);
            return false;
        }
    }
    if (settings->calls == NULL || settings->calls->hold == NULL ||
        !settings->calls->hold(responder->user, arrival->psn & (settings->window - 1),
                               arrival->packet, arrival->payload)) {
        return false;
    }
    early->held |= bit;
    return true;
}

static void on_early(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    const struct vb_transport_settings *settings = responder->settings;
    if (!settings->selective) {
        if (!responder->gap_is_known) {
            settings->counters[VB_COUNT_OUT_OF_SEQUENCE]++;
            send_nak(responder, VB_SYNDROME_SEQUENCE);
        }
        return;
    }
    if (arrival->psn - responder->expected_psn >= settings->window) {
        settings->counters[VB_COUNT_OUT_OF_SEQUENCE]++;
        return;
    }
    if (has_arrived(responder, arrival->psn)) {
        settings->counters[VB_COUNT_DUPLICATE_REQUEST]++;
    } else if (keep_early(responder, arrival)) {
        settings->counters[VB_COUNT_OUT_OF_SEQUENCE] += responder->early_count++ == 0;
        vb_early_at(responder, arrival->psn)->arrived |= vb_early_bit(arrival->psn);
    }
    report_early(responder, arrival->psn);
    responder->ack_due |= (arrival->packet->flags & VB_PACKET_ACK_REQUEST) != 0;
}

static void note_cause(struct vb_responder *responder, const struct vb_packet *packet)
{
    const uint8_t echoed = VB_PACKET_RESENT | VB_PACKET_TRIMMED;
    if ((responder->ack_flags & VB_PACKET_TRIMMED) == 0) {
        responder->cause_psn = packet->psn;
        responder->ack_flags = (responder->ack_flags & ~echoed) | (packet->flags & echoed);
    }
    responder->load = packet->load;
}

static void on_reliable(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    const bool selective = responder->settings->selective;
    const bool is_duplicate = vb_psn_before(arrival->psn, responder->expected_psn);
    note_cause(responder, arrival->packet);
    if (VB_UNLIKELY((arrival->packet->flags & VB_PACKET_TRIMMED) != 0)) {
        responder->ack_due |= selective || is_duplicate;
        if (!selective && !is_duplicate) {
            on_early(responder, arrival);
        }
    } else if (VB_LIKELY(arrival->psn == responder->expected_psn)) {
        if (take_expected(responder, arrival) && responder->early_count != 0) {
            take_early(responder);
        }
    } else if (!is_duplicate) {
        on_early(responder, arrival);
    } else {
        responder->settings->counters[VB_COUNT_DUPLICATE_REQUEST]++;
        if ((arrival->traits & VB_HAS_PAYLOAD) != 0) {
            responder->ack_due = true;
        } else {
            vb_request_repeat(responder, arrival);
        }
    }
}

/* A first packet is always in sequence. Whatever goes wrong costs the message, and no more. */
static void on_unreliable(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    const struct vb_transport_settings *settings = responder->settings;
    if ((arrival->traits & VB_HAS_DETH) != 0) {
        if (arrival->packet->key != settings->qkey) {
            settings->counters[VB_COUNT_QKEY_VIOLATIONS]++;
            return;
        }
        responder->qp_number = arrival->packet->number;
    } else if (arrival->psn != responder->expected_psn && responder->open.kind != 0) {
        settings->counters[VB_COUNT_OUT_OF_SEQUENCE]++;
        responder->open.kind = 0;
    }
    if ((arrival->traits & VB_IS_FIRST) != 0) {
        responder->open.kind = 0;
        responder->expected_psn = arrival->psn;
    }
    const enum ibv_wc_status status = (arrival->packet->flags & VB_PACKET_TRIMMED) != 0
                                          ? IBV_WC_RETRY_EXC_ERR
                                          : vb_request_execute(responder, arrival);
    if (status != IBV_WC_SUCCESS) {
        settings->counters[VB_COUNT_OUT_OF_BUFFER] += status == IBV_WC_RNR_RETRY_EXC_ERR;
        responder->open.kind = 0;
    }
}

static void on_marked(struct vb_responder *responder, uint64_t now_ps)
{
    const struct vb_transport_settings *settings = responder->settings;
    settings->counters[VB_COUNT_NP_ECN_MARKED_ROCE_PACKETS]++;
    if (!settings->sends_cnps) {
        responder->ack_flags |= VB_PACKET_ECHO;
        responder->ack_due = vb_service_is_reliable(settings->service);
    } else if (now_ps >= responder->next_cnp_ps) {
        responder->next_cnp_ps = now_ps + settings->cnp_interval_ps;
        responder->cnp_due = true;
    }
}

void vb_responder_on_packet(struct vb_responder *responder, const struct vb_packet *packet,
                            const void *payload, uint64_t now_ps)
{
    const struct vb_transport_settings *settings = responder->settings;
    const uint32_t ahead = vb_psn_distance(responder->expected_psn, packet->psn);
    const struct vb_arrival arrival = {.packet = packet,
                                       .payload = payload,
                                       .psn = responder->expected_psn + ahead -
                                              (ahead < VB_PSN_HALF ? 0 : VB_PSN_MASK + 1),
                                       .traits = vb_opcode_traits(packet->opcode)};
    if (VB_UNLIKELY(responder->failure != IBV_WC_SUCCESS)) {
        return;
    }
    if (VB_UNLIKELY(arrival.traits == 0 || (arrival.traits & VB_IS_ANSWER) != 0 ||
                    (packet->opcode & VB_SERVICE_MASK) != settings->service)) {
        settings->counters[VB_COUNT_MALFORMED]++;
        return;
    }
    if (VB_UNLIKELY((packet->flags & VB_PACKET_MARKED) != 0)) {
        on_marked(responder, now_ps);
    }
    if (vb_service_is_reliable(settings->service)) {
        on_reliable(responder, &arrival);
    } else {
        on_unreliable(responder, &arrival);
    }
}
