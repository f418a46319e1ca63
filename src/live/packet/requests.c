/* Carries out a request's fragments, with the direct path's own keys, receives and completions. */
#include "live/packet/receiver.h"

#include "live/adapter/route.h"
#include "transport/qp_state.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

struct vb_held {
    struct vb_packet packet;
    uint8_t payload[];
};

/* One fragment, during the visit to the process that has the memory. */
struct exchange {
    struct vb_receiver *receiver;
    const struct vb_fragment *fragment;
    struct vb_target holder; /* The queue pair itself, or its XRC shared receive queue. */
    struct vb_key_user user;
    struct vb_message message;
};

/* Begins the visit, which the caller must end whatever this gives. */
static enum ibv_wc_status enter(struct exchange *exchange, uint32_t srq_number)
{
    const struct vb_target *target = &exchange->receiver->target;
    struct vb_target *holder = &exchange->holder;
    *holder = *target;
    if (exchange->receiver->settings.service == VB_SERVICE_XRC &&
        !vb_target_find_xrc_receiver(target, srq_number, holder)) {
        return IBV_WC_REM_INV_REQ_ERR;
    }
    holder->visit.is_home = holder->visit.process == vb_self.id;
    exchange->user =
        (struct vb_key_user){holder->visit.process, holder->record->pd, target->number};
    vb_message_init(&exchange->message);
    return vb_target_enter(holder, vb_station.visitor) ? IBV_WC_SUCCESS : IBV_WC_RETRY_EXC_ERR;
}

static enum ibv_wc_status status_of(enum vb_transferred result)
{
    return result == VB_TRANSFERRED       ? IBV_WC_SUCCESS
           : result == VB_TRANSFER_DENIED ? IBV_WC_REM_ACCESS_ERR
                                          : IBV_WC_RETRY_EXC_ERR;
}

/* A whole message is checked at its start, so that a denied request changes nothing. */
static bool key_allows(const struct exchange *exchange, unsigned needed)
{
    const struct vb_fragment *fragment = exchange->fragment;
    struct vb_place place;
    return fragment->length == 0 || vb_key_follow(fragment->key, exchange->user, fragment->address,
                                                  fragment->length, needed, &place) != NULL;
}

static void add_payload(struct exchange *exchange)
{
    const struct vb_fragment *fragment = exchange->fragment;
    if (fragment->packet->payload_bytes != 0) {
        vb_message_add(&exchange->message, (void *)fragment->payload,
                       fragment->packet->payload_bytes);
    }
}

static enum ibv_wc_status deliver(struct exchange *exchange, struct vb_delivery delivery)
{
    const struct vb_fragment *fragment = exchange->fragment;
    const struct vb_packet *packet = fragment->packet;
    struct ibv_send_wr request;
    request.opcode = fragment->opcode;
    request.send_flags = (packet->flags & VB_PACKET_SOLICITED) != 0 ? IBV_SEND_SOLICITED : 0;
    request.imm_data =
        fragment->opcode == IBV_WR_SEND_WITH_INV ? packet->immediate : htonl(packet->immediate);
    add_payload(exchange);
    delivery.target = &exchange->receiver->target;
    delivery.receiver = &exchange->holder;
    delivery.message = &exchange->message;
    delivery.request = &request;
    delivery.open = &exchange->receiver->receive;
    delivery.offset = fragment->offset;
    delivery.is_partial = !fragment->last;
    return vb_deliver(&delivery);
}

static enum ibv_wc_status deliver_datagram(struct exchange *exchange)
{
    const struct vb_frame *frame = exchange->receiver->frame;
    const struct vb_frame_address *address = &frame->address;
    const struct vb_port_state *port =
        vb_adapter_port(vb_fabric_adapter(vb_self.fabric, exchange->holder.record->adapter));
    const bool has_path_bits = frame->packet.dest_qp != VB_MULTICAST_QPN;
    const struct vb_datagram_source source = {
        .qpn = frame->packet.number,
        .lid = address->slid,
        .sl = address->is_ethernet ? (uint8_t)address->route.kind : address->sl,
        .path_bits = has_path_bits ? address->dlid & ((1U << port->lmc) - 1) : 0};
    uint8_t route_header[VB_GRH_BYTES] = {0};
    if (address->is_global) {
        const size_t used = address->route.kind == VB_ROUTE_IPV4 ? VB_IPV4_BYTES : VB_GRH_BYTES;
        memcpy(route_header + VB_GRH_BYTES - used, frame->route_header, used);
        vb_message_add(&exchange->message, route_header, VB_GRH_BYTES);
    }
    return deliver(exchange,
                   (struct vb_delivery){.source = &source, .has_route_header = address->is_global});
}

static enum ibv_wc_status do_write(struct exchange *exchange)
{
    const struct vb_fragment *fragment = exchange->fragment;
    const struct ibv_sge range = {fragment->address + fragment->offset,
                                  fragment->packet->payload_bytes, fragment->key};
    const struct vb_remote_buffers remote = {
        .sges = &range, .user = exchange->user, .needed = IBV_ACCESS_REMOTE_WRITE};
    const bool ends_receive = fragment->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    const bool is_reliable = vb_service_is_reliable(exchange->receiver->settings.service);
    /* On a reliable connection a bad key also fails the receive, if the packet has used one. */
    if (!(ends_receive && is_reliable) && !key_allows(exchange, IBV_ACCESS_REMOTE_WRITE)) {
        return IBV_WC_REM_ACCESS_ERR;
    }
    if (ends_receive) {
        return deliver(exchange, (struct vb_delivery){.written = &remote});
    }
    add_payload(exchange);
    return status_of(vb_transfer(&exchange->holder, &exchange->message, &remote, true));
}

static enum ibv_wc_status do_atomic(const struct exchange *exchange, uint64_t *original)
{
    const struct vb_packet *packet = exchange->fragment->packet;
    const bool swaps = exchange->fragment->opcode == IBV_WR_ATOMIC_CMP_AND_SWP;
    const struct vb_atomic operation = {.compare = swaps,
                                        .operand = swaps ? packet->compare : packet->swap_add,
                                        .swap = packet->swap_add};
    const struct ibv_sge word = {packet->address, VB_ATOMIC_BYTES, packet->key};
    return status_of(
        vb_transfer_atomic(&exchange->holder, word, exchange->user, operation, original));
}

static enum ibv_wc_status carry_out(struct exchange *exchange, uint64_t *original)
{
    switch (vb_remote_access_for(exchange->fragment->opcode)) {
    case IBV_ACCESS_REMOTE_WRITE:
        return do_write(exchange);
    case IBV_ACCESS_REMOTE_READ:
        return key_allows(exchange, IBV_ACCESS_REMOTE_READ) ? IBV_WC_SUCCESS
                                                            : IBV_WC_REM_ACCESS_ERR;
    case IBV_ACCESS_REMOTE_ATOMIC:
        return do_atomic(exchange, original);
    default:
        return exchange->receiver->settings.service == VB_SERVICE_UD
                   ? deliver_datagram(exchange)
                   : deliver(exchange, (struct vb_delivery){0});
    }
}

static enum ibv_wc_status execute(void *user, const struct vb_fragment *fragment,
                                  uint64_t *original)
{
    struct vb_receiver *receiver = user;
    struct vb_target *target = &receiver->target;
    struct exchange exchange;
    exchange.receiver = receiver;
    exchange.fragment = fragment;
    for (;;) {
        enum ibv_wc_status status = enter(&exchange, fragment->packet->number);
        if (VB_LIKELY(status == IBV_WC_SUCCESS)) {
            status = carry_out(&exchange, original);
        }
        vb_visit_end(vb_station.visitor);
        /* A queue pair that was merely modified a moment ago must lose no packet by it. */
        const uint32_t version = atomic_load(&target->record->version);
        if (VB_LIKELY(status != IBV_WC_RETRY_EXC_ERR) || version == target->version ||
            !vb_qp_state_receives(atomic_load(&target->record->state)) ||
            (fragment->packet->opcode < VB_SERVICE_UD &&
             !atomic_load(&target->record->established))) {
            return status;
        }
        target->version = version;
        receiver->is_outdated = true;
    }
}

bool vb_receiver_read(struct vb_receiver *receiver, const struct vb_read_source *source,
                      uint8_t *bytes, uint32_t length)
{
    struct exchange exchange;
    exchange.receiver = receiver;
    /* What was asked for before the queue pair failed is still sent, so only the key counts. */
    bool is_read = enter(&exchange, source->number) != IBV_WC_REM_INV_REQ_ERR;
    if (is_read) {
        const struct ibv_sge range = {source->address, length, source->key};
        const struct vb_remote_buffers remote = {
            .sges = &range, .user = exchange.user, .needed = IBV_ACCESS_REMOTE_READ};
        vb_message_add(&exchange.message, bytes, length);
        is_read =
            vb_transfer(&exchange.holder, &exchange.message, &remote, false) == VB_TRANSFERRED;
    }
    vb_visit_end(vb_station.visitor);
    return is_read;
}

/* Held packets all have room for the largest payload, and come back here for the next. */
static struct {
    struct vb_held *packets[VB_WINDOW_PACKETS];
    uint32_t count;
} spare;

static void put_aside(struct vb_held *held)
{
    if (spare.count == VB_COUNT(spare.packets)) {
        free(spare.packets[--spare.count]);
    }
    spare.packets[spare.count++] = held;
}

static bool hold(void *user, uint32_t slot, const struct vb_packet *packet, const void *payload)
{
    struct vb_receiver *receiver = user;
    if (receiver->held == NULL &&
        (receiver->held = calloc(VB_WINDOW_PACKETS, sizeof(struct vb_held *))) == NULL) {
        return false;
    }
    struct vb_held **held = &receiver->held[slot];
    if (*held == NULL) {
        *held = spare.count != 0 ? spare.packets[--spare.count]
                                 : malloc(sizeof **held + VB_MAX_PAYLOAD_BYTES);
    }
    if (*held == NULL) {
        return false;
    }
    (*held)->packet = *packet;
    memcpy((*held)->payload, payload, packet->payload_bytes);
    return true;
}

static const void *release(void *user, uint32_t slot, struct vb_packet *packet)
{
    struct vb_receiver *receiver = user;
    struct vb_held *held = receiver->held[slot];
    receiver->held[slot] = NULL;
    put_aside(held);
    *packet = held->packet;
    return held->payload;
}

void vb_receiver_drop_held(struct vb_receiver *receiver)
{
    for (uint32_t slot = 0; receiver->held != NULL && slot < VB_WINDOW_PACKETS; slot++) {
        free(receiver->held[slot]);
    }
    free(receiver->held);
    receiver->held = NULL;
}

const struct vb_responder_calls vb_receiver_calls = {execute, hold, release};
