#include "live/fabric/trace.h"

#include "live/fabric/address.h"
#include "live/fabric/tables.h"

#include <endian.h>
#include <stdlib.h>

struct packet {
    const struct vb_fabric *fabric;
    const struct vb_route_query *query;
    struct vb_route *route;
    uint32_t addressee; /* The port that has the destination GID, or VB_NONE. */
    uint32_t row;       /* What the switches look up. */
};

static const struct vb_node *node_of(const struct vb_fabric *fabric, uint32_t port)
{
    return vb_fabric_node(fabric, vb_fabric_port(fabric, port)->node);
}

/* An armed port already receives, and sends nothing but management packets. */
static enum vb_route_end check_link(const struct vb_fabric *fabric,
                                    const struct vb_route_query *query, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(fabric, port);
    const uint32_t peer = vb_fabric_port(fabric, port)->peer;
    if (peer == VB_NONE || state->logical < (query->management ? VB_PORT_INIT : VB_PORT_ACTIVE)) {
        return VB_ROUTE_PORT_DOWN;
    }
    if (query->management) {
        return VB_ROUTE_DELIVERED;
    }
    if (vb_port_state(fabric, peer)->logical < VB_PORT_ARMED) {
        return VB_ROUTE_PORT_DOWN;
    }
    const uint64_t lane = state->sl_to_vl >> query->sl % VB_SERVICE_LEVELS * 4 & 0xf;
    return lane < state->data_lanes ? VB_ROUTE_DELIVERED : VB_ROUTE_NO_LANE;
}

/* Each step gives the port that sends next, or VB_NONE once the route has its end. */
static uint32_t finish(struct packet *packet, enum vb_route_end end, uint32_t port)
{
    packet->route->end = end;
    packet->route->port = port;
    if (end == VB_ROUTE_DELIVERED) {
        packet->route->adapter = vb_port_state(packet->fabric, port)->adapter;
    }
    return VB_NONE;
}

/* The end port, or the virtual function of it, that the packet is for. Otherwise VB_NONE. */
static uint32_t taker_at(const struct packet *packet, uint32_t port)
{
    const struct vb_fabric *fabric = packet->fabric;
    const struct vb_port_state *state = vb_port_state(fabric, port);
    uint32_t taker = packet->addressee;
    if (!vb_fabric_is_ethernet(fabric)) {
        taker = vb_port_has_lid(state, packet->route->dlid)
                    ? port
                    : vb_port_with_lid(fabric, state->subnet, packet->route->dlid);
    }
    return taker != VB_NONE && vb_cable_port(fabric, taker) == port ? taker : VB_NONE;
}

static uint32_t deliver(struct packet *packet, uint32_t port, uint32_t taker)
{
    if (taker == VB_NONE || (packet->query->dgid != NULL && packet->addressee != taker)) {
        return finish(packet, VB_ROUTE_WRONG_ADDRESS, port);
    }
    const bool closed = !packet->query->management && taker != port &&
                        vb_port_state(packet->fabric, taker)->logical < VB_PORT_ARMED;
    return closed ? finish(packet, VB_ROUTE_WRONG_ADDRESS, port)
                  : finish(packet, VB_ROUTE_DELIVERED, taker);
}

static uint32_t cross_switch(struct packet *packet, uint32_t port)
{
    const struct vb_fabric *fabric = packet->fabric;
    const uint32_t index = vb_fabric_port(fabric, port)->node;
    const struct vb_node *node = vb_fabric_node(fabric, index);
    const bool listed = packet->row != 0 && packet->row <= vb_node_state(fabric, index)->linear_top;
    const uint8_t number = listed ? vb_linear_entry(fabric, index, packet->row) : VB_NO_ROUTE;
    if (number == 0) {
        return deliver(packet, node->first_port, taker_at(packet, node->first_port));
    }
    return number > node->port_count || node->first_port + number == port
               ? finish(packet, VB_ROUTE_NO_ENTRY, port)
               : node->first_port + number;
}

/* It leaves by the port with the fewest routers between it and the destination. */
static uint32_t cross_router(struct packet *packet, uint32_t port)
{
    const struct vb_fabric *fabric = packet->fabric;
    const struct vb_node *router = node_of(fabric, port);
    const uint32_t to = packet->addressee;
    if (to == VB_NONE ||
        be64toh(packet->query->dgid->global.subnet_prefix) == VB_LINK_LOCAL_PREFIX) {
        return finish(packet, VB_ROUTE_NO_ENTRY, port);
    }
    const uint8_t goal = vb_port_state(fabric, to)->subnet;
    uint32_t best = VB_NONE;
    uint32_t fewest = VB_NONE;
    for (uint32_t out = router->first_port + 1; out <= router->first_port + router->port_count;
         out++) {
        const struct vb_port_state *state = vb_port_state(fabric, out);
        const uint32_t routers = vb_gateway(fabric, state->subnet, goal)->routers;
        if (state->logical == VB_PORT_ACTIVE && (state->subnet == goal || routers > 0) &&
            routers < fewest) {
            best = out;
            fewest = routers;
        }
    }
    if (best == VB_NONE) {
        return finish(packet, VB_ROUTE_NO_ENTRY, port);
    }
    packet->route->router_lid = vb_port_state(fabric, best)->lid;
    packet->route->dlid = vb_route_first_lid(fabric, best, to);
    packet->row = packet->route->dlid;
    return best;
}

static uint32_t arrive(struct packet *packet, uint32_t port)
{
    const uint8_t kind = node_of(packet->fabric, port)->kind;
    if (kind == VB_NODE_SWITCH) {
        return cross_switch(packet, port);
    }
    const uint32_t taker = taker_at(packet, port);
    return kind == VB_NODE_ROUTER && taker != VB_NONE && packet->query->dgid != NULL &&
                   packet->addressee != port
               ? cross_router(packet, port)
               : deliver(packet, port, taker);
}

static uint32_t send_from(struct packet *packet, uint32_t port)
{
    struct vb_route *route = packet->route;
    const enum vb_route_end end = route->hop_count == VB_ROUTE_HOPS_MAX
                                      ? VB_ROUTE_LOOP
                                      : check_link(packet->fabric, packet->query, port);
    if (end != VB_ROUTE_DELIVERED) {
        return finish(packet, end, port);
    }
    const struct vb_port_state *state = vb_port_state(packet->fabric, port);
    const struct vb_port *own = vb_fabric_port(packet->fabric, port);
    if (route->hop_count == 0 || vb_link_rate_mbps(state->rate) < vb_link_rate_mbps(route->rate)) {
        route->rate = state->rate;
    }
    route->mtu = route->hop_count == 0 ? state->mtu : (uint8_t)vb_min(route->mtu, state->mtu);
    route->cable_cm += own->cable_cm;
    route->hops[route->hop_count++] = port;
    return arrive(packet, own->peer);
}

static uint32_t depart(struct packet *packet)
{
    const struct vb_fabric *fabric = packet->fabric;
    const uint32_t port = vb_cable_port(fabric, packet->query->port);
    const uint32_t taker = taker_at(packet, port);
    const uint8_t needed = packet->query->management ? VB_PORT_INIT : VB_PORT_ACTIVE;
    if (node_of(fabric, port)->kind == VB_NODE_SWITCH) {
        return taker != VB_NONE ? deliver(packet, port, taker) : cross_switch(packet, port);
    }
    if (vb_port_state(fabric, packet->query->port)->logical < needed) {
        return finish(packet, VB_ROUTE_PORT_DOWN, port);
    }
    return taker != VB_NONE ? deliver(packet, port, taker) : port;
}

bool vb_route_trace(const struct vb_fabric *fabric, const struct vb_route_query *query,
                    struct vb_route *route)
{
    const struct vb_port_state *own = vb_port_state(fabric, query->port);
    struct packet packet = {
        .fabric = fabric,
        .query = query,
        .route = route,
        .addressee = query->dgid != NULL ? vb_port_with_gid(fabric, query->dgid) : VB_NONE,
        .row = query->dlid < VB_MULTICAST_LID_FIRST ? query->dlid : 0,
    };
    if (vb_fabric_is_ethernet(fabric)) {
        packet.row = packet.addressee == VB_NONE
                         ? 0
                         : vb_ethernet_row(vb_port_state(fabric, packet.addressee)->adapter);
    }
    route->adapter = VB_NO_ADAPTER;
    route->dlid = query->dlid;
    route->router_lid = 0;
    route->mtu = own->mtu;
    route->rate = own->rate;
    route->cable_cm = 0;
    route->hop_count = 0;
    for (uint32_t port = depart(&packet); port != VB_NONE;) {
        port = send_from(&packet, port);
    }
    return route->end == VB_ROUTE_DELIVERED;
}

struct flood {
    const struct vb_fabric *fabric;
    const struct vb_route_query *query;
    uint16_t mlid;
    vb_copy_sent *sent;
    void *context;
    uint64_t *crossed; /* A bit for each switch, lest tables with a loop make copies for ever. */
};

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the hop limit. */
static void flood_from(struct flood *flood, uint32_t port, uint32_t hops)
{
    const struct vb_fabric *fabric = flood->fabric;
    if (hops == VB_ROUTE_HOPS_MAX || check_link(fabric, flood->query, port) != VB_ROUTE_DELIVERED) {
        return;
    }
    const uint32_t entry = vb_fabric_port(fabric, port)->peer;
    flood->sent(flood->context, port, vb_port_state(fabric, entry)->adapter);

    const uint32_t column = vb_node_state(fabric, vb_fabric_port(fabric, entry)->node)->column;
    if (column == VB_NONE || (flood->crossed[column / 64] >> column % 64 & 1) != 0) {
        return;
    }
    flood->crossed[column / 64] |= UINT64_C(1) << column % 64;
    const struct vb_node *node = node_of(fabric, entry);
    for (uint32_t out = node->first_port + 1; out <= node->first_port + node->port_count; out++) {
        if (out != entry && vb_multicast_entry(fabric, out, flood->mlid)) {
            flood_from(flood, out, hops + 1);
        }
    }
}

void vb_route_trace_multicast(const struct vb_fabric *fabric, const struct vb_route_query *query,
                              vb_copy_sent *sent, void *context)
{
    const uint16_t mlid = vb_fabric_is_ethernet(fabric) ? VB_MULTICAST_LID_FIRST : query->dlid;
    if (mlid < VB_MULTICAST_LID_FIRST || mlid == UINT16_MAX ||
        vb_port_state(fabric, query->port)->logical != VB_PORT_ACTIVE) {
        return;
    }
    uint64_t few[64] = {0};
    const size_t words = fabric->switch_count / 64 + 1;
    uint64_t *crossed = words <= VB_COUNT(few) ? few : calloc(words, sizeof *crossed);
    struct flood flood = {fabric, query, mlid, sent, context, crossed};
    if (crossed != NULL) {
        flood_from(&flood, vb_cable_port(fabric, query->port), 0);
    }
    if (crossed != few) {
        free(crossed);
    }
}

uint16_t vb_route_first_lid(const struct vb_fabric *fabric, uint32_t from, uint32_t to)
{
    const struct vb_port_state *near = vb_port_state(fabric, from);
    const struct vb_port_state *far = vb_port_state(fabric, to);
    if (near->subnet == far->subnet) {
        return far->lid;
    }
    const struct vb_gateway gateway = *vb_gateway(fabric, near->subnet, far->subnet);
    return gateway.routers == 0 ? 0 : vb_port_state(fabric, gateway.port)->lid;
}

bool vb_route_between(const struct vb_fabric *fabric, uint32_t from, uint32_t to,
                      struct vb_route *route)
{
    const union ibv_gid gid = vb_port_gid(fabric, to);
    const struct vb_route_query query = {.port = from,
                                         .dlid = vb_route_first_lid(fabric, from, to),
                                         .sl = vb_port_state(fabric, from)->net_sl,
                                         .dgid = &gid};
    return vb_route_trace(fabric, &query, route);
}
