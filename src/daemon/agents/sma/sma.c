#include "daemon/agents/sma/sma.h"

#include "base/clock.h"
#include "daemon/agents/delivery.h"
#include "daemon/agents/sma/attributes.h"
#include "daemon/agents/sma/traps.h"

#include <string.h>

enum {
    HIGHEST_PRIORITY = 15,
    MASTER = 3,
    /* M_KeyProtectBits from which a wrong key cannot read the key, and cannot read at all. */
    KEY_HIDDEN = 1,
    KEY_NEEDED = 2,
};

uint32_t vb_access_port(const struct vb_access *access, uint32_t number)
{
    if (number == 0 && access->node->kind != VB_NODE_SWITCH) {
        return access->port;
    }
    return number <= access->node->port_count ? access->node->first_port + number : VB_NONE;
}

static bool get_description(const struct vb_access *access)
{
    const char *text = access->node->description;
    memcpy(access->data, text, strnlen(text, VB_SMP_DATA_BYTES));
    return true;
}

static bool get_node_info(const struct vb_access *access)
{
    const struct vb_node *node = access->node;
    uint8_t *data = access->data;
    vb_field_set(data, VB_NODE_INFO_BASE_VERSION, 1);
    vb_field_set(data, VB_NODE_INFO_CLASS_VERSION, 1);
    vb_field_set(data, VB_NODE_INFO_TYPE, IBV_NODE_CA + node->kind);
    vb_field_set(data, VB_NODE_INFO_PORTS, node->port_count);
    vb_field_set(data, VB_NODE_INFO_SYSTEM_GUID, node->system_guid);
    vb_field_set(data, VB_NODE_INFO_GUID, node->guid);
    vb_field_set(data, VB_NODE_INFO_PORT_GUID, vb_fabric_port(access->fabric, access->port)->guid);
    vb_field_set(data, VB_NODE_INFO_PARTITIONS, vb_partition_capacity(node));
    vb_field_set(data, VB_NODE_INFO_DEVICE, node->device_id);
    vb_field_set(data, VB_NODE_INFO_LOCAL_PORT, access->entry);
    vb_field_set(data, VB_NODE_INFO_VENDOR, node->vendor_id);
    return true;
}

static uint32_t node_index(const struct vb_access *access)
{
    return vb_fabric_port(access->fabric, access->port)->node;
}

static bool get_switch_info(const struct vb_access *access)
{
    const struct vb_port_settings *settings = &access->agents->ports[access->port].settings;
    uint8_t *data = access->data;
    vb_field_set(data, VB_SWITCH_INFO_LINEAR_CAPACITY, VB_MULTICAST_LID_FIRST);
    vb_field_set(data, VB_SWITCH_INFO_MULTICAST_CAPACITY, VB_MULTICAST_LID_COUNT);
    vb_field_set(data, VB_SWITCH_INFO_LINEAR_TOP,
                 vb_node_state(access->fabric, node_index(access))->linear_top);
    vb_field_set(data, VB_SWITCH_INFO_DEFAULT_PORTS, settings->default_ports);
    vb_field_set(data, VB_SWITCH_INFO_LIFETIME, settings->lifetime);
    vb_field_set(data, VB_SWITCH_INFO_STATE_CHANGED,
                 !settings->change_seen && access->fabric->settings.manager == VB_MANAGER_NONE);
    vb_field_set(data, VB_SWITCH_INFO_MAPS_LANES_AT_ONCE, 1);
    vb_field_set(data, VB_SWITCH_INFO_ENHANCED_PORT_0, access->node->enhanced_port0);
    return true;
}

static bool set_switch_info(const struct vb_access *access)
{
    struct vb_port_settings *settings = &access->agents->ports[access->port].settings;
    const uint32_t top = vb_field_get(access->data, VB_SWITCH_INFO_LINEAR_TOP);
    if (top >= VB_MULTICAST_LID_FIRST) {
        return false;
    }
    vb_edit_linear_top(access->agents->setup.editor, node_index(access), top);
    settings->default_ports = vb_field_get(access->data, VB_SWITCH_INFO_DEFAULT_PORTS);
    settings->lifetime = vb_field_get(access->data, VB_SWITCH_INFO_LIFETIME);
    settings->change_seen |= vb_field_get(access->data, VB_SWITCH_INFO_STATE_CHANGED);
    return true;
}

/* Its capability mask is empty: no link has a choice of error correction. */
static bool get_extended_port_info(const struct vb_access *access)
{
    return vb_access_port(access, access->modifier & 0xff) != VB_NONE;
}

/* Of the built-in manager, which yields to no other. */
static bool get_manager_info(const struct vb_access *access)
{
    uint8_t *data = access->data;
    vb_field_set(data, VB_SM_INFO_GUID, vb_fabric_port(access->fabric, access->port)->guid);
    vb_field_set(data, VB_SM_INFO_KEY, VB_MANAGER_KEY);
    vb_field_set(data, VB_SM_INFO_ACTIVITY, access->agents->activity);
    vb_field_set(data, VB_SM_INFO_PRIORITY, HIGHEST_PRIORITY);
    vb_field_set(data, VB_SM_INFO_STATE, MASTER);
    return vb_hosts_builtin_manager(access->fabric, access->port);
}

/* clang-format off */
static const struct attribute {
    uint16_t id;
    bool of_switches;
    vb_accessor *get;
    vb_accessor *set;
} attributes[] = {
    {UMAD_SM_ATTR_PORT_INFO,          false, vb_get_port_info,        vb_set_port_info},
    {UMAD_SM_ATTR_LINEAR_FT,          true,  vb_get_linear_block,     vb_set_linear_block},
    {UMAD_SM_ATTR_NODE_INFO,          false, get_node_info,           NULL},
    {UMAD_SM_ATTR_NODE_DESC,          false, get_description,         NULL},
    {UMAD_SM_ATTR_PKEY_TABLE,         false, vb_get_pkey_block,       vb_set_pkey_block},
    {UMAD_SM_ATTR_SWITCH_INFO,        true,  get_switch_info,         set_switch_info},
    {UMAD_SM_ATTR_MCAST_FT,           true,  vb_get_multicast_block,  vb_set_multicast_block},
    {UMAD_SM_ATTR_SLVL_TABLE,         false, vb_get_lane_map,         vb_set_lane_map},
    {UMAD_SM_ATTR_VL_ARB_TABLE,       false, vb_get_arbitration,      vb_set_arbitration},
    {UMAD_SM_ATTR_GUID_INFO,          false, vb_get_guid_block,       NULL},
    {UMAD_SM_ATTR_SM_INFO,            false, get_manager_info,        NULL},
    {UMAD_SM_ATTR_PORT_INFO_EXT,      false, get_extended_port_info,  NULL},
    {UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, false, vb_get_vendor_port_info, vb_set_vendor_port_info},
};
/* clang-format on */

/* Gives the status. A Set, even one that fails, is answered with the values that then hold. */
static uint16_t access_attribute(const struct vb_access *access, uint16_t id, bool sets)
{
    for (size_t i = 0; i < VB_COUNT(attributes); i++) {
        const struct attribute *attribute = &attributes[i];
        if (attribute->id == id && (!sets || attribute->set != NULL) &&
            (!attribute->of_switches || access->node->kind == VB_NODE_SWITCH)) {
            const bool accepted = !sets || attribute->set(access);
            memset(access->data, 0, VB_SMP_DATA_BYTES);
            return attribute->get(access) && accepted ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE;
        }
    }
    return UMAD_STATUS_ATTR_NOT_SUPPORTED;
}

static struct vb_access access_to(struct vb_agents *agents, uint32_t port, uint8_t *data)
{
    const uint32_t physical = vb_cable_port(agents->fabric, port);
    return (struct vb_access){.agents = agents,
                              .fabric = agents->fabric,
                              .node = vb_node_of(agents->fabric, physical),
                              .port = physical,
                              .entry = vb_fabric_port(agents->fabric, physical)->number,
                              .data = data};
}

bool vb_sma_read(struct vb_agents *agents, uint32_t port, uint16_t attribute, uint32_t modifier,
                 uint8_t data[VB_SMP_DATA_BYTES])
{
    struct vb_access access = access_to(agents, port, data);
    access.modifier = modifier;
    return access_attribute(&access, attribute, false) == 0;
}

/* InfiniBand vol. 1, 14.2.4. A lease that runs out after a violation lifts the protection, so that
 * a new manager can read the key of one that died. */
static bool admits(struct vb_agents *agents, const struct vb_datagram *datagram, bool *hides_key)
{
    struct vb_port_settings *settings = &agents->ports[datagram->port].settings;
    const uint64_t key = vb_field_get(settings->info, VB_PORT_INFO_KEY);
    if (settings->lease_end_ns != 0 && vb_now_ns() >= settings->lease_end_ns) {
        vb_field_set(settings->info, VB_PORT_INFO_KEY_PROTECTION, 0);
        settings->lease_end_ns = 0;
    }
    if (key == 0 || key == vb_field_get(datagram->bytes, VB_SMP_KEY)) {
        settings->lease_end_ns = 0;
        return true;
    }
    const unsigned protection = vb_field_get(settings->info, VB_PORT_INFO_KEY_PROTECTION);
    if (datagram->mad.method == UMAD_METHOD_GET && protection < KEY_NEEDED) {
        *hides_key = protection == KEY_HIDDEN;
        return true;
    }
    const uint64_t lease_s = vb_field_get(settings->info, VB_PORT_INFO_KEY_LEASE);
    if (lease_s != 0 && settings->lease_end_ns == 0) {
        settings->lease_end_ns = vb_now_ns() + lease_s * VB_NS_PER_S;
    }
    vb_field_count(settings->info, VB_PORT_INFO_KEY_VIOLATIONS);
    vb_trap_bad_key(agents, datagram);
    return false;
}

void vb_sma_receive(struct vb_agents *agents, struct vb_datagram *datagram)
{
    const struct vb_mad *mad = &datagram->mad;
    struct vb_access access = access_to(agents, datagram->port, datagram->bytes + VB_SMP_DATA);
    access.entry = datagram->entry;
    access.modifier = mad->modifier;
    datagram->port = access.port;
    bool hides_key = false;
    if (mad->method == UMAD_METHOD_TRAP_REPRESS) {
        vb_trap_repress(agents, datagram);
    } else if (mad->version != 1) {
        vb_respond(agents, datagram, UMAD_STATUS_BAD_VERSION);
    } else if (admits(agents, datagram, &hides_key)) {
        agents->activity += mad->attribute == UMAD_SM_ATTR_SM_INFO;
        const uint16_t status =
            access_attribute(&access, mad->attribute, mad->method == UMAD_METHOD_SET);
        if (hides_key && mad->attribute == UMAD_SM_ATTR_PORT_INFO) {
            vb_field_set(access.data, VB_PORT_INFO_KEY, 0);
        }
        vb_respond(agents, datagram, status);
    }
}
