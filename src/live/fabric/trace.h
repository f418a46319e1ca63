/* Where a packet goes, by the tables and the ports' states as they stand. */
#pragma once

#include "live/fabric/state.h"

#include <infiniband/verbs.h>

#define VB_ROUTE_HOPS_MAX 64

struct vb_route_query {
    uint32_t port; /* The sender: an adapter's `port`, a switch's port 0, or a router's port. */
    uint16_t dlid; /* Ethernet ignores it. */
    uint8_t sl;
    bool management;           /* It goes on lane 15, which needs links up but not active. */
    const union ibv_gid *dgid; /* NULL without a global route header. */
};

enum vb_route_end {
    VB_ROUTE_DELIVERED,
    VB_ROUTE_PORT_DOWN,     /* `port` should have sent it, but is not active. */
    VB_ROUTE_NO_LANE,       /* `port` should have sent it, but has no lane for its SL. */
    VB_ROUTE_NO_ENTRY,      /* It came in by `port`, whose switch or router knows no way on. */
    VB_ROUTE_WRONG_ADDRESS, /* It came to end port `port`, which has another LID or GID. */
    VB_ROUTE_LOOP,
};

struct vb_route {
    enum vb_route_end end;
    uint32_t port;    /* The end port that took it (of a switch, port 0), or where it was lost. */
    uint32_t adapter; /* VB_NO_ADAPTER unless it was delivered to one. */
    uint16_t dlid;    /* As it arrives; a router rewrites it. */
    uint16_t router_lid; /* The source LID that the last router gave it, or 0 if it met none. */
    uint8_t mtu;         /* The least on the way. */
    struct vb_link_rate rate;
    uint64_t cable_cm; /* In all. */
    /* The graph's ports that sent it, in order; each one's peer received it. None in loopback. */
    uint32_t hop_count;
    uint32_t hops[VB_ROUTE_HOPS_MAX];
};

/* True when it is delivered. P_Keys are the receiver's to check. */
bool vb_route_trace(const struct vb_fabric *fabric, const struct vb_route_query *query,
                    struct vb_route *route);

/* Whether it crosses a link that loses, damages, repeats or reorders packets. */
static inline bool vb_route_is_impaired(const struct vb_fabric *fabric,
                                        const struct vb_route *route)
{
    for (uint32_t hop = 0; hop < route->hop_count; hop++) {
        if (vb_link_is_impaired(&vb_port_state(fabric, route->hops[hop])->impairment)) {
            return true;
        }
    }
    return false;
}

/* Whether only packets can take it, and not the direct path. */
static inline bool vb_route_needs_packets(const struct vb_fabric *fabric,
                                          const struct vb_route *route)
{
    return vb_adapter_is_remote(fabric, route->adapter) || vb_route_is_impaired(fabric, route);
}

/* Follows the multicast tables, and calls `sent` once for each port of the graph that sends a
 * copy. `receiver` is the adapter at the cable's other end, whose virtual functions see the copy
 * too, or VB_NO_ADAPTER. The sender's own card is not reported: it loops a copy back itself. */
typedef void vb_copy_sent(void *context, uint32_t port, uint32_t receiver);
void vb_route_trace_multicast(const struct vb_fabric *fabric, const struct vb_route_query *query,
                              vb_copy_sent *sent, void *context);

/* The DLID by which end port `from` reaches end port `to`: its own, or in another subnet that of
 * a router. 0 when there is none. */
uint16_t vb_route_first_lid(const struct vb_fabric *fabric, uint32_t from, uint32_t to);

/* The route that a path record from `from` to `to` would describe, in the first partition of
 * `from`. */
bool vb_route_between(const struct vb_fabric *fabric, uint32_t from, uint32_t to,
                      struct vb_route *route);
