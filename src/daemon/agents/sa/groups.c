#include "daemon/agents/sa/groups.h"

#include "daemon/agents/delivery.h"
#include "daemon/agents/sa/group.h"

#include <string.h>

enum {
    /* RFC 4391, section 4, and OpenSM's defaults. */
    BROADCAST_QKEY = 0x0b1b,
    BROADCAST_MTU = IBV_MTU_2048,
    BROADCAST_RATE = IBV_RATE_10_GBPS,
    /* Sets of components. */
    OF_MEMBER = 1 << VB_MEMBER_BY_PORT_GID | 1 << VB_MEMBER_BY_STATE,
    OF_PROXY = 1 << (VB_MEMBER_BY_STATE + 1),
};

enum gid_field {
    GID_HEAD = VB_FIELD(0, 32),
    GID_RESERVED_FLAGS = VB_FIELD(8, 3),
    GID_SCOPE = VB_FIELD(12, 4),
    GID_PKEY = VB_FIELD(32, 16),
    GID_TAIL = VB_FIELD(96, 32),
};

#define IPV4_GROUP_HEAD 0xff12401bU
#define ASSIGNED_GROUP_HEAD 0xff12a01bU

static void set_limits(uint8_t *record, uint8_t mtu, uint8_t rate, uint8_t lifetime)
{
    vb_field_set(record, VB_MEMBER_MTU, vb_sa_exactly(mtu));
    vb_field_set(record, VB_MEMBER_RATE, vb_sa_exactly(rate));
    vb_field_set(record, VB_MEMBER_LIFETIME, vb_sa_exactly(lifetime));
    vb_field_set(record, VB_MEMBER_SCOPE, vb_field_get(record, GID_SCOPE));
}

static void create_broadcast_group(struct vb_agents *agents, uint8_t subnet,
                                   const struct vb_partition *partition)
{
    uint8_t record[VB_MEMBER_BYTES] = {0};
    vb_field_set(record, GID_HEAD, IPV4_GROUP_HEAD);
    vb_field_set(record, GID_PKEY, partition->pkey | VB_PKEY_FULL);
    vb_field_set(record, GID_TAIL, UINT32_MAX);
    vb_field_set(record, VB_MEMBER_QKEY, BROADCAST_QKEY);
    vb_field_set(record, VB_MEMBER_PKEY, partition->pkey | VB_PKEY_FULL);
    vb_field_set(record, VB_MEMBER_SL, partition->service_level);
    set_limits(record, partition->mtu != 0 ? partition->mtu : BROADCAST_MTU,
               partition->rate != 0 ? partition->rate : BROADCAST_RATE, VB_SUBNET_TIMEOUT);
    struct vb_group *group = vb_group_create(agents, subnet, record);
    if (group != NULL) {
        group->permanent = true;
    }
}

void vb_groups_init(struct vb_agents *agents)
{
    static const struct vb_partition only = {.pkey = VB_PKEY_DEFAULT, .ipoib = true};
    const struct vb_partitions *partitions = agents->setup.partitions;
    const struct vb_partition *list = partitions->count != 0 ? partitions->list : &only;
    vb_list_init(&agents->groups);
    for (uint32_t subnet = 0; subnet < agents->fabric->subnet_count; subnet++) {
        for (uint32_t i = 0; i < vb_max(partitions->count, 1); i++) {
            if (list[i].ipoib) {
                create_broadcast_group(agents, subnet, &list[i]);
            }
        }
    }
}

void vb_groups_reroute(struct vb_agents *agents)
{
    VB_LIST_EACH (link, &agents->groups) {
        const struct vb_group *group = VB_CONTAINER(link, struct vb_group, link);
        if (group->member_count != 0) {
            vb_group_route(agents, group);
        }
    }
}

static struct vb_group *group_with_gid(const struct vb_query *query, const uint8_t *gid)
{
    VB_LIST_EACH (link, &query->agents->groups) {
        struct vb_group *group = VB_CONTAINER(link, struct vb_group, link);
        if (group->subnet == query->subnet && memcmp(group->record, gid, VB_GID_BYTES) == 0) {
            return group;
        }
    }
    return NULL;
}

static bool is_in_partition(const struct vb_query *query, uint32_t port, const uint8_t *record)
{
    const uint16_t pkey = vb_field_get(record, VB_MEMBER_PKEY) | VB_PKEY_FULL;
    return vb_partner_pkey_index(query->fabric, port, pkey) >= 0;
}

const uint8_t *vb_group_record(const struct vb_query *query, const uint8_t *gid)
{
    const struct vb_group *group = group_with_gid(query, gid);
    return group != NULL && is_in_partition(query, query->requester, group->record) ? group->record
                                                                                    : NULL;
}

static const uint8_t *describe(const struct vb_query *query, const struct vb_group *group,
                               struct vb_group_member member, uint8_t record[VB_MEMBER_BYTES])
{
    const union ibv_gid gid = vb_port_gid(query->fabric, member.port);
    memcpy(record, group->record, VB_MEMBER_BYTES);
    memcpy(record + VB_MEMBER_PORT_GID, &gid, sizeof gid);
    vb_field_set(record, VB_MEMBER_STATE, member.state);
    return record;
}

/* As with OpenSM, only a request with the key, or about one port, is told who the members are. */
uint8_t vb_find_members(struct vb_query *query)
{
    const bool by_port = vb_query_has(query, VB_MEMBER_BY_PORT_GID);
    VB_LIST_EACH (link, &query->agents->groups) {
        const struct vb_group *group = VB_CONTAINER(link, struct vb_group, link);
        if (group->subnet != query->subnet ||
            !is_in_partition(query, query->requester, group->record)) {
            continue;
        }
        const uint32_t listed = by_port || query->has_key ? group->member_count : 0;
        for (uint32_t i = 0; i < listed; i++) {
            uint8_t record[VB_MEMBER_BYTES];
            vb_query_offer(query, describe(query, group, group->members[i], record));
        }
        if (listed == 0 && !by_port) {
            vb_query_offer(query, group->record);
        }
    }
    return UMAD_SA_STATUS_SUCCESS;
}

/* The port in a join or a leave, if the requester may speak for it; else VB_NONE. */
static uint32_t member_port(const struct vb_query *query)
{
    const uint32_t port = vb_query_port_with_gid(query, query->wanted + VB_MEMBER_PORT_GID);
    const bool own = port != VB_NONE && vb_cable_port(query->fabric, port) == query->requester;
    return own || vb_query_sees(query, port) ? port : VB_NONE;
}

static uint8_t rate_of(const struct vb_port_state *state)
{
    return vb_sa_rate_code(vb_link_rate_mbps(state->rate));
}

static bool can_join(const struct vb_query *query, uint32_t port, const uint8_t *record)
{
    const struct vb_port_state *state = vb_port_state(query->fabric, port);
    const uint8_t rate = vb_field_get(record, VB_MEMBER_RATE) & UMAD_SA_RATE_MTU_PKT_LIFE_MASK;
    const uint8_t mtu = vb_field_get(record, VB_MEMBER_MTU) & UMAD_SA_RATE_MTU_PKT_LIFE_MASK;
    return is_in_partition(query, port, record) && mtu != 0 && mtu <= state->mtu && rate != 0 &&
           vb_sa_rate_mbps(rate) <= vb_sa_rate_mbps(rate_of(state));
}

/* Left to the manager, a group gets what the slowest port of the subnet can take. */
static void choose_limits(const struct vb_query *query, uint32_t port, uint8_t *record)
{
    const struct vb_fabric *fabric = query->fabric;
    const struct vb_port_state *own = vb_port_state(fabric, port);
    uint32_t mbps = vb_link_rate_mbps(own->rate);
    uint8_t mtu = own->mtu;
    for (uint32_t adapter = 0; adapter < fabric->adapter_count; adapter++) {
        const struct vb_port_state *state = vb_adapter_port(vb_fabric_adapter(fabric, adapter));
        if (state->subnet == query->subnet && state->logical == VB_PORT_ACTIVE) {
            mbps = vb_min(mbps, vb_link_rate_mbps(state->rate));
            mtu = vb_min(mtu, state->mtu);
        }
    }
    mtu = vb_query_has(query, VB_MEMBER_BY_MTU) ? own->mtu : mtu;
    const uint8_t rate =
        vb_query_has(query, VB_MEMBER_BY_RATE) ? rate_of(own) : vb_sa_rate_code(mbps);
    set_limits(
        record, vb_query_choose(query, VB_MEMBER_BY_MTU, VB_MEMBER_MTU, mtu),
        vb_query_choose(query, VB_MEMBER_BY_RATE, VB_MEMBER_RATE, rate),
        vb_query_choose(query, VB_MEMBER_BY_LIFETIME, VB_MEMBER_LIFETIME, VB_SUBNET_TIMEOUT));
}

/* Whether a port may create a group with this GID. InfiniBand vol. 1, 15.2.5.17.2. */
static bool is_free_to_choose(const uint8_t *gid)
{
    return gid[0] == VB_MULTICAST_GID_START && vb_field_get(gid, GID_RESERVED_FLAGS) == 0 &&
           vb_field_get(gid, GID_HEAD) != ASSIGNED_GROUP_HEAD;
}

static uint8_t create(struct vb_query *query, uint32_t port, struct vb_group **group)
{
    static const uint8_t no_gid[VB_GID_BYTES];
    uint8_t record[VB_MEMBER_BYTES];
    memcpy(record, query->wanted, sizeof record);
    if ((vb_field_get(record, VB_MEMBER_STATE) & VB_JOIN_ANY_FULL) == 0) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    if ((query->mask & VB_MEMBER_TO_CREATE) != VB_MEMBER_TO_CREATE) {
        return UMAD_SA_STATUS_INSUF_COMPS;
    }
    if (memcmp(record, no_gid, sizeof no_gid) == 0) {
        vb_field_set(record, GID_HEAD, ASSIGNED_GROUP_HEAD);
        vb_field_set(record, GID_PKEY, vb_field_get(record, VB_MEMBER_PKEY) | VB_PKEY_FULL);
        do {
            vb_field_set(record, GID_TAIL, ++query->agents->serial);
        } while (group_with_gid(query, record) != NULL);
    } else if (!is_free_to_choose(record)) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    memset(record + VB_MEMBER_PORT_GID, 0, VB_GID_BYTES);
    vb_field_set(record, VB_MEMBER_STATE, 0);
    choose_limits(query, port, record);
    if (!can_join(query, port, record)) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    *group = vb_group_create(query->agents, query->subnet, record);
    return *group != NULL ? UMAD_SA_STATUS_SUCCESS : UMAD_SA_STATUS_NO_RESOURCES;
}

static uint8_t change_state(struct vb_query *query, struct vb_group *group,
                            struct vb_group_member member)
{
    uint8_t record[VB_MEMBER_BYTES];
    vb_query_add(query, describe(query, group, member, record));
    return vb_group_set_state(query->agents, group, member.port, member.state)
               ? UMAD_SA_STATUS_SUCCESS
               : UMAD_SA_STATUS_NO_RESOURCES;
}

uint8_t vb_join_group(struct vb_query *query)
{
    const uint32_t port = member_port(query);
    const uint8_t state = vb_field_get(query->wanted, VB_MEMBER_STATE);
    if ((query->mask & OF_MEMBER) != OF_MEMBER) {
        return UMAD_SA_STATUS_INSUF_COMPS;
    }
    if (port == VB_NONE || vb_on_switch(query->fabric, port) || state == 0) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    struct vb_group *group = group_with_gid(query, query->wanted);
    if (group == NULL) {
        const uint8_t status = create(query, port, &group);
        if (status != UMAD_SA_STATUS_SUCCESS) {
            return status;
        }
    } else if (!can_join(query, port, group->record) ||
               !vb_sa_matches(query->layout, query->mask & ~(OF_MEMBER | OF_PROXY), query->wanted,
                              group->record)) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    return change_state(query, group,
                        (struct vb_group_member){port, state | vb_group_state_of(group, port)});
}

uint8_t vb_leave_group(struct vb_query *query)
{
    const uint32_t port = member_port(query);
    const uint8_t state = vb_field_get(query->wanted, VB_MEMBER_STATE);
    struct vb_group *group = group_with_gid(query, query->wanted);
    if ((query->mask & OF_MEMBER) != OF_MEMBER) {
        return UMAD_SA_STATUS_INSUF_COMPS;
    }
    if (group == NULL || state == 0 || (state & ~vb_group_state_of(group, port)) != 0) {
        return UMAD_SA_STATUS_REQ_INVALID;
    }
    return change_state(query, group,
                        (struct vb_group_member){port, vb_group_state_of(group, port) & ~state});
}
