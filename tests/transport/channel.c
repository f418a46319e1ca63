#include "channel.h"

#include "unit.h"
#include "wire/crc.h"

#include <stdlib.h>

struct vb_frame_address framing(unsigned which)
{
    struct vb_error error;
    if (!vb_crc32_load(&error)) {
        exit(vb_error_report(&error));
    }
    struct vb_frame_address address;
    memset(&address, 0, sizeof address);
    address.pkey = 0x8001;
    address.is_global = which >= 1;
    address.is_ethernet = which >= 2;
    if (address.is_ethernet) {
        memcpy(address.destination_mac, "\x02\x01\x02\x03\x04\x05", VB_MAC_BYTES);
        memcpy(address.source_mac, "\x02\x06\x07\x08\x09\x0a", VB_MAC_BYTES);
    } else {
        address.dlid = 0x102;
        address.slid = 0x304;
        address.sl = 5;
        address.lane = 1;
    }
    struct vb_route_header *route = &address.route;
    if (which == 4) {
        route->source = (union ibv_gid){.raw = {[10] = 0xff, 0xff, 127, 0, 0, 2}};
        route->destination = (union ibv_gid){.raw = {[10] = 0xff, 0xff, 127, 0, 0, 3}};
    } else if (address.is_global) {
        route->source = (union ibv_gid){.raw = {0xfe, 0x80, [15] = 2}};
        route->destination = (union ibv_gid){.raw = {0xfe, 0x80, [15] = 3}};
        route->flow_label = 0x12345;
    }
    route->traffic_class = address.is_global ? 0x68 | VB_ECN_CAPABLE : 0;
    route->hop_limit = address.is_global ? 64 : 0;
    route->kind = which == 4 ? VB_ROUTE_IPV4 : which == 3 ? VB_ROUTE_IPV6 : VB_ROUTE_GRH;
    address.source_port = which >= 3 ? 0xc123 : 0;
    return address;
}

static uint64_t field_if(unsigned traits, unsigned wanted, struct vb_random *random)
{
    return (traits & wanted) != 0 ? vb_random_next(random) : 0;
}

static void fill_request(struct vb_packet *packet, unsigned traits, struct vb_random *random)
{
    const unsigned addressed = VB_HAS_RETH | VB_HAS_ATOMIC_ETH;
    packet->address = field_if(traits, addressed, random);
    packet->key = (uint32_t)field_if(traits, addressed | VB_HAS_DETH, random);
    packet->number = field_if(traits, VB_HAS_DETH | VB_HAS_XRCETH, random) & VB_QPN_MASK;
    if ((traits & VB_HAS_ATOMIC_ETH) != 0) {
        packet->swap_add = vb_random_next(random);
        packet->compare = vb_random_next(random);
        return;
    }
    packet->length = (uint32_t)field_if(traits, VB_HAS_RETH, random);
    packet->immediate = (uint32_t)field_if(traits, VB_HAS_IMMEDIATE | VB_HAS_IETH, random);
    packet->offset = (uint32_t)field_if(packet->flags, VB_PACKET_SELECTIVE, random);
}

struct vb_packet random_packet(uint8_t opcode, struct vb_random *random)
{
    const unsigned traits = vb_opcode_traits(opcode);
    const bool may_be_selective =
        (opcode & VB_OPERATION_MASK) == VB_OP_ACK || (traits & (VB_IS_SEND | VB_IS_WRITE)) != 0;
    struct vb_packet packet;
    memset(&packet, 0, sizeof packet);
    packet.opcode = opcode;
    packet.psn = vb_random_next(random) & VB_PSN_MASK;
    packet.dest_qp = 2 + (uint32_t)vb_random_below(random, VB_QPN_MASK - 2);
    packet.payload_bytes = field_if(traits, VB_HAS_PAYLOAD, random) % (VB_MAX_PAYLOAD_BYTES + 1);
    packet.flags =
        vb_random_next(random) & (VB_PACKET_ACK_REQUEST | VB_PACKET_SOLICITED | VB_PACKET_RESENT |
                                  VB_PACKET_ECHO | (may_be_selective ? VB_PACKET_SELECTIVE : 0));
    if ((traits & VB_IS_ANSWER) == 0) {
        fill_request(&packet, traits, random);
        return packet;
    }
    packet.syndrome = field_if(traits, VB_HAS_AETH, random) & 0x7f;
    packet.msn = field_if(traits, VB_HAS_AETH, random) & VB_PSN_MASK;
    packet.original = field_if(traits, VB_HAS_ATOMIC_ACK_ETH, random);
    packet.arrived = field_if(packet.flags, VB_PACKET_SELECTIVE, random);
    packet.arrived_from = field_if(packet.flags, VB_PACKET_SELECTIVE, random) & VB_PSN_MASK;
    packet.cause_psn = field_if(packet.flags, VB_PACKET_SELECTIVE, random) & VB_PSN_MASK;
    return packet;
}

uint32_t encode_frame(const struct vb_frame_address *address, const struct vb_packet *packet,
                      const void *payload, uint8_t *bytes)
{
    if (packet->payload_bytes != 0) {
        memcpy(bytes + vb_frame_header_bytes(address, packet), payload, packet->payload_bytes);
    }
    return vb_frame_encode(address, packet, bytes);
}

static struct parcel *add_parcel(struct channel *channel, uint64_t due_tick)
{
    struct parcel *parcel = channel->spare != NULL ? channel->spare : calloc(1, sizeof *parcel);
    if (parcel == NULL) {
        abort();
    }
    channel->spare = parcel->next;
    parcel->next = NULL;
    struct parcel **end = &channel->due[due_tick % CHANNEL_SLOTS];
    while (*end != NULL) {
        end = &(*end)->next;
    }
    channel->in_flight++;
    return *end = parcel;
}

void channel_send(struct channel *channel, const struct vb_packet *packet, const void *payload,
                  uint64_t tick)
{
    const struct vb_fate fate =
        vb_transit(&channel->hop, 1, packet->payload_bytes, &channel->random);
    channel->sent++;
    if (fate.end != VB_TRANSIT_ARRIVES) {
        return;
    }
    struct parcel *parcel = add_parcel(channel, tick + CHANNEL_DELAY + fate.passed_by);
    parcel->length = encode_frame(&channel->address, packet, payload, parcel->bytes);
    if (fate.is_duplicated) {
        const uint64_t late = vb_random_below(&channel->random, 4) == 0 ? CHANNEL_STRAGGLE : 0;
        struct parcel *copy = add_parcel(channel, tick + CHANNEL_DELAY + late);
        copy->length = encode_frame(&channel->address, packet, payload, copy->bytes);
    }
    if (fate.is_corrupt) {
        vb_corrupt(parcel->bytes, parcel->length, &channel->random);
    }
}

bool channel_receive(struct channel *channel, uint64_t tick, struct vb_frame *frame)
{
    for (struct parcel **due = &channel->due[tick % CHANNEL_SLOTS];; channel->refused++) {
        if (channel->taken != NULL) {
            channel->taken->next = channel->spare;
            channel->spare = channel->taken;
        }
        channel->taken = *due;
        if (*due == NULL) {
            return false;
        }
        *due = channel->taken->next;
        channel->in_flight--;
        if (vb_frame_decode(channel->taken->bytes, channel->taken->length,
                            channel->address.is_ethernet, frame) == VB_FRAME_GOOD) {
            return true;
        }
    }
}

void channel_close(struct channel *channel)
{
    struct vb_frame frame;
    for (uint64_t tick = 0; tick < CHANNEL_SLOTS; tick++) {
        while (channel_receive(channel, tick, &frame)) {
        }
    }
    while (channel->spare != NULL) {
        struct parcel *parcel = channel->spare;
        channel->spare = parcel->next;
        free(parcel);
    }
}
