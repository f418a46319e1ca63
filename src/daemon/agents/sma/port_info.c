/* PortInfo, but for widths and speeds. InfiniBand vol. 1, 14.2.5.6. */
#include "daemon/agents/memberships.h"
#include "daemon/agents/sma/attributes.h"

#include <string.h>

enum {
    SLEEP = 1, /* A physical state, which no port here has. */
};

/* What is only kept: on an end port, and on one that can have a cable. */
static const unsigned end_fields[] = {VB_PORT_INFO_KEY,
                                      VB_PORT_INFO_KEY_LEASE,
                                      VB_PORT_INFO_KEY_PROTECTION,
                                      VB_PORT_INFO_KEY_VIOLATIONS,
                                      VB_PORT_INFO_PKEY_VIOLATIONS,
                                      VB_PORT_INFO_SUBNET_TIMEOUT,
                                      VB_PORT_INFO_TRAP_SUPPRESSION};
static const unsigned link_fields[] = {VB_PORT_INFO_HIGH_LIMIT, VB_PORT_INFO_STALL_LIMITS,
                                       VB_PORT_INFO_ERROR_THRESHOLDS};

/* Bit 31 says that the manager knows the extended speeds. They are shown either way. */
static uint32_t selected_port(const struct vb_access *access)
{
    return vb_access_port(access, access->modifier & INT32_MAX);
}

static void get_addresses(const struct vb_access *access, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(access->fabric, port);
    uint8_t *data = access->data;
    vb_field_set(data, VB_PORT_INFO_GID_PREFIX, state->subnet_prefix);
    vb_field_set(data, VB_PORT_INFO_LID, state->lid);
    vb_field_set(data, VB_PORT_INFO_SM_LID, state->sm_lid);
    vb_field_set(data, VB_PORT_INFO_LMC, state->lmc);
    vb_field_set(data, VB_PORT_INFO_SM_SL, state->sm_sl);
    vb_field_set(data, VB_PORT_INFO_CAPABILITIES, state->capabilities);
    vb_field_set(data, VB_PORT_INFO_GUIDS,
                 access->node->kind == VB_NODE_ADAPTER ? VB_GID_TABLE_INFINIBAND : 1);
    vb_field_set(data, VB_PORT_INFO_RESPONSE_TIME, VB_MAD_RESPONSE_TIME);
    if (!access->agents->ports[port].settings.timeout_set) {
        vb_field_set(data, VB_PORT_INFO_SUBNET_TIMEOUT, VB_SUBNET_TIMEOUT);
    }
}

bool vb_get_port_info(const struct vb_access *access)
{
    const uint32_t port = selected_port(access);
    if (port == VB_NONE) {
        return false;
    }
    const struct vb_port_state *state = vb_port_state(access->fabric, port);
    const uint8_t largest_mtu = vb_fabric_port(access->fabric, port)->mtu;
    uint8_t *data = access->data;
    memcpy(data, access->agents->ports[port].settings.info, VB_SMP_DATA_BYTES);
    if (vb_end_port(access->fabric, port) == port) {
        get_addresses(access, port);
    }
    vb_field_set(data, VB_PORT_INFO_LOCAL_PORT, access->entry);
    vb_field_set(data, VB_PORT_INFO_STATE, state->logical);
    vb_field_set(data, VB_PORT_INFO_PHYSICAL_STATE, state->physical);
    vb_field_set(data, VB_PORT_INFO_DOWN_STATE, VB_LINK_POLLING);
    vb_field_set(data, VB_PORT_INFO_MTU_SUPPORTED, largest_mtu);
    vb_field_set(data, VB_PORT_INFO_NEIGHBOUR_MTU, state->mtu != 0 ? state->mtu : largest_mtu);
    vb_field_set(data, VB_PORT_INFO_LANES_SUPPORTED, vb_log2_up(VB_DATA_LANES) + 1);
    vb_field_set(data, VB_PORT_INFO_LANES, vb_log2_up(state->data_lanes) + 1);
    vb_field_set(data, VB_PORT_INFO_HIGH_ENTRIES, VB_ARBITRATION_ENTRIES);
    vb_field_set(data, VB_PORT_INFO_LOW_ENTRIES, VB_ARBITRATION_ENTRIES);
    vb_get_link_rates(access, port);
    return true;
}

static void keep(const struct vb_access *access, uint32_t port, const unsigned *fields,
                 size_t count)
{
    for (size_t i = 0; i < count; i++) {
        vb_field_copy(access->agents->ports[port].settings.info, access->data, fields[i]);
    }
}

static bool set_addresses(const struct vb_access *access, uint32_t port)
{
    const uint8_t *data = access->data;
    const struct vb_port_addresses addresses = {
        .subnet_prefix = vb_field_get(data, VB_PORT_INFO_GID_PREFIX),
        .lid = vb_field_get(data, VB_PORT_INFO_LID),
        .sm_lid = vb_field_get(data, VB_PORT_INFO_SM_LID),
        .lmc = vb_field_get(data, VB_PORT_INFO_LMC),
        .sm_sl = vb_field_get(data, VB_PORT_INFO_SM_SL),
    };
    if (addresses.lid + (1 << addresses.lmc) > VB_MULTICAST_LID_FIRST ||
        addresses.sm_lid >= VB_MULTICAST_LID_FIRST) {
        return false;
    }
    const bool reregisters = vb_field_get(data, VB_PORT_INFO_REREGISTER);
    if (reregisters || addresses.sm_lid != vb_port_state(access->fabric, port)->sm_lid) {
        vb_memberships_renew(access->agents, port);
    }
    if (reregisters) {
        vb_edit_reregister(access->agents->setup.editor, port);
    }
    vb_edit_addresses(access->agents->setup.editor, port, addresses);
    keep(access, port, end_fields, VB_COUNT(end_fields));
    access->agents->ports[port].settings.timeout_set = true;
    return true;
}

/* In each of these two fields 0 asks for no change. */
static bool set_mtu_and_lanes(const struct vb_access *access, uint32_t port)
{
    struct vb_editor *editor = access->agents->setup.editor;
    const uint8_t mtu = vb_field_get(access->data, VB_PORT_INFO_NEIGHBOUR_MTU);
    const uint8_t lanes_code = vb_field_get(access->data, VB_PORT_INFO_LANES);
    if (mtu > vb_fabric_port(access->fabric, port)->mtu ||
        lanes_code > vb_log2_up(VB_DATA_LANES) + 1) {
        return false;
    }
    if (mtu != 0) {
        vb_edit_mtu(editor, port, mtu);
    }
    if (lanes_code != 0) {
        vb_edit_lanes(editor, port, 1 << (lanes_code - 1),
                      vb_port_state(access->fabric, port)->sl_to_vl);
    }
    return true;
}

/* A manager may take a port down, or one step up from INIT. */
static bool set_states(const struct vb_access *access, uint32_t port)
{
    struct vb_editor *editor = access->agents->setup.editor;
    const struct vb_port_state *state = vb_port_state(access->fabric, port);
    const uint8_t physical = vb_field_get(access->data, VB_PORT_INFO_PHYSICAL_STATE);
    const uint8_t logical = vb_field_get(access->data, VB_PORT_INFO_STATE);
    const bool has_link = vb_fabric_port(access->fabric, port)->number != 0;
    if (physical == SLEEP || physical > VB_LINK_DISABLED || logical > VB_PORT_ACTIVE) {
        return false;
    }
    if (physical == VB_LINK_DISABLED ||
        (physical == VB_LINK_POLLING && state->physical == VB_LINK_DISABLED)) {
        if (has_link) {
            vb_edit_disabled(editor, port, physical == VB_LINK_DISABLED);
        }
    } else if (physical == VB_LINK_POLLING || logical == VB_PORT_DOWN) {
        if (has_link) {
            vb_edit_retrain(editor, port);
        }
    } else if (logical >= VB_PORT_ARMED && logical == state->logical + 1) {
        vb_edit_logical(editor, port, logical);
        if (logical == VB_PORT_ACTIVE) {
            vb_memberships_renew(access->agents, port);
        }
    } else {
        return logical == 0 || logical == state->logical;
    }
    return true;
}

bool vb_set_port_info(const struct vb_access *access)
{
    const uint32_t port = selected_port(access);
    if (port == VB_NONE ||
        (vb_end_port(access->fabric, port) == port && !set_addresses(access, port))) {
        return false;
    }
    keep(access, port, link_fields, VB_COUNT(link_fields));
    return set_mtu_and_lanes(access, port) && vb_set_link_rates(access, port) &&
           set_states(access, port);
}
