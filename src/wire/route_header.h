/* The 40 bytes in front of a received datagram: a GRH, an IPv6 header, or an IPv4 header in the
 * last 20. */
#pragma once

#include "wire/sizes.h"

#include <infiniband/verbs.h>
#include <string.h>

/* On Ethernet, ConnectX reports these values in a datagram completion's `sl`. */
enum vb_route_kind {
    VB_ROUTE_GRH,
    VB_ROUTE_IPV6,
    VB_ROUTE_IPV4,
};

struct vb_route_header {
    enum vb_route_kind kind;
    union ibv_gid source;
    union ibv_gid destination;
    uint32_t flow_label;
    uint8_t traffic_class;
    uint8_t hop_limit;
};

/* `address` is in network byte order. */
static inline union ibv_gid vb_gid_of_ipv4(uint32_t address)
{
    union ibv_gid gid = {.raw = {[10] = 0xff, [11] = 0xff}};
    memcpy(gid.raw + sizeof gid - sizeof address, &address, sizeof address);
    return gid;
}

/* `transport_bytes` runs from the BTH to the end of the ICRC. */
void vb_route_header_encode(const struct vb_route_header *header, uint32_t transport_bytes,
                            uint8_t bytes[VB_GRH_BYTES]);
/* Reads a header of a known kind, as it is on a link: IPv4's has 20 bytes. `rest` is given the
 * length of what follows it. False when it is not such a header, or leads to something else. */
bool vb_route_header_parse(const uint8_t *bytes, enum vb_route_kind kind,
                           struct vb_route_header *header, uint32_t *rest);
/* False when the bytes hold none of the three. */
bool vb_route_header_decode(const uint8_t bytes[VB_GRH_BYTES], struct vb_route_header *header);
