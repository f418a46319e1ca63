#include "live/fabric/health.h"

const char *vb_port_state_name(const struct vb_port_state *state)
{
    static const char *const names[] = {"down", "init", "armed", "active"};
    return names[(state->logical - VB_PORT_DOWN) % VB_COUNT(names)];
}

const char *vb_link_fault(const struct vb_fabric *fabric, uint32_t port)
{
    const uint32_t peer = vb_fabric_port(fabric, port)->peer;
    if (peer == VB_NONE || peer < port) {
        return NULL;
    }
    const struct vb_port_state *state = vb_port_state(fabric, port);
    if (state->unplugged) {
        return "down";
    }
    if (state->physical == VB_LINK_DISABLED ||
        vb_port_state(fabric, peer)->physical == VB_LINK_DISABLED) {
        return "disabled";
    }
    if (vb_link_is_impaired(&state->impairment)) {
        return "impaired";
    }
    const struct vb_link whole = vb_link_negotiate(
        vb_fabric_port(fabric, port), vb_fabric_port(fabric, peer), fabric->link_layer);
    return vb_link_data_bps(state->rate) < whole.data_bps ? "degraded" : NULL;
}
