/* What the links and switches on its route do to a packet, hop by hop. */
#pragma once

#include "switching/chance.h"
#include "switching/impairment.h"

#define VB_REORDER_DEPTH 8 /* On each link, a late packet is passed by at most this many. */

/* A port that sends the packet on, and its cable. */
struct vb_hop {
    struct vb_impairment link;
    uint32_t mtu_bytes;
};

enum vb_transit_end {
    VB_TRANSIT_ARRIVES,
    VB_TRANSIT_LOST,     /* On the last hop that sent it. */
    VB_TRANSIT_TOO_LONG, /* For the hop after those that sent it. */
};

struct vb_fate {
    enum vb_transit_end end;
    uint32_t hops;      /* How many sent it. */
    uint32_t passed_by; /* It arrives after this many later packets. */
    bool is_duplicated; /* A second copy arrives, on time. */
    bool is_corrupt;    /* Switches cut through, so the damage is found at the end. */
};

struct vb_fate vb_transit(const struct vb_hop *hops, uint32_t count, uint32_t payload_bytes,
                          struct vb_random *random);

/* Flips one bit. */
void vb_corrupt(uint8_t *bytes, uint32_t length, struct vb_random *random);
