/* How a fabric's frames travel between its machines, and what is counted on the way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct vb_tunnel_settings {
    uint16_t udp_port; /* 0: the fabric has one machine. */
    bool is_vxlan;
    bool is_sealed;
    uint32_t vni;
};

/* Each counts datagrams. */
enum vb_tunnel_counter {
    VB_TUNNEL_SENT,
    VB_TUNNEL_RECEIVED,
    VB_TUNNEL_UNSENT,
    VB_TUNNEL_STRANGERS,
    VB_TUNNEL_MALFORMED,
    VB_TUNNEL_MISADDRESSED,
    VB_TUNNEL_UNAUTHENTIC,
    VB_TUNNEL_REPLAYED,
    VB_TUNNEL_OVERFLOWED,
    VB_TUNNEL_COUNTERS,
};

extern const char *const vb_tunnel_counter_names[VB_TUNNEL_COUNTERS];

/* Who reads a host's socket: the relay, unless a member has it on loan (live/packet/border.c). */
struct vb_socket_loan {
    _Alignas(64) _Atomic uint64_t word; /* When it lapses, above the borrower's process slot. */
    _Atomic uint32_t returns;           /* A futex, which rises when a loan ends early. */
    _Atomic bool relay_is_reading;
};
