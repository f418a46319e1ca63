/* Where a queue pair's packets start and what they are addressed to: all that a route follows from.
 */
#pragma once

#include "live/fabric/trace.h"

struct vb_heading {
    union ibv_gid dgid;
    uint32_t port;
    uint16_t dlid;
    uint8_t sl;
    uint8_t is_global;
};

/* True when packets arrive. A heading in the arena may hold anything. */
static inline bool vb_heading_trace(const struct vb_fabric *fabric,
                                    const struct vb_heading *heading, struct vb_route *route)
{
    const struct vb_route_query query = {
        .port = heading->port < fabric->port_count + fabric->function_count ? heading->port : 0,
        .dlid = heading->dlid,
        .sl = heading->sl,
        .dgid = heading->is_global != 0 ? &heading->dgid : NULL};
    return vb_route_trace(fabric, &query, route);
}
