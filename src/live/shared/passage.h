/* A frame's passage along a route: what it meets, and what the ports count. */
#pragma once

#include "live/shared/counters.h"
#include "switching/transit.h"
#include "wire/frame.h"

/* Ports count Ethernet's frame check, and not InfiniBand's VCRC. */
static inline struct vb_traffic vb_frame_traffic(const struct vb_fabric *fabric, uint32_t length)
{
    const uint32_t bytes =
        vb_fabric_is_ethernet(fabric) ? length + VB_FRAME_CHECK_BYTES : length - VB_VCRC_BYTES;
    return (struct vb_traffic){.bytes = bytes, .packets = 1};
}

/* Describes the route for vb_transit(), and gives a seed that follows from its links'. */
uint64_t vb_route_hops(const struct vb_fabric *fabric, const struct vb_route *route,
                       struct vb_hop hops[VB_ROUTE_HOPS_MAX]);

/* For a frame that does not arrive. */
void vb_count_fate(struct vb_arena *arena, const struct vb_fabric *fabric,
                   const struct vb_route *route, struct vb_fate fate, struct vb_traffic traffic);
