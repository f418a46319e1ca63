#include "live/shared/passage.h"

uint64_t vb_route_hops(const struct vb_fabric *fabric, const struct vb_route *route,
                       struct vb_hop hops[VB_ROUTE_HOPS_MAX])
{
    uint64_t seed = route->hop_count != 0 ? route->hops[0] : 0;
    for (uint32_t hop = 0; hop < route->hop_count; hop++) {
        const struct vb_port_state *port = vb_port_state(fabric, route->hops[hop]);
        hops[hop] = (struct vb_hop){port->impairment, vb_mtu_bytes(port->mtu)};
        seed = vb_random_next(&(struct vb_random){seed + port->impairment.seed});
    }
    return seed;
}

void vb_count_fate(struct vb_arena *arena, const struct vb_fabric *fabric,
                   const struct vb_route *route, struct vb_fate fate, struct vb_traffic traffic)
{
    const bool is_lost = fate.end == VB_TRANSIT_LOST;
    for (uint32_t hop = 0; hop < fate.hops - is_lost; hop++) {
        vb_count_hop(arena, fabric, route->hops[hop], traffic);
    }
    if (is_lost) {
        vb_count_loss(arena, fabric, route->hops[fate.hops - 1], traffic);
    } else {
        atomic_fetch_add(&vb_port_totals(arena, route->hops[fate.hops])->discarded, 1);
    }
}
