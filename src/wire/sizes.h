/* How a message is cut into packets, and what each packet adds to its payload. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    VB_LRH_BYTES = 8,
    VB_GRH_BYTES = 40,
    VB_BTH_BYTES = 12,
    VB_DETH_BYTES = 8,
    VB_RETH_BYTES = 16,
    VB_AETH_BYTES = 4,
    VB_ATOMIC_ETH_BYTES = 28,
    VB_ATOMIC_ACK_ETH_BYTES = 8,
    VB_XRCETH_BYTES = 4,
    VB_IMMEDIATE_BYTES = 4,
    VB_SELECTIVE_BYTES = 16,
    VB_CNP_RESERVED_BYTES = 16,
    VB_ICRC_BYTES = 4,
    VB_VCRC_BYTES = 2,
    VB_ETHERNET_BYTES = 18, /* Header and frame check. */
    VB_IPV4_BYTES = 20,
    VB_UDP_BYTES = 8,
};

#define VB_PSN_MASK 0xffffffU
#define VB_QPN_MASK 0xffffffU
#define VB_MULTICAST_QPN 0xffffffU

/* `mtu` is an enum ibv_mtu: 1 for 256 bytes, up to 5 for 4096. */
static inline uint32_t vb_mtu_bytes(unsigned mtu)
{
    return 128U << mtu;
}

static inline uint32_t vb_packet_count(uint32_t length, unsigned mtu)
{
    return length == 0 ? 1 : ((length - 1) >> (7 + mtu)) + 1;
}

/* What a port counts for every packet beyond its payload and its extended headers. */
static inline uint32_t vb_packet_overhead(bool ethernet, bool global)
{
    const uint32_t transport = VB_BTH_BYTES + VB_ICRC_BYTES;
    if (ethernet) {
        return VB_ETHERNET_BYTES + VB_IPV4_BYTES + VB_UDP_BYTES + transport;
    }
    return VB_LRH_BYTES + (global ? VB_GRH_BYTES : 0) + transport;
}
