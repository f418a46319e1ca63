/* Ethernet frames as UDP payloads. A RoCE v2 frame over IPv4 can go bare, with the kernel's headers
 * in place of its own; any frame can go whole, behind a VXLAN header (RFC 7348). */
#pragma once

#include "wire/frame.h"

enum {
    VB_BARE_OFFSET = 14 + VB_IPV4_BYTES + VB_UDP_BYTES, /* Of the BTH in such a frame. */
    VB_WRAPPER_BYTES = 8,
    VB_VXLAN_UDP_PORT = 4789,
    VB_VNI_MAX = 0xffffff,
};

/* A payload's first byte. All but VXLAN's are opcodes that InfiniBand leaves to manufacturers, so
 * they can share a port with bare frames. */
enum vb_datagram_kind {
    VB_DATAGRAM_VXLAN = 0x08,
    VB_DATAGRAM_GRANT = 0xfd,
    VB_DATAGRAM_SEALED = 0xfe,
    VB_DATAGRAM_WHOLE = 0xff,
};

void vb_wrapper_write(uint8_t bytes[VB_WRAPPER_BYTES], enum vb_datagram_kind kind, uint32_t vni);
bool vb_wrapper_matches(const uint8_t *bytes, uint32_t length, enum vb_datagram_kind kind,
                        uint32_t vni);

/* What a frame is forwarded by. */
struct vb_outline {
    struct vb_route_header route;
    uint32_t dest_qp;
};

/* Takes any bytes at all, and does not check the ICRC. */
bool vb_outline_read(const uint8_t *frame, uint32_t length, struct vb_outline *outline);

/* Sets "congestion experienced" in a frame that has an outline, if its sender understands that. */
void vb_outline_mark(uint8_t *frame, const struct vb_outline *outline);

/* The rest are for bare frames. The ICRC covers the IPv4 identification and the UDP source port,
 * which the kernel chooses. A CRC is linear, so it can be mended without reading the payload. */

/* Makes the ICRC right for a frame that leaves with these, in place of 0 and its own port. */
void vb_bare_depart(uint8_t *frame, uint32_t length, uint16_t identification, uint16_t source_port);

/* A UDP socket does not tell the identification, so this finds the one that makes the ICRC
 * right in a frame whose header has been made again, with 0. False when none does: the frame is
 * damaged. */
bool vb_bare_identify(const uint8_t *frame, uint32_t length, uint16_t *identification);

/* Makes the ICRC right for that header. */
void vb_bare_arrive(uint8_t *frame, uint32_t length, uint16_t identification);
