#include "daemon/agents/delivery.h"

#include "daemon/agents/agent.h"
#include "daemon/agents/performance.h"
#include "daemon/agents/sa/administrator.h"
#include "daemon/agents/segments.h"
#include "daemon/agents/sma/sma.h"
#include "live/fabric/trace.h"
#include "live/shared/counters.h"
#include "wire/mad/rmpp.h"
#include "wire/sizes.h"

#include <string.h>

static struct vb_traffic traffic_of(const struct vb_datagram *datagram)
{
    const uint64_t packets =
        datagram->whole ? vb_rmpp_segment_count(datagram->bytes, datagram->length) : 1;
    const uint64_t bytes = VB_LRH_BYTES + (datagram->address.grh_present ? VB_GRH_BYTES : 0) +
                           VB_BTH_BYTES + VB_DETH_BYTES + VB_MAD_BYTES + VB_ICRC_BYTES;
    return (struct vb_traffic){.bytes = packets * bytes, .packets = packets};
}

static void arrive_from(struct vb_agents *agents, struct vb_datagram *datagram, uint32_t sender)
{
    const uint32_t receiver = vb_fabric_port(agents->fabric, sender)->peer;
    datagram->entry = vb_fabric_port(agents->fabric, receiver)->number;
    datagram->port = vb_end_port(agents->fabric, receiver);
}

static bool travel_by_lid(struct vb_agents *agents, struct vb_datagram *datagram, uint16_t lid)
{
    const struct vb_fabric *fabric = agents->fabric;
    const struct vb_port_state *source = vb_port_state(fabric, datagram->port);
    const union ibv_gid source_gid = vb_port_gid(fabric, datagram->port);
    ib_mad_addr_t *address = &datagram->address;
    union ibv_gid gid;
    memcpy(&gid, address->gid, sizeof gid);
    const struct vb_route_query query = {.port = datagram->port,
                                         .dlid = lid,
                                         .sl = address->sl % VB_SERVICE_LEVELS,
                                         .management = vb_class_is_subnet(datagram->mad.class),
                                         .dgid = address->grh_present ? &gid : NULL};
    struct vb_route route;
    if (lid == 0 || lid >= VB_MULTICAST_LID_FIRST) {
        return false;
    }
    const bool delivered = vb_route_trace(fabric, &query, &route);
    vb_count_route(agents->setup.editor->arena, fabric, query.port, &route, traffic_of(datagram));
    if (!delivered) {
        return false;
    }
    if (route.hop_count > 0) {
        arrive_from(agents, datagram, route.hops[route.hop_count - 1]);
    }
    datagram->port = route.port;
    const uint16_t slid = source->lid | (address->path_bits & ((1U << source->lmc) - 1));
    address->lid = htobe16(route.router_lid != 0 ? route.router_lid : slid);
    address->path_bits = route.dlid & ((1U << vb_port_state(fabric, route.port)->lmc) - 1);
    if (address->grh_present) {
        memcpy(address->gid, &source_gid, sizeof source_gid);
        address->gid_index = 0;
    }
    return true;
}

/* Only switches pass a packet on. Any node may send one of its own, but an adapter or a router
 * only through the port that has it. */
static bool leave_by(struct vb_agents *agents, struct vb_datagram *datagram, uint8_t number,
                     bool own)
{
    const struct vb_node *node = vb_node_of(agents->fabric, datagram->port);
    const uint32_t port = node->first_port + number;
    if (number == 0 || number > node->port_count ||
        (node->kind != VB_NODE_SWITCH && (!own || port != datagram->port)) ||
        vb_port_state(agents->fabric, port)->physical != VB_LINK_UP) {
        return false;
    }
    vb_count_hop(agents->setup.editor->arena, agents->fabric, port, traffic_of(datagram));
    arrive_from(agents, datagram, port);
    datagram->address.lid = htobe16(VB_PERMISSIVE_LID);
    return true;
}

/* A directed route may start and end with a part that goes by LID. InfiniBand vol. 1, 14.2.2. */
static bool travel_directed(struct vb_agents *agents, struct vb_datagram *datagram)
{
    uint8_t *bytes = datagram->bytes;
    const bool returning = vb_field_get(bytes, VB_MAD_RETURNING);
    const unsigned count = vb_field_get(bytes, VB_MAD_HOP_COUNT);
    const uint16_t source = vb_field_get(bytes, VB_SMP_SOURCE_LID);
    const uint16_t destination = vb_field_get(bytes, VB_SMP_DESTINATION_LID);
    const bool starts_by_lid = (returning ? destination : source) != VB_PERMISSIVE_LID;
    const uint16_t last_lid = returning ? source : destination;

    datagram->address.grh_present = false;
    if (starts_by_lid && !travel_by_lid(agents, datagram, be16toh(datagram->address.lid))) {
        return false;
    }
    for (unsigned hop = 1; hop <= count; hop++) {
        const uint8_t number =
            bytes[returning ? VB_SMP_RETURN_PATH + count + 1 - hop : VB_SMP_OUTWARD_PATH + hop];
        if (!leave_by(agents, datagram, number, hop == 1)) {
            return false;
        }
        if (!returning) {
            bytes[VB_SMP_RETURN_PATH + hop] = datagram->entry;
        }
    }
    vb_field_set(bytes, VB_MAD_HOP_POINTER, returning ? 0 : count + 1);
    return last_lid == VB_PERMISSIVE_LID || travel_by_lid(agents, datagram, last_lid);
}

int vb_partner_pkey_index(const struct vb_fabric *fabric, uint32_t port, uint16_t pkey)
{
    const uint16_t *table = vb_port_pkeys(fabric, port);
    for (int index = 0; index < VB_PKEY_TABLE_INFINIBAND && (pkey & ~VB_PKEY_FULL) != 0; index++) {
        if ((table[index] | VB_PKEY_FULL) == (pkey | VB_PKEY_FULL) &&
            ((table[index] | pkey) & VB_PKEY_FULL) != 0) {
            return index;
        }
    }
    return -1;
}

uint16_t vb_shared_pkey(const struct vb_fabric *fabric, uint32_t from, uint32_t to, uint16_t only)
{
    const uint16_t *table = vb_port_pkeys(fabric, from);
    for (int index = 0; index < VB_PKEY_TABLE_INFINIBAND; index++) {
        /* Even a limited member may talk to itself. */
        const uint16_t pkey = table[index] | (from == to ? VB_PKEY_FULL : 0);
        if ((only == 0 || only == (pkey | VB_PKEY_FULL)) &&
            vb_partner_pkey_index(fabric, to, pkey) >= 0) {
            return table[index];
        }
    }
    return 0;
}

static bool travel_in_partition(struct vb_agents *agents, struct vb_datagram *datagram)
{
    ib_mad_addr_t *address = &datagram->address;
    if (address->pkey_index >= VB_PKEY_TABLE_INFINIBAND || be32toh(address->qpn) != 1) {
        return false;
    }
    const uint16_t pkey = vb_port_pkeys(agents->fabric, datagram->port)[address->pkey_index];
    if (!travel_by_lid(agents, datagram, be16toh(address->lid))) {
        return false;
    }
    const int index = vb_partner_pkey_index(agents->fabric, datagram->port, pkey);
    if (index < 0) {
        vb_field_count(agents->ports[datagram->port].settings.info, VB_PORT_INFO_PKEY_VIOLATIONS);
    }
    address->pkey_index = index;
    address->qkey = htobe32(UMAD_QKEY);
    return index >= 0;
}

/* What the node answers itself, whoever has registered. */
static bool taken_by_node(struct vb_agents *agents, struct vb_datagram *datagram)
{
    const struct vb_mad *mad = &datagram->mad;
    const bool builtin = vb_hosts_builtin_manager(agents->fabric, datagram->port);
    const bool asks = mad->method == UMAD_METHOD_GET || mad->method == UMAD_METHOD_SET;
    if (vb_class_is_subnet(mad->class) &&
        (mad->method == UMAD_METHOD_TRAP_REPRESS ||
         (asks && (mad->attribute != UMAD_SM_ATTR_SM_INFO || builtin)))) {
        vb_sma_receive(agents, datagram);
    } else if (mad->class == UMAD_CLASS_PERF_MGMT && asks) {
        vb_performance_receive(agents, datagram);
    } else if (mad->class == UMAD_CLASS_SUBN_ADM && !mad->is_response && builtin) {
        if (!mad->is_rmpp || datagram->whole) {
            vb_administrator_receive(agents, datagram);
        } else {
            vb_segments_gather(agents, datagram, vb_administrator_receive);
        }
    } else {
        return false;
    }
    return true;
}

static void hand_to_agent(struct vb_agents *agents, struct vb_datagram *datagram)
{
    struct vb_agent *agent = vb_agent_for(agents, datagram);
    const bool segment = datagram->mad.is_rmpp && !datagram->whole;
    if (agent == NULL) {
        /* As Linux does, so that the sender need not wait. */
        if (datagram->mad.method == UMAD_METHOD_GET || datagram->mad.method == UMAD_METHOD_SET) {
            datagram->whole = false;
            datagram->length = VB_MAD_BYTES;
            vb_respond(agents, datagram, UMAD_STATUS_ATTR_NOT_SUPPORTED);
        }
    } else if (segment && agent->registration.whole_messages) {
        vb_segments_gather(agents, datagram, hand_to_agent);
    } else if (datagram->whole && !agent->registration.whole_messages) {
        vb_segments_feed(agents, datagram, hand_to_agent);
    } else {
        vb_agent_receive(agent, datagram);
    }
}

void vb_transmit(struct vb_agents *agents, struct vb_datagram *datagram)
{
    const struct vb_fabric *fabric = agents->fabric;
    if (!vb_mad_decode(datagram->bytes, datagram->length, &datagram->mad) ||
        vb_fabric_is_ethernet(fabric)) {
        return;
    }
    datagram->entry = vb_fabric_port(fabric, vb_cable_port(fabric, datagram->port))->number;
    bool arrived = false;
    if (!vb_class_is_subnet(datagram->mad.class)) {
        arrived = travel_in_partition(agents, datagram);
    } else if (datagram->port < fabric->port_count && datagram->address.qpn == 0) {
        arrived = datagram->mad.class == UMAD_CLASS_SUBN_DIRECTED_ROUTE
                      ? travel_directed(agents, datagram)
                      : travel_by_lid(agents, datagram, be16toh(datagram->address.lid));
    }
    if (arrived && !vb_segments_steer(agents, datagram) && !taken_by_node(agents, datagram)) {
        hand_to_agent(agents, datagram);
    }
}

void vb_respond(struct vb_agents *agents, struct vb_datagram *request, uint16_t status)
{
    vb_mad_turn_round(request->bytes, status);
    vb_transmit(agents, request);
}
