/* The attributes that are blocks of a table. InfiniBand vol. 1, 14.2.5.5 and 14.2.5.7 to 12. */
#include "live/fabric/tables.h"
#include "daemon/agents/sma/attributes.h"

#include <string.h>

enum {
    MASK_PORTS = 16,
    ALL_OUTPUT_PORTS = 1 << 16, /* In the modifier of a lane map. */
    ARBITRATION_BYTES = 2 * VB_ARBITRATION_ENTRIES,
    /* The parts of the arbitration tables that hold their first entries. */
    LOW_PRIORITY = 1,
    HIGH_PRIORITY = 3,
};

static uint32_t node_of(const struct vb_access *access)
{
    return vb_fabric_port(access->fabric, access->port)->node;
}

static bool is_linear_block(const struct vb_access *access)
{
    return access->modifier < VB_MULTICAST_LID_FIRST / VB_LINEAR_BLOCK;
}

bool vb_get_linear_block(const struct vb_access *access)
{
    for (uint32_t i = 0; i < VB_LINEAR_BLOCK && is_linear_block(access); i++) {
        access->data[i] = vb_linear_entry(access->fabric, node_of(access),
                                          access->modifier * VB_LINEAR_BLOCK + i);
    }
    return is_linear_block(access);
}

bool vb_set_linear_block(const struct vb_access *access)
{
    if (is_linear_block(access)) {
        vb_edit_linear(access->agents->setup.editor, node_of(access),
                       access->modifier * VB_LINEAR_BLOCK, access->data, VB_LINEAR_BLOCK);
    }
    return is_linear_block(access);
}

/* A block has a mask of 16 ports for each of 32 groups. */
static bool access_multicast_block(const struct vb_access *access, bool sets)
{
    const uint32_t first_number = (access->modifier >> 28) * MASK_PORTS;
    const uint32_t first_group = (access->modifier & 0x1ff) * VB_MULTICAST_BLOCK;
    if (first_number > access->node->port_count) {
        return false;
    }
    const uint32_t ports = vb_min(MASK_PORTS, access->node->port_count + 1 - first_number);
    const uint32_t groups = vb_min(VB_MULTICAST_BLOCK, VB_MULTICAST_LID_COUNT - first_group);
    for (uint32_t group = 0; group < groups; group++) {
        const uint16_t mlid = VB_MULTICAST_LID_FIRST + first_group + group;
        for (uint32_t bit = 0; bit < ports; bit++) {
            const uint32_t port = access->node->first_port + first_number + bit;
            const unsigned field = VB_FIELD((group + 1) * MASK_PORTS - 1 - bit, 1);
            if (sets) {
                vb_edit_multicast(access->agents->setup.editor, port, mlid,
                                  vb_field_get(access->data, field));
            } else {
                vb_field_set(access->data, field, vb_multicast_entry(access->fabric, port, mlid));
            }
        }
    }
    return true;
}

bool vb_get_multicast_block(const struct vb_access *access)
{
    return access_multicast_block(access, false);
}

bool vb_set_multicast_block(const struct vb_access *access)
{
    return access_multicast_block(access, true);
}

/* How many of the block's keys exist. Switches enforce no partitions, so of their ports only port
 * 0 has a table. */
static uint32_t pkey_block(const struct vb_access *access, uint32_t *first)
{
    const uint32_t capacity = vb_partition_capacity(access->node);
    const bool outer = access->node->kind == VB_NODE_SWITCH && access->modifier >> 16 != 0;
    *first = (access->modifier & 0xffff) * VB_PKEY_BLOCK;
    return outer || *first >= capacity ? 0 : vb_min(VB_PKEY_BLOCK, capacity - *first);
}

bool vb_get_pkey_block(const struct vb_access *access)
{
    uint32_t first = 0;
    const uint32_t count = pkey_block(access, &first);
    for (uint32_t i = 0; i < count; i++) {
        vb_field_set(access->data, VB_FIELD(16 * i, 16),
                     vb_port_pkeys(access->fabric, access->port)[first + i]);
    }
    return count != 0;
}

bool vb_set_pkey_block(const struct vb_access *access)
{
    uint16_t pkeys[VB_PKEY_BLOCK];
    uint32_t first = 0;
    const uint32_t count = pkey_block(access, &first);
    for (uint32_t i = 0; i < count; i++) {
        pkeys[i] = vb_field_get(access->data, VB_FIELD(16 * i, 16));
    }
    if (count != 0) {
        vb_edit_pkeys(access->agents->setup.editor, access->port, first, pkeys, count);
    }
    return count != 0;
}

/* The port in the modifier's low byte, which only a switch looks at. */
static uint32_t output_port(const struct vb_access *access)
{
    return access->node->kind == VB_NODE_SWITCH ? vb_access_port(access, access->modifier & 0xff)
                                                : access->port;
}

bool vb_get_lane_map(const struct vb_access *access)
{
    const uint32_t port = output_port(access);
    for (unsigned sl = 0; sl < VB_SERVICE_LEVELS && port != VB_NONE; sl++) {
        vb_field_set(access->data, VB_FIELD(4 * sl, 4),
                     vb_port_state(access->fabric, port)->sl_to_vl >> 4 * sl);
    }
    return port != VB_NONE;
}

/* An output port has one map for all input ports. */
bool vb_set_lane_map(const struct vb_access *access)
{
    const bool all = access->node->kind == VB_NODE_SWITCH && (access->modifier & ALL_OUTPUT_PORTS);
    const uint32_t first = all ? access->node->first_port : output_port(access);
    uint64_t map = 0;
    for (unsigned sl = 0; sl < VB_SERVICE_LEVELS; sl++) {
        map |= vb_field_get(access->data, VB_FIELD(4 * sl, 4)) << 4 * sl;
    }
    for (uint32_t i = 0; first != VB_NONE && i <= (all ? access->node->port_count : 0); i++) {
        vb_edit_lanes(access->agents->setup.editor, first + i,
                      vb_port_state(access->fabric, first + i)->data_lanes, map);
    }
    return first != VB_NONE;
}

/* The place of the port's tables, or NULL. */
static uint8_t **arbitration_of(const struct vb_access *access, size_t *offset)
{
    const uint32_t part = access->modifier >> 16;
    const uint32_t port = output_port(access);
    *offset = part == HIGH_PRIORITY ? ARBITRATION_BYTES : 0;
    return port != VB_NONE && (part == LOW_PRIORITY || part == HIGH_PRIORITY)
               ? &access->agents->ports[port].settings.arbitration
               : NULL;
}

bool vb_get_arbitration(const struct vb_access *access)
{
    size_t offset = 0;
    uint8_t **tables = arbitration_of(access, &offset);
    if (tables != NULL && *tables != NULL) {
        memcpy(access->data, *tables + offset, ARBITRATION_BYTES);
    }
    return tables != NULL;
}

bool vb_set_arbitration(const struct vb_access *access)
{
    size_t offset = 0;
    uint8_t **tables = arbitration_of(access, &offset);
    if (tables == NULL || (*tables == NULL && (*tables = calloc(2, ARBITRATION_BYTES)) == NULL)) {
        return false;
    }
    memcpy(*tables + offset, access->data, ARBITRATION_BYTES);
    return true;
}

/* The port's own GUID, then those of its virtual functions. */
bool vb_get_guid_block(const struct vb_access *access)
{
    const struct vb_fabric *fabric = access->fabric;
    const uint32_t index = vb_port_state(fabric, access->port)->adapter;
    const struct vb_adapter card = index == VB_NO_ADAPTER ? (struct vb_adapter){.function_count = 0}
                                                          : *vb_fabric_adapter(fabric, index);
    const uint64_t count = 1 + card.function_count;
    const uint64_t first = (uint64_t)access->modifier * VB_GUID_BLOCK;
    for (uint64_t at = first; at < vb_min(count, first + VB_GUID_BLOCK); at++) {
        vb_field_set(access->data, VB_FIELD(64 * (at - first), 64),
                     at == 0 ? vb_fabric_port(fabric, access->port)->guid
                             : vb_fabric_adapter(fabric, card.first_function + at - 1)->guid);
    }
    return first < count;
}
