#include "wire/frame.h"

#include "base/compiler.h"
#include "wire/crc.h"
#include "wire/cursor.h"
#include "wire/extensions.h"

#include <net/ethernet.h>
#include <netinet/in.h>

enum {
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,

    /* The BTH's second byte, its fifth, and its ninth. The last two bits are reserved ones. */
    SOLICITED = 0x80,
    MIGRATED = 0x40,
    FECN = 0x80,
    BECN = 0x40,
    ACK_REQUEST = 0x80,
    SELECTIVE = 0x01,
    RESENT = 0x02,
};

/* Where the route header and the BTH start. They are equal when there is no route header. */
struct layout {
    uint32_t route;
    uint32_t bth;
};

static struct layout layout_of(const struct vb_frame_address *address)
{
    static const uint8_t route_bytes[] = {[VB_ROUTE_GRH] = VB_GRH_BYTES,
                                          [VB_ROUTE_IPV6] = VB_GRH_BYTES + VB_UDP_BYTES,
                                          [VB_ROUTE_IPV4] = VB_IPV4_BYTES + VB_UDP_BYTES};
    const uint32_t route = address->is_ethernet ? ETHER_HDR_LEN : VB_LRH_BYTES;
    return (struct layout){route,
                           route + (address->is_global ? route_bytes[address->route.kind] : 0)};
}

uint32_t vb_frame_header_bytes(const struct vb_frame_address *address,
                               const struct vb_packet *packet)
{
    return layout_of(address).bth + VB_BTH_BYTES + vb_packet_extension_bytes(packet);
}

/* The ICRC takes as ones whatever a switch or router may change, which for a global packet includes
 * the whole LRH. RoCE has no LRH, and counts those ones all the same. */
static uint32_t icrc_of(const struct vb_frame_address *address, const uint8_t *bytes, uint32_t end)
{
    const struct layout layout = layout_of(address);
    const uint32_t route_bytes = layout.bth - layout.route;
    /* A short frame is copied whole, since each call on the library has a price. */
    uint8_t masked[256];
    const uint32_t covered = end - layout.route;
    const uint32_t copied =
        covered <= sizeof masked - VB_LRH_BYTES ? covered : route_bytes + VB_BTH_BYTES;
    uint8_t *route = masked + VB_LRH_BYTES;
    memset(masked, 0xff, VB_LRH_BYTES);
    memcpy(route, bytes + layout.route, copied);
    if (address->is_global && address->route.kind == VB_ROUTE_IPV4) {
        route[1] = route[8] = route[10] = route[11] = 0xff; /* Service, time to live, checksum. */
    } else if (!address->is_global) {
        memcpy(masked, bytes, VB_LRH_BYTES);
        masked[0] |= 0xf0; /* The lane. */
    } else {
        route[0] |= 0x0f;
        route[1] = route[2] = route[3] = route[7] = 0xff; /* Class, flow label, hop limit. */
    }
    if (address->route.kind != VB_ROUTE_GRH) {
        route[route_bytes - 2] = route[route_bytes - 1] = 0xff; /* UDP's checksum. */
    }
    route[route_bytes + 4] = 0xff;
    const uint32_t crc = vb_crc32(0, masked, VB_LRH_BYTES + copied);
    return copied == covered ? crc : vb_crc32(crc, bytes + layout.route + copied, covered - copied);
}

static void encode_link(const struct vb_frame_address *address, uint32_t length, uint8_t *at)
{
    static const uint16_t ethertypes[] = {[VB_ROUTE_GRH] = VB_ETHERTYPE_ROCE_V1,
                                          [VB_ROUTE_IPV6] = ETHERTYPE_IPV6,
                                          [VB_ROUTE_IPV4] = ETHERTYPE_IP};
    if (address->is_ethernet) {
        memcpy(at, address->destination_mac, VB_MAC_BYTES);
        memcpy(at + VB_MAC_BYTES, address->source_mac, VB_MAC_BYTES);
        at += 2 * VB_MAC_BYTES;
        vb_put(&at, 2, ethertypes[address->route.kind]);
        return;
    }
    vb_put(&at, 1, address->lane << 4);
    vb_put(&at, 1, address->sl << 4 | (address->is_global ? NEXT_IS_GRH : NEXT_IS_BTH));
    vb_put(&at, 2, address->dlid);
    vb_put(&at, 2, length / 4);
    vb_put(&at, 2, address->slid);
}

static void encode_route(const struct vb_frame_address *address, uint32_t transport_bytes,
                         uint8_t *at)
{
    const uint32_t used = address->route.kind == VB_ROUTE_IPV4 ? VB_IPV4_BYTES : VB_GRH_BYTES;
    uint8_t header[VB_GRH_BYTES];
    vb_route_header_encode(&address->route, transport_bytes, header);
    memcpy(at, header + VB_GRH_BYTES - used, used);
    at += used;
    if (address->route.kind != VB_ROUTE_GRH) {
        vb_put(&at, 2, address->source_port);
        vb_put(&at, 2, VB_ROCE_UDP_PORT);
        vb_put(&at, 2, VB_UDP_BYTES + transport_bytes);
        vb_put(&at, 2, 0); /* RoCE v2 leaves the checksum to the ICRC. */
    }
}

static unsigned bit_if(unsigned bits, unsigned wanted, unsigned bit)
{
    return (bits & wanted) != 0 ? bit : 0;
}

static void encode_bth(const struct vb_packet *packet, uint16_t pkey, uint8_t *at)
{
    const bool is_cnp = (vb_opcode_traits(packet->opcode) & VB_IS_CNP) != 0;
    const unsigned padding = -packet->payload_bytes & 3U;
    const unsigned marks =
        bit_if(packet->flags, VB_PACKET_MARKED, FECN) | bit_if(packet->flags, VB_PACKET_ECHO, BECN);
    const unsigned wishes = bit_if(packet->flags, VB_PACKET_ACK_REQUEST, ACK_REQUEST) |
                            bit_if(packet->flags, VB_PACKET_SELECTIVE, SELECTIVE) |
                            bit_if(packet->flags, VB_PACKET_RESENT, RESENT);
    vb_put(&at, 1, packet->opcode);
    vb_put(&at, 1,
           bit_if(packet->flags, VB_PACKET_SOLICITED, SOLICITED) | (is_cnp ? 0 : MIGRATED) |
               padding << 4);
    vb_put(&at, 2, pkey);
    vb_put(&at, 4, marks << 24 | packet->dest_qp);
    vb_put(&at, 4, wishes << 24 | packet->psn);
}

void vb_frame_encode_network(const struct vb_frame_address *address, uint32_t length,
                             uint8_t *bytes)
{
    const struct layout layout = layout_of(address);
    encode_link(address, length, bytes);
    if (address->is_global) {
        encode_route(address, length - layout.bth, bytes + layout.route);
    }
}

uint32_t vb_frame_ipv4_icrc_error(const uint8_t *bytes, uint32_t length)
{
    static const struct vb_frame_address form = {
        .route.kind = VB_ROUTE_IPV4, .is_ethernet = true, .is_global = true};
    uint32_t icrc = 0;
    memcpy(&icrc, bytes + length - sizeof icrc, sizeof icrc);
    return le32toh(icrc) ^ icrc_of(&form, bytes, length - VB_ICRC_BYTES);
}

uint32_t vb_frame_encode(const struct vb_frame_address *address, const struct vb_packet *packet,
                         uint8_t *bytes)
{
    const struct layout layout = layout_of(address);
    const uint32_t header = vb_frame_header_bytes(address, packet);
    const uint32_t icrc_at = header + (uint32_t)vb_round_up(packet->payload_bytes, 4);
    const uint32_t end = icrc_at + VB_ICRC_BYTES;
    vb_frame_encode_network(address, end, bytes);
    encode_bth(packet, address->pkey, bytes + layout.bth);
    vb_extensions_encode(packet, bytes + layout.bth + VB_BTH_BYTES);
    memset(bytes + header + packet->payload_bytes, 0, 4); /* The padding, and some of the ICRC. */
    const uint32_t icrc = htole32(icrc_of(address, bytes, icrc_at));
    memcpy(bytes + icrc_at, &icrc, sizeof icrc);
    if (address->is_ethernet) {
        return end;
    }
    memset(bytes + end, 0, VB_VCRC_BYTES);
    return end + VB_VCRC_BYTES;
}

void vb_frame_seal(uint8_t *bytes, uint32_t length)
{
    const uint16_t vcrc = htole16(vb_vcrc(bytes, length - VB_VCRC_BYTES));
    memcpy(bytes + length - VB_VCRC_BYTES, &vcrc, sizeof vcrc);
}

void vb_frame_readdress(uint8_t *bytes, uint16_t dlid, uint16_t slid)
{
    vb_put(&(uint8_t *){bytes + 2}, 2, dlid);
    vb_put(&(uint8_t *){bytes + 6}, 2, slid);
}

static bool decode_lrh(const uint8_t *at, uint32_t length, struct vb_frame_address *address)
{
    const uint64_t lane_and_version = vb_take(&at, 1);
    const uint64_t level_and_next = vb_take(&at, 1);
    address->lane = (uint8_t)(lane_and_version >> 4);
    address->sl = (uint8_t)(level_and_next >> 4);
    address->is_global = level_and_next % 4 == NEXT_IS_GRH;
    address->dlid = (uint16_t)vb_take(&at, 2);
    const uint64_t words = vb_take(&at, 2) & 0x7ff;
    address->slid = (uint16_t)vb_take(&at, 2);
    return lane_and_version % 16 == 0 && level_and_next % 4 >= NEXT_IS_BTH &&
           words * 4 + VB_VCRC_BYTES == length;
}

static bool decode_ethernet(const uint8_t *at, struct vb_frame_address *address)
{
    memcpy(address->destination_mac, at, VB_MAC_BYTES);
    memcpy(address->source_mac, at + VB_MAC_BYTES, VB_MAC_BYTES);
    at += 2 * VB_MAC_BYTES;
    const uint64_t type = vb_take(&at, 2);
    address->is_global = true;
    address->route.kind = type == ETHERTYPE_IP     ? VB_ROUTE_IPV4
                          : type == ETHERTYPE_IPV6 ? VB_ROUTE_IPV6
                                                   : VB_ROUTE_GRH;
    return address->route.kind != VB_ROUTE_GRH || type == VB_ETHERTYPE_ROCE_V1;
}

/* Gives how many bytes the route header, of the kind in `frame`, says run from the BTH to the end
 * of the ICRC; or 0. */
static uint32_t decode_route(const uint8_t *at, struct vb_frame *frame)
{
    struct vb_frame_address *address = &frame->address;
    const enum vb_route_kind kind = address->route.kind;
    uint32_t rest = 0;
    if (!vb_route_header_parse(at, kind, &address->route, &rest)) {
        return 0;
    }
    frame->route_header = at;
    if (kind == VB_ROUTE_GRH) {
        return rest;
    }
    at += kind == VB_ROUTE_IPV4 ? VB_IPV4_BYTES : VB_GRH_BYTES;
    address->source_port = (uint16_t)vb_take(&at, 2);
    const bool is_roce = vb_take(&at, 2) == VB_ROCE_UDP_PORT;
    return is_roce && vb_take(&at, 2) == rest && rest > VB_UDP_BYTES ? rest - VB_UDP_BYTES : 0;
}

static bool may_be_selective(uint8_t opcode)
{
    const unsigned traits = vb_opcode_traits(opcode);
    return (opcode & VB_OPERATION_MASK) == VB_OP_ACK || (traits & (VB_IS_SEND | VB_IS_WRITE)) != 0;
}

/* `length` runs from the BTH up to the ICRC. */
static bool decode_transport(const uint8_t *at, uint32_t length, struct vb_frame *frame)
{
    struct vb_packet *packet = &frame->packet;
    packet->opcode = (uint8_t)vb_take(&at, 1);
    const unsigned second = (unsigned)vb_take(&at, 1);
    frame->address.pkey = (uint16_t)vb_take(&at, 2);
    const uint32_t destination = (uint32_t)vb_take(&at, 4);
    const uint32_t sequence = (uint32_t)vb_take(&at, 4);
    packet->dest_qp = destination & VB_QPN_MASK;
    packet->psn = sequence & VB_PSN_MASK;
    const bool is_marked = frame->address.route.kind == VB_ROUTE_GRH
                               ? (destination >> 24 & FECN) != 0
                               : frame->address.route.traffic_class % 4 == VB_ECN_MARKED;
    packet->flags = (uint8_t)(bit_if(second, SOLICITED, VB_PACKET_SOLICITED) |
                              bit_if(sequence >> 24, ACK_REQUEST, VB_PACKET_ACK_REQUEST) |
                              bit_if(sequence >> 24, SELECTIVE, VB_PACKET_SELECTIVE) |
                              bit_if(sequence >> 24, RESENT, VB_PACKET_RESENT) |
                              bit_if(destination >> 24, BECN, VB_PACKET_ECHO) |
                              (is_marked ? VB_PACKET_MARKED : 0));

    const unsigned traits = vb_opcode_traits(packet->opcode);
    const uint32_t extension = vb_packet_extension_bytes(packet);
    const uint32_t not_payload = VB_BTH_BYTES + extension + (second >> 4 & 3);
    const uint32_t most = (traits & VB_HAS_PAYLOAD) != 0 ? VB_MAX_PAYLOAD_BYTES : 0;
    if (traits == 0 || second % 16 != 0 || length < not_payload || length - not_payload > most ||
        ((packet->flags & VB_PACKET_SELECTIVE) != 0 && !may_be_selective(packet->opcode))) {
        return false;
    }
    vb_extensions_decode(at, packet);
    packet->payload_bytes = (uint16_t)(length - not_payload);
    frame->payload = at + extension;
    return true;
}

enum vb_frame_verdict vb_frame_decode(const uint8_t *bytes, uint32_t length, bool is_ethernet,
                                      struct vb_frame *frame)
{
    const uint32_t least_transport = VB_BTH_BYTES + VB_ICRC_BYTES;
    struct vb_frame_address *address = &frame->address;
    memset(frame, 0, sizeof *frame);
    address->is_ethernet = is_ethernet;
    if (length < least_transport ||
        !(is_ethernet ? decode_ethernet(bytes, address) : decode_lrh(bytes, length, address))) {
        return VB_FRAME_MALFORMED;
    }
    const struct layout layout = layout_of(address);
    const uint32_t end = length - (is_ethernet ? 0 : VB_VCRC_BYTES);
    if (end < layout.bth + least_transport) {
        return VB_FRAME_MALFORMED;
    }
    /* The shortest RoCE frame is 58 bytes, so Ethernet may have padded it. */
    const uint32_t transport =
        address->is_global ? decode_route(bytes + layout.route, frame) : end - layout.bth;
    const bool is_padded = is_ethernet && length == ETH_ZLEN && transport == least_transport;
    if ((transport != end - layout.bth && !is_padded) || transport % 4 != 0) {
        return VB_FRAME_MALFORMED;
    }
    const uint32_t icrc_at = layout.bth + transport - VB_ICRC_BYTES;
    uint32_t icrc = 0;
    memcpy(&icrc, bytes + icrc_at, sizeof icrc);
    if (le32toh(icrc) != icrc_of(address, bytes, icrc_at)) {
        return VB_FRAME_BAD_ICRC;
    }
    return decode_transport(bytes + layout.bth, icrc_at - layout.bth, frame) ? VB_FRAME_GOOD
                                                                             : VB_FRAME_MALFORMED;
}
