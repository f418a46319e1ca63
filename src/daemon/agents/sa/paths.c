#include "daemon/agents/sa/paths.h"

#include "daemon/agents/delivery.h"
#include "daemon/agents/sa/groups.h"
#include "live/fabric/trace.h"

#include <string.h>

enum {
    /* The daemon does nothing else while it answers. */
    PAIRS_MAX = 1 << 20,
    HOP_LIMIT_BEYOND_SUBNET = 0xff,
};

/* The ports that one end of the query allows. */
struct end {
    uint32_t first;
    uint32_t past;
    uint16_t lid; /* 0: any of a port's. */
    bool by_gid;
};

/* False for a GID that no port has. */
static bool find_end(const struct vb_query *query, unsigned by_gid, size_t gid_at, unsigned by_lid,
                     unsigned lid_field, struct end *end)
{
    const struct vb_fabric *fabric = query->fabric;
    *end = (struct end){.past = fabric->port_count + fabric->function_count,
                        .by_gid = vb_query_has(query, by_gid)};
    if (vb_query_has(query, by_lid)) {
        end->lid = vb_field_get(query->wanted, lid_field);
        end->first = vb_port_with_lid(fabric, query->subnet, end->lid);
    }
    if (end->by_gid) {
        end->first = vb_query_port_with_gid(query, query->wanted + gid_at);
    }
    if (end->by_gid || vb_query_has(query, by_lid)) {
        end->past = end->first == VB_NONE ? VB_NONE : end->first + 1;
    }
    return !end->by_gid || end->first != VB_NONE;
}

static void copy_if_asked(const struct vb_query *query, unsigned component, unsigned field,
                          uint8_t *record)
{
    if (vb_query_has(query, component)) {
        vb_field_copy(record, query->wanted, field);
    }
}

/* Completes a record that has its addresses, and adds it if the path exists and suits. */
static bool add_path(struct vb_query *query, uint32_t from, uint32_t to, uint8_t *record)
{
    const union ibv_gid gid = vb_port_gid(query->fabric, to);
    const bool routed = vb_port_state(query->fabric, to)->subnet != query->subnet;
    const struct vb_route_query probe = {.port = from,
                                         .dlid = vb_field_get(record, VB_PATH_DESTINATION_LID),
                                         .sl = vb_field_get(record, VB_PATH_SL),
                                         .dgid = routed ? &gid : NULL};
    struct vb_route route;
    if (!vb_route_trace(query->fabric, &probe, &route) || route.port != to) {
        return false;
    }
    const uint8_t mtu = vb_query_choose(query, VB_PATH_BY_MTU, VB_PATH_MTU, route.mtu);
    const uint8_t rate = vb_query_choose(query, VB_PATH_BY_RATE, VB_PATH_RATE,
                                         vb_sa_rate_code(vb_link_rate_mbps(route.rate)));
    const uint8_t lifetime =
        vb_query_choose(query, VB_PATH_BY_LIFETIME, VB_PATH_LIFETIME, VB_SUBNET_TIMEOUT);
    if (mtu == 0 || rate == 0 || lifetime == 0) {
        return false;
    }
    vb_field_set(record, VB_PATH_MTU, vb_sa_exactly(mtu));
    vb_field_set(record, VB_PATH_RATE, vb_sa_exactly(rate));
    vb_field_set(record, VB_PATH_LIFETIME, vb_sa_exactly(from == to ? 0 : lifetime));
    vb_field_set(record, VB_PATH_HOP_LIMIT, routed ? HOP_LIMIT_BEYOND_SUBNET : 0);
    vb_query_add(query, record);
    return true;
}

/* What all paths between two ports have in common. False if they share no partition. */
static bool begin_record(const struct vb_query *query, uint32_t from, uint32_t to, uint8_t *record)
{
    const bool by_pkey = vb_query_has(query, VB_PATH_BY_PKEY);
    const uint16_t asked = by_pkey ? vb_field_get(query->wanted, VB_PATH_PKEY) | VB_PKEY_FULL : 0;
    const uint16_t pkey = vb_shared_pkey(query->fabric, from, to, asked);
    const union ibv_gid gids[] = {vb_port_gid(query->fabric, to), vb_port_gid(query->fabric, from)};
    memcpy(record + VB_PATH_DESTINATION_GID, gids, sizeof gids);
    vb_field_set(record, VB_PATH_PKEY, pkey);
    vb_field_set(record, VB_PATH_SL, vb_service_level_of(query->agents->setup.partitions, pkey));
    vb_field_set(record, VB_PATH_REVERSIBLE, 1);
    copy_if_asked(query, VB_PATH_BY_SERVICE, VB_PATH_SERVICE, record);
    copy_if_asked(query, VB_PATH_BY_FLOW_LABEL, VB_PATH_FLOW_LABEL, record);
    copy_if_asked(query, VB_PATH_BY_TRAFFIC_CLASS, VB_PATH_TRAFFIC_CLASS, record);
    copy_if_asked(query, VB_PATH_BY_SL, VB_PATH_SL, record);
    return pkey != 0;
}

/* The LIDs by which an end may be addressed: `*count` from the one that is returned. */
static uint16_t lids_of(const struct vb_query *query, const struct end *end, uint32_t port,
                        uint32_t *count)
{
    const struct vb_port_state *state = vb_port_state(query->fabric, port);
    *count = end->lid == 0 ? 1U << state->lmc : vb_port_has_lid(state, end->lid);
    return end->lid == 0 ? state->lid : end->lid;
}

/* Those that share no LID come first. */
static void add_paths(struct vb_query *query, const struct end ends[2], uint32_t from, uint32_t to)
{
    uint8_t record[VB_SA_RECORD_MAX] = {0};
    uint32_t sources = 0;
    uint32_t destinations = 1;
    const uint16_t slid = lids_of(query, &ends[0], from, &sources);
    const uint16_t dlid = vb_port_state(query->fabric, to)->subnet == query->subnet
                              ? lids_of(query, &ends[1], to, &destinations)
                              : vb_route_first_lid(query->fabric, from, to);
    uint32_t left = !query->wants_table ? 1 : UINT32_MAX;
    if (query->wants_table && vb_query_has(query, VB_PATH_BY_COUNT)) {
        left = vb_max(vb_field_get(query->wanted, VB_PATH_COUNT), 1);
    }
    if (!begin_record(query, from, to, record)) {
        return;
    }
    for (uint32_t i = 0; i < sources * destinations && left > 0 && !query->overflowed; i++) {
        vb_field_set(record, VB_PATH_DESTINATION_LID, dlid + i % destinations);
        vb_field_set(record, VB_PATH_SOURCE_LID,
                     slid + (i % destinations + i / destinations) % sources);
        left -= add_path(query, from, to, record);
    }
}

static uint64_t count_seen(const struct vb_query *query, const struct end *end)
{
    uint64_t count = 0;
    for (uint32_t port = end->first; port < end->past; port++) {
        count += vb_query_sees(query, port) ? 1U << vb_port_state(query->fabric, port)->lmc : 0;
    }
    return count;
}

static uint8_t find_group_path(struct vb_query *query)
{
    const uint8_t *group = vb_group_record(query, query->wanted + VB_PATH_DESTINATION_GID);
    if (group == NULL) {
        return UMAD_SA_STATUS_INVALID_GID;
    }
    static const unsigned fields[][2] = {
        {VB_PATH_DESTINATION_LID, VB_MEMBER_LID},
        {VB_PATH_PKEY, VB_MEMBER_PKEY},
        {VB_PATH_SL, VB_MEMBER_SL},
        {VB_PATH_MTU, VB_MEMBER_MTU},
        {VB_PATH_RATE, VB_MEMBER_RATE},
        {VB_PATH_LIFETIME, VB_MEMBER_LIFETIME},
        {VB_PATH_HOP_LIMIT, VB_MEMBER_HOP_LIMIT},
        {VB_PATH_FLOW_LABEL, VB_MEMBER_FLOW_LABEL},
        {VB_PATH_TRAFFIC_CLASS, VB_MEMBER_TRAFFIC_CLASS},
    };
    uint8_t record[VB_SA_RECORD_MAX];
    memcpy(record, query->wanted, sizeof record);
    for (size_t i = 0; i < VB_COUNT(fields); i++) {
        vb_field_set(record, fields[i][0], vb_field_get(group, fields[i][1]));
    }
    vb_query_offer(query, record);
    return UMAD_SA_STATUS_SUCCESS;
}

uint8_t vb_find_paths(struct vb_query *query)
{
    if (vb_query_has(query, VB_PATH_BY_DESTINATION_GID) &&
        query->wanted[VB_PATH_DESTINATION_GID] == VB_MULTICAST_GID_START) {
        return find_group_path(query);
    }
    struct end ends[2];
    if (!find_end(query, VB_PATH_BY_SOURCE_GID, VB_PATH_SOURCE_GID, VB_PATH_BY_SOURCE_LID,
                  VB_PATH_SOURCE_LID, &ends[0]) ||
        !find_end(query, VB_PATH_BY_DESTINATION_GID, VB_PATH_DESTINATION_GID,
                  VB_PATH_BY_DESTINATION_LID, VB_PATH_DESTINATION_LID, &ends[1])) {
        return UMAD_SA_STATUS_INVALID_GID;
    }
    if (count_seen(query, &ends[0]) * count_seen(query, &ends[1]) > PAIRS_MAX) {
        return UMAD_SA_STATUS_NO_RESOURCES;
    }
    for (uint32_t from = ends[0].first; from < ends[0].past; from++) {
        const uint32_t past = vb_query_sees(query, from) ? ends[1].past : 0;
        for (uint32_t to = ends[1].first; to < past; to++) {
            const bool beyond =
                ends[1].by_gid && vb_port_state(query->fabric, to)->subnet != query->subnet;
            if (beyond || vb_query_sees(query, to)) {
                add_paths(query, ends, from, to);
            }
        }
    }
    return UMAD_SA_STATUS_SUCCESS;
}
