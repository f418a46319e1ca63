#include "capture/filter.h"

#include "live/fabric/address.h"
#include "wire/frame.h"

/* What a frame meets on its way. */
struct sighting {
    const struct vb_capture_filter *filter;
    bool host;
    bool port;
};

static void pass_port(struct sighting *seen, uint32_t port)
{
    const struct vb_capture_filter *filter = seen->filter;
    const uint32_t adapter = vb_port_state(filter->fabric, port)->adapter;
    seen->port |= port == filter->port;
    seen->host |= filter->hosts != NULL && adapter != VB_NO_ADAPTER &&
                  filter->hosts[vb_fabric_adapter(filter->fabric, adapter)->host];
}

static void pass_cable(void *context, uint32_t port, VB_UNUSED uint32_t receiver)
{
    struct sighting *seen = context;
    pass_port(seen, port);
    pass_port(seen, vb_fabric_port(seen->filter->fabric, port)->peer);
}

static void follow(struct sighting *seen, const struct vb_heading *heading)
{
    const struct vb_fabric *fabric = seen->filter->fabric;
    if (heading->port >= fabric->port_count + fabric->function_count) {
        return;
    }
    pass_port(seen, heading->port);
    if (heading->is_global != 0 && vb_gid_is_multicast(&heading->dgid)) {
        const struct vb_route_query query = {
            .port = heading->port, .dlid = heading->dlid, .sl = heading->sl};
        vb_route_trace_multicast(fabric, &query, pass_cable, seen);
        return;
    }
    struct vb_route route;
    if (vb_heading_trace(fabric, heading, &route)) {
        pass_port(seen, route.port);
    }
    for (uint32_t hop = 0; hop < route.hop_count; hop++) {
        pass_cable(seen, route.hops[hop], VB_NO_ADAPTER);
    }
}

bool vb_capture_keeps(const struct vb_capture_filter *filter, const struct vb_tap_record *record,
                      const uint8_t *frame, uint32_t length)
{
    struct vb_frame decoded;
    if (filter->qp != VB_NONE && record->source_qp != filter->qp &&
        (vb_frame_decode(frame, length, vb_fabric_is_ethernet(filter->fabric), &decoded) !=
             VB_FRAME_GOOD ||
         decoded.packet.dest_qp != filter->qp)) {
        return false;
    }
    struct sighting seen = {filter, filter->hosts == NULL, filter->port == VB_NONE};
    if (!seen.host || !seen.port) {
        follow(&seen, &record->heading);
    }
    return seen.host && seen.port;
}
