#include "daemon/connections/carrier.h"

#include "live/fabric/address.h"
#include "live/shared/passage.h"
#include "live/shared/tap.h"
#include "transport/responder.h"
#include "wire/crc.h"

#include <poll.h>
#include <stdlib.h>

enum {
    LARGEST_FRAME = VB_MAX_HEADER_BYTES + VB_MAD_BYTES + VB_ICRC_BYTES + VB_VCRC_BYTES,
    HOP_LIMIT = 64,
    SOURCE_PORT = 0xc000,
    RELAY_PATIENCE_MS = 1000,
};

struct flight {
    struct vb_list link;
    uint32_t adapter;
    uint32_t length;
    uint8_t bytes[LARGEST_FRAME];
};

static void take_frame(struct vb_carrier *carrier, const struct flight *flight)
{
    const struct vb_fabric *fabric = carrier->editor->fabric;
    struct vb_frame frame;
    const enum vb_frame_verdict verdict =
        vb_frame_decode(flight->bytes, flight->length, vb_fabric_is_ethernet(fabric), &frame);
    if (verdict != VB_FRAME_GOOD) {
        vb_count_event(
            carrier->editor->arena, flight->adapter,
            verdict == VB_FRAME_BAD_ICRC ? VB_COUNT_RX_ICRC_ENCAPSULATED : VB_COUNT_MALFORMED, 1);
        return;
    }
    const struct vb_frame_address *address = &frame.address;
    struct vb_cm_ends ends = {flight->adapter,
                              address->is_global
                                  ? vb_adapter_with_gid(fabric, &address->route.source)
                                  : vb_adapter_with_lid(fabric, flight->adapter, address->slid),
                              address->route.destination, address->route.source};
    struct vb_cm_mad mad;
    if (ends.far == VB_NO_ADAPTER || frame.packet.opcode != (VB_SERVICE_UD | VB_OP_SEND_ONLY) ||
        frame.packet.key != UMAD_QKEY ||
        !vb_pkeys_match(address->pkey, vb_adapter_net_pkey(fabric, ends.near)) ||
        !vb_cm_mad_decode(frame.payload, frame.packet.payload_bytes, &mad)) {
        return;
    }
    if (!address->is_global) {
        ends.near_gid = vb_port_gid(fabric, vb_fabric_adapter(fabric, ends.near)->port);
        ends.far_gid = vb_port_gid(fabric, vb_fabric_adapter(fabric, ends.far)->port);
    }
    carrier->receive(&ends, &mad);
}

static void land(struct vb_timer *timer)
{
    struct vb_carrier *carrier = VB_CONTAINER(timer, struct vb_carrier, landing);
    struct flight *flight = VB_CONTAINER(carrier->in_flight.next, struct flight, link);
    vb_list_remove(&flight->link);
    if (!vb_list_is_empty(&carrier->in_flight)) {
        vb_timer_set(carrier->loop, timer, 0);
    }
    take_frame(carrier, flight);
    free(flight);
}

static void hear_relay(struct vb_watch *watch)
{
    struct vb_carrier *carrier = VB_CONTAINER(watch, struct vb_carrier, relay);
    struct flight flight;
    struct iovec parts[] = {{&flight.adapter, sizeof flight.adapter},
                            {flight.bytes, sizeof flight.bytes}};
    const ssize_t length = recvmsg(
        watch->descriptor, &(struct msghdr){.msg_iov = parts, .msg_iovlen = VB_COUNT(parts)}, 0);
    struct vb_error ignored;
    if (length <= (ssize_t)sizeof flight.adapter) {
        vb_watch_close(carrier->loop, watch);
    } else if (vb_crc32_load(&ignored)) {
        flight.length = (uint32_t)(length - sizeof flight.adapter);
        take_frame(carrier, &flight);
    }
}

void vb_carrier_init(struct vb_carrier *carrier)
{
    carrier->relay = (struct vb_watch){-1, hear_relay};
    carrier->landing = (struct vb_timer){.expired = land};
    vb_list_init(&carrier->in_flight);
}

static struct vb_frame_address address_for(const struct vb_fabric *fabric,
                                           const struct vb_cm_ends *ends,
                                           const struct vb_heading *heading)
{
    const struct vb_adapter *near = vb_fabric_adapter(fabric, ends->near);
    struct vb_frame_address address = {.pkey = vb_adapter_net_pkey(fabric, ends->near),
                                       .is_ethernet = vb_fabric_is_ethernet(fabric),
                                       .is_global = heading->is_global != 0};
    if (address.is_global) {
        address.route = (struct vb_route_header){
            .source = ends->near_gid, .destination = ends->far_gid, .hop_limit = HOP_LIMIT};
    }
    if (address.is_ethernet) {
        address.route.kind = vb_gid_is_ipv4(&ends->far_gid) ? VB_ROUTE_IPV4 : VB_ROUTE_IPV6;
        address.source_port = SOURCE_PORT;
        vb_adapter_mac(near, address.source_mac);
        vb_adapter_mac(vb_fabric_adapter(fabric, ends->far), address.destination_mac);
    } else {
        address.dlid = heading->dlid;
        address.slid = vb_adapter_port(near)->lid;
        address.sl = heading->sl;
        address.lane = vb_port_state(fabric, near->cable_port)->sl_to_vl >> heading->sl * 4 & 0xf;
    }
    return address;
}

static void deliver(struct vb_carrier *carrier, const struct flight *flight)
{
    if (vb_adapter_is_remote(carrier->editor->fabric, flight->adapter)) {
        send(carrier->relay.descriptor, flight->bytes, flight->length, MSG_DONTWAIT | MSG_NOSIGNAL);
        return;
    }
    struct flight *copy = malloc(sizeof *copy);
    if (copy != NULL) {
        *copy = *flight;
        vb_list_append(&carrier->in_flight, &copy->link);
        vb_timer_set(carrier->loop, &carrier->landing, 0);
    }
}

/* Datagrams are too far apart for a link to reorder them. */
static void travel(struct vb_carrier *carrier, const struct vb_heading *heading,
                   struct flight *flight, uint32_t payload_at)
{
    const struct vb_fabric *fabric = carrier->editor->fabric;
    const struct vb_traffic traffic = vb_frame_traffic(fabric, flight->length);
    struct vb_route route;
    struct vb_hop hops[VB_ROUTE_HOPS_MAX];
    vb_heading_trace(fabric, heading, &route);
    struct vb_random random = {vb_route_hops(fabric, &route, hops) +
                               vb_random_next(&carrier->random)};
    const struct vb_fate fate = vb_transit(hops, route.hop_count, VB_MAD_BYTES, &random);
    if (fate.end != VB_TRANSIT_ARRIVES) {
        vb_count_fate(carrier->editor->arena, fabric, &route, fate, traffic);
        return;
    }
    vb_count_route(carrier->editor->arena, fabric, heading->port, &route, traffic);
    flight->adapter = route.adapter;
    if (route.adapter == VB_NO_ADAPTER) {
        return;
    }
    if (fate.is_duplicated) {
        deliver(carrier, flight);
    }
    if (fate.is_corrupt) {
        vb_corrupt(flight->bytes + payload_at, VB_MAD_BYTES, &random);
    }
    deliver(carrier, flight);
}

void vb_carrier_send(struct vb_carrier *carrier, const struct vb_cm_ends *ends,
                     const struct vb_cm_mad *mad)
{
    const struct vb_fabric *fabric = carrier->editor->fabric;
    const struct vb_adapter *near = vb_fabric_adapter(fabric, ends->near);
    const struct vb_adapter *far = vb_fabric_adapter(fabric, ends->far);
    const struct vb_heading heading = {.dgid = ends->far_gid,
                                       .port = near->port,
                                       .dlid = vb_route_first_lid(fabric, near->port, far->port),
                                       .sl = vb_adapter_port(near)->net_sl,
                                       .is_global = vb_fabric_is_ethernet(fabric) ||
                                                    vb_adapter_port(near)->subnet !=
                                                        vb_adapter_port(far)->subnet};
    const struct vb_frame_address address = address_for(fabric, ends, &heading);
    const struct vb_packet packet = {.psn = carrier->psn++ & VB_PSN_MASK,
                                     .dest_qp = VB_CM_QPN,
                                     .payload_bytes = VB_MAD_BYTES,
                                     .opcode = VB_SERVICE_UD | VB_OP_SEND_ONLY,
                                     .key = UMAD_QKEY,
                                     .number = VB_CM_QPN};
    struct vb_error ignored;
    if (!vb_crc32_load(&ignored)) {
        return;
    }
    struct flight flight;
    const uint32_t payload_at = vb_frame_header_bytes(&address, &packet);
    vb_cm_mad_encode(mad, flight.bytes + payload_at);
    flight.length = vb_frame_encode(&address, &packet, flight.bytes);
    if (vb_is_tapped(fabric)) {
        vb_tap_copy(&heading, VB_CM_QPN, flight.bytes, flight.length);
    }
    travel(carrier, &heading, &flight, payload_at);
}

bool vb_carrier_join_relay(struct vb_carrier *carrier, int socket)
{
    carrier->relay.descriptor = socket;
    if (!vb_watch_start(carrier->loop, &carrier->relay)) {
        carrier->relay.descriptor = -1;
    }
    return carrier->relay.descriptor >= 0;
}

void vb_carrier_dismiss_relay(struct vb_carrier *carrier)
{
    if (carrier->relay.descriptor >= 0) {
        shutdown(carrier->relay.descriptor, SHUT_WR);
        poll(&(struct pollfd){.fd = carrier->relay.descriptor}, 1, RELAY_PATIENCE_MS);
    }
}
