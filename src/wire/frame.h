/* A packet as the bytes on a link: InfiniBand from the LRH to the VCRC, or RoCE from the Ethernet
 * header to the ICRC, as captures have them. vb_crc32_load() comes first. */
#pragma once

#include "wire/packet.h"
#include "wire/route_header.h"

enum {
    VB_MAC_BYTES = 6,
    VB_FRAME_CHECK_BYTES = 4,
    VB_ETHERTYPE_ROCE_V1 = 0x8915,
    VB_ROCE_UDP_PORT = 4791,
    VB_MAX_PAYLOAD_BYTES = 4096,
    VB_MAX_HEADER_BYTES = 128,
    VB_MAX_FRAME_BYTES = VB_MAX_HEADER_BYTES + VB_MAX_PAYLOAD_BYTES + VB_ICRC_BYTES + VB_VCRC_BYTES,
    /* The low bits of a traffic class. */
    VB_ECN_CAPABLE = 2,
    VB_ECN_MARKED = 3,
};

/* All that is the same in each packet from one place to another. What does not apply is zero. */
struct vb_frame_address {
    struct vb_route_header route; /* On Ethernet, VB_ROUTE_GRH is RoCE v1. */
    uint16_t pkey;
    uint16_t source_port; /* UDP's. */
    uint16_t dlid;
    uint16_t slid;
    uint8_t sl;
    uint8_t lane;
    bool is_ethernet;
    bool is_global; /* `route` is there, as it always is on Ethernet. */
    uint8_t destination_mac[VB_MAC_BYTES];
    uint8_t source_mac[VB_MAC_BYTES];
};

/* Where the payload starts. */
uint32_t vb_frame_header_bytes(const struct vb_frame_address *address,
                               const struct vb_packet *packet);

/* Writes all but the payload, which is already in its place, and gives the frame's length. The VCRC
 * is left as zeros: see vb_frame_seal(). */
uint32_t vb_frame_encode(const struct vb_frame_address *address, const struct vb_packet *packet,
                         uint8_t *bytes);

/* Writes only what comes before the BTH. `length` runs to the end of the ICRC. */
void vb_frame_encode_network(const struct vb_frame_address *address, uint32_t length,
                             uint8_t *bytes);

/* The bits in which the ICRC of a whole RoCE v2 frame over IPv4 is wrong. */
uint32_t vb_frame_ipv4_icrc_error(const uint8_t *bytes, uint32_t length);

/* Fills in an InfiniBand frame's VCRC. It guards one cable, as Ethernet's frame check does, and no
 * library has a fast one, so it is worked out only for frames that somebody will look at. */
void vb_frame_seal(uint8_t *bytes, uint32_t length);

/* Gives a global InfiniBand frame the LIDs of its next subnet, as a router does. */
void vb_frame_readdress(uint8_t *bytes, uint16_t dlid, uint16_t slid);

struct vb_frame {
    struct vb_frame_address address;
    struct vb_packet packet;
    const uint8_t *payload;
    const uint8_t *route_header; /* The GRH or IP header, or NULL. */
};

enum vb_frame_verdict {
    VB_FRAME_GOOD,
    VB_FRAME_MALFORMED,
    VB_FRAME_BAD_ICRC,
};

/* Takes any bytes at all. Only a good frame is filled in, and it points into them. */
enum vb_frame_verdict vb_frame_decode(const uint8_t *bytes, uint32_t length, bool is_ethernet,
                                      struct vb_frame *frame);
