/* Datagrams from other machines, and the frames in them. Whatever is refused is counted. */
#pragma once

#include "live/shared/arena.h"
#include "wire/encapsulation.h"

#include <netinet/in.h>

enum {
    VB_ARRIVAL_SLOTS = 8,
};

/* One message from the kernel, which with GRO is many datagrams of one size. */
struct vb_arrival_slot {
    struct sockaddr_in from;
    struct iovec part;
    _Alignas(struct cmsghdr) uint8_t control[3 * CMSG_SPACE(sizeof(int))];
    _Alignas(VB_CACHE_LINE) uint8_t headroom[VB_CACHE_LINE];
    uint8_t bytes[UINT16_MAX + 1];
};

/* The VB_BARE_OFFSET bytes in front of it may be overwritten. */
struct vb_datagram {
    uint8_t *bytes;
    uint32_t length;
    uint32_t peer;      /* The host that it came from. */
    uint32_t following; /* How many bytes of the same message come after it. */
    uint16_t source_port;
    uint8_t traffic_class;
    uint8_t hop_limit;
};

struct vb_arrivals {
    const struct vb_fabric *fabric;
    struct vb_arena *arena;
    int socket;
    uint32_t host;

    uint32_t count;
    uint32_t next;
    bool is_congested;
    struct vb_datagram last;
    uint32_t segment_bytes;
    /* While this holds, the message's next bare frame has the next identification. */
    bool counts_up;
    bool has_tried_counting;
    uint16_t identification;
    struct mmsghdr messages[VB_ARRIVAL_SLOTS];
    struct vb_arrival_slot slots[VB_ARRIVAL_SLOTS];
};

/* Gets a host's socket from the daemon, for arrivals that are zeroed or closed. False and errno. */
bool vb_arrivals_open(struct vb_arrivals *arrivals, const struct vb_placement *placement,
                      struct vb_arena *arena, uint32_t host);

/* Takes what the socket has, without waiting. False when that is nothing. */
bool vb_arrivals_fetch(struct vb_arrivals *arrivals);
/* Gives those from hosts on other machines. Each lasts until the next call. */
bool vb_arrivals_next(struct vb_arrivals *arrivals, struct vb_datagram *datagram);

struct vb_incoming {
    const uint8_t *frame;
    uint32_t length;
    uint32_t source;  /* An adapter of the peer's. */
    uint32_t adapter; /* One of this host's, or VB_NO_ADAPTER for a multicast. */
    struct vb_outline outline;
};

/* For the latest datagram, or what was sealed in it. The frame's ICRC is the receiver's to check.
 */
bool vb_arrivals_unpack(struct vb_arrivals *arrivals, const struct vb_datagram *datagram,
                        struct vb_incoming *incoming);
