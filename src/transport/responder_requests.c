/* Checking a request against the message in progress, and carrying it out. */
#include "transport/responder_parts.h"

static enum ibv_wr_opcode opcode_of(const struct vb_arrival *arrival)
{
    const bool has_immediate = (arrival->traits & VB_HAS_IMMEDIATE) != 0;
    if ((arrival->traits & VB_IS_WRITE) != 0) {
        return has_immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
    }
    if ((arrival->traits & VB_HAS_IETH) != 0) {
        return IBV_WR_SEND_WITH_INV;
    }
    switch (arrival->packet->opcode & VB_OPERATION_MASK) {
    case VB_OP_READ_REQUEST:
        return IBV_WR_RDMA_READ;
    case VB_OP_COMPARE_SWAP:
        return IBV_WR_ATOMIC_CMP_AND_SWP;
    case VB_OP_FETCH_ADD:
        return IBV_WR_ATOMIC_FETCH_AND_ADD;
    default:
        return has_immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
    }
}

static struct vb_fragment fragment_of(const struct vb_arrival *arrival)
{
    const struct vb_packet *packet = arrival->packet;
    return (struct vb_fragment){.opcode = opcode_of(arrival),
                                .packet = packet,
                                .payload = arrival->payload,
                                .address = packet->address,
                                .key = packet->key,
                                .length = (arrival->traits & VB_HAS_RETH) != 0 ? packet->length : 0,
                                .first = (arrival->traits & VB_IS_FIRST) != 0,
                                .last = (arrival->traits & VB_IS_LAST) != 0};
}

static enum ibv_wc_status call(struct vb_responder *responder, const struct vb_fragment *fragment,
                               uint64_t *original)
{
    const struct vb_transport_settings *settings = responder->settings;
    /* The packets' sizes have shown that the MTUs agree. */
    if (fragment->length > VB_MAX_MESSAGE_BYTES ||
        !vb_request_is_valid(settings->limits, vb_remote_access_for(fragment->opcode),
                             fragment->address, fragment->length, settings->limits.path_mtu)) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    return settings->calls == NULL ? IBV_WC_SUCCESS
                                   : settings->calls->execute(responder->user, fragment, original);
}

/* Such a write needs nothing from the packets before it. */
static bool stands_alone(const struct vb_responder *responder, const struct vb_arrival *arrival)
{
    return responder->settings->selective && responder->settings->relaxed_order &&
           (arrival->traits & VB_IS_WRITE) != 0 &&
           (arrival->packet->flags & VB_PACKET_SELECTIVE) != 0;
}

static uint64_t offset_in_open(const struct vb_responder *responder, uint32_t psn)
{
    return (uint64_t)(psn - responder->open.first_psn) *
           vb_mtu_bytes(responder->settings->limits.path_mtu);
}

static bool continues_open(const struct vb_responder *responder, const struct vb_arrival *arrival)
{
    return (arrival->traits & responder->open.kind) != 0 &&
           arrival->packet->number == responder->open.number;
}

enum ibv_wc_status vb_request_place(struct vb_responder *responder,
                                    const struct vb_arrival *arrival)
{
    struct vb_fragment fragment = fragment_of(arrival);
    const uint32_t mtu = vb_mtu_bytes(responder->settings->limits.path_mtu);
    const uint32_t bytes = arrival->packet->payload_bytes;
    bool has_length = (arrival->traits & VB_IS_WRITE) != 0;
    uint64_t length = fragment.length;
    uint64_t offset = 0;
    if (!fragment.first && stands_alone(responder, arrival)) {
        offset = arrival->packet->offset;
        has_length = false;
    } else if (!fragment.first) {
        if (!continues_open(responder, arrival)) {
            return IBV_WC_REM_INV_REQ_ERR;
        }
        offset = offset_in_open(responder, arrival->psn);
        length = responder->open.length;
        fragment.address = responder->open.address;
        fragment.key = responder->open.key;
    }

    const uint64_t end = offset + bytes;
    const bool fits = fragment.last ? bytes <= mtu && (bytes != 0 || fragment.first) &&
                                          (!has_length || end == length)
                                    : bytes == mtu && (!has_length || end < length);
    if (!fits || end > VB_MAX_MESSAGE_BYTES) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    fragment.offset = (uint32_t)offset;
    uint64_t unused = 0;
    const enum ibv_wc_status status = call(responder, &fragment, &unused);
    if (status == IBV_WC_SUCCESS && fragment.last && (arrival->traits & VB_IS_WRITE) != 0) {
        responder->settings->counters[VB_COUNT_RX_WRITE_REQUESTS]++;
    }
    return status;
}

bool vb_request_may_pass(const struct vb_responder *responder, const struct vb_arrival *arrival)
{
    if (stands_alone(responder, arrival)) {
        return (arrival->traits & VB_HAS_IMMEDIATE) == 0;
    }
    /* A later message's middle has a smaller offset than its distance from this one's start. */
    return (arrival->traits & (VB_IS_FIRST | VB_IS_LAST)) == 0 &&
           continues_open(responder, arrival) &&
           arrival->packet->offset == offset_in_open(responder, arrival->psn);
}

static struct vb_owed_reply *reply_at(struct vb_replies *replies, uint32_t position)
{
    return &replies->queue[position % VB_COUNT(replies->queue)];
}

static void queue_reply(struct vb_responder *responder, const struct vb_arrival *arrival,
                        uint64_t original, bool is_repeat)
{
    const struct vb_packet *packet = arrival->packet;
    const bool is_atomic = (arrival->traits & VB_HAS_ATOMIC_ETH) != 0;
    *reply_at(responder->replies, responder->replies->tail++) =
        (struct vb_owed_reply){.source = {packet->address, packet->key, packet->number},
                               .original = original,
                               .psn = arrival->psn,
                               .bytes = is_atomic ? 0 : packet->length,
                               .flags = packet->flags & VB_PACKET_RESENT,
                               .is_atomic = is_atomic,
                               .is_repeat = is_repeat};
}

static uint32_t psns_of(const struct vb_responder *responder, uint32_t bytes)
{
    return vb_packet_count(bytes, responder->settings->limits.path_mtu);
}

static enum ibv_wc_status execute_with_reply(struct vb_responder *responder,
                                             const struct vb_arrival *arrival)
{
    const struct vb_transport_settings *settings = responder->settings;
    struct vb_replies *replies = responder->replies;
    const struct vb_fragment fragment = fragment_of(arrival);
    const uint32_t psns = psns_of(responder, fragment.length);
    if (replies == NULL || replies->tail - replies->head == VB_COUNT(replies->queue) ||
        (settings->selective && psns > settings->window)) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    uint64_t original = 0;
    const enum ibv_wc_status status = call(responder, &fragment, &original);
    if (status != IBV_WC_SUCCESS) {
        return status;
    }
    if (fragment.opcode == IBV_WR_RDMA_READ) {
        settings->counters[VB_COUNT_RX_READ_REQUESTS]++;
    } else {
        settings->counters[VB_COUNT_RX_ATOMIC_REQUESTS]++;
        replies->results[replies->atomics++ % VB_MOST_READS] =
            (struct vb_atomic_result){original, arrival->psn};
    }
    queue_reply(responder, arrival, original, false);
    responder->expected_psn += psns;
    responder->messages++;
    return IBV_WC_SUCCESS;
}

enum ibv_wc_status vb_request_execute(struct vb_responder *responder,
                                      const struct vb_arrival *arrival)
{
    const struct vb_packet *packet = arrival->packet;
    const bool is_alone = stands_alone(responder, arrival);
    if (responder->open.kind != 0 && ((arrival->traits & VB_IS_FIRST) != 0 || is_alone)) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    if ((arrival->traits & VB_HAS_PAYLOAD) == 0) {
        return execute_with_reply(responder, arrival);
    }
    const enum ibv_wc_status status = vb_request_place(responder, arrival);
    if (status != IBV_WC_SUCCESS) {
        return status;
    }
    responder->expected_psn++;
    if ((arrival->traits & VB_IS_LAST) != 0) {
        responder->open.kind = 0;
        responder->messages++;
    } else if ((arrival->traits & VB_IS_FIRST) != 0 && !is_alone) {
        responder->open =
            (struct vb_open_message){.address = packet->address,
                                     .key = packet->key,
                                     .length = packet->length,
                                     .first_psn = arrival->psn,
                                     .number = packet->number,
                                     .kind = arrival->traits & (VB_IS_SEND | VB_IS_WRITE)};
    }
    return IBV_WC_SUCCESS;
}

static bool recall_atomic(const struct vb_replies *replies, uint32_t psn, uint64_t *original)
{
    for (uint32_t i = 0; i < vb_min(replies->atomics, VB_MOST_READS); i++) {
        if (replies->results[i].psn == psn) {
            *original = replies->results[i].original;
            return true;
        }
    }
    return false;
}

/* A requester that went back discards all that follows the gap, and will ask for it again.
 * False: the reply for `psn` has yet to leave anyway. */
static bool drop_replies_from(struct vb_responder *responder, uint32_t psn)
{
    struct vb_replies *replies = responder->replies;
    for (; replies->tail != replies->head; replies->tail--) {
        const struct vb_owed_reply *last = reply_at(replies, replies->tail - 1);
        if (vb_psn_before(last->psn, psn)) {
            return psn - last->psn >= psns_of(responder, last->bytes);
        }
    }
    return true;
}

/* A duplicate may be stale, and its key gone since, so one that fails is dropped in silence. */
void vb_request_repeat(struct vb_responder *responder, const struct vb_arrival *arrival)
{
    struct vb_replies *replies = responder->replies;
    const struct vb_fragment fragment = fragment_of(arrival);
    uint64_t original = 0;
    if (replies == NULL ||
        psns_of(responder, fragment.length) > responder->expected_psn - arrival->psn) {
        return;
    }
    if (fragment.opcode == IBV_WR_RDMA_READ
            ? call(responder, &fragment, &original) != IBV_WC_SUCCESS
            : !recall_atomic(replies, arrival->psn, &original)) {
        return;
    }
    if (!responder->settings->selective && !drop_replies_from(responder, arrival->psn)) {
        return;
    }
    /* New requests must always find room. */
    if (replies->tail - replies->head < VB_COUNT(replies->queue) - VB_MOST_READS) {
        queue_reply(responder, arrival, original, true);
    }
}
