#include "live/shared/counters.h"

static void add(struct vb_tally *total, _Atomic uint64_t *multicast, struct vb_traffic traffic)
{
    atomic_fetch_add(&total->bytes, traffic.bytes);
    atomic_fetch_add(&total->packets, traffic.packets);
    if (traffic.multicast) {
        atomic_fetch_add(multicast, traffic.packets);
    }
}

static void add_sent(struct vb_port_totals *port, struct vb_traffic traffic)
{
    add(&port->sent, &port->multicast_sent, traffic);
}

static void add_received(struct vb_port_totals *port, struct vb_traffic traffic)
{
    add(&port->received, &port->multicast_received, traffic);
}

void vb_count_hop(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t port,
                  struct vb_traffic traffic)
{
    add_sent(vb_port_totals(arena, port), traffic);
    add_received(vb_port_totals(arena, vb_fabric_port(fabric, port)->peer), traffic);
}

void vb_count_loss(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t port,
                   struct vb_traffic traffic)
{
    add_sent(vb_port_totals(arena, port), traffic);
    atomic_fetch_add(&vb_port_totals(arena, vb_fabric_port(fabric, port)->peer)->receive_errors, 1);
}

void vb_count_route(struct vb_arena *arena, const struct vb_fabric *fabric, uint32_t source,
                    const struct vb_route *route, struct vb_traffic traffic)
{
    if (source >= fabric->port_count) {
        add_sent(vb_port_totals(arena, source), traffic);
    }
    for (uint32_t hop = 0; hop < route->hop_count; hop++) {
        vb_count_hop(arena, fabric, route->hops[hop], traffic);
    }
    struct vb_port_totals *last = vb_port_totals(arena, route->port);
    switch (route->end) {
    case VB_ROUTE_DELIVERED:
        if (route->port >= fabric->port_count) {
            add_received(last, traffic);
        }
        break;
    case VB_ROUTE_NO_ENTRY:
        atomic_fetch_add(&last->unroutable, traffic.packets);
        break;
    case VB_ROUTE_WRONG_ADDRESS:
        break;
    default:
        atomic_fetch_add(&last->discarded, traffic.packets);
    }
}

/* The owner and the daemon may settle at once; whoever moves the mark adds the difference. */
static uint64_t take(_Atomic uint64_t *mark, uint64_t from, uint64_t to)
{
    return to > from && atomic_compare_exchange_strong(mark, &from, to) ? to - from : 0;
}

void vb_leg_settle(struct vb_arena *arena, const struct vb_fabric *fabric, struct vb_leg *leg)
{
    const uint64_t old_packets = atomic_load(&leg->settled.packets);
    const uint64_t old_bytes = atomic_load(&leg->settled.bytes);
    const uint64_t packets = atomic_load(&leg->counted.packets);
    const uint64_t bytes = atomic_load(&leg->counted.bytes);
    if (packets == old_packets && bytes == old_bytes) {
        return;
    }
    /* The owner moves the marks before it changes the heading, so a stale copy gets nothing. */
    const struct vb_heading heading = leg->heading;
    const struct vb_traffic traffic = {.bytes = take(&leg->settled.bytes, old_bytes, bytes),
                                       .packets =
                                           take(&leg->settled.packets, old_packets, packets)};
    struct vb_route route;
    vb_heading_trace(fabric, &heading, &route);
    vb_count_route(arena, fabric, heading.port, &route, traffic);
    for (unsigned kind = 0; kind < VB_REQUEST_KINDS; kind++) {
        _Atomic uint64_t *mark = &leg->requests_settled[kind];
        const uint64_t requests = take(mark, atomic_load(mark), atomic_load(&leg->requests[kind]));
        if (requests != 0 && route.adapter != VB_NO_ADAPTER) {
            vb_count_event(arena, route.adapter, VB_COUNT_RX_WRITE_REQUESTS + kind, requests);
        }
    }
}

void vb_flows_settle(struct vb_arena *arena, const struct vb_fabric *fabric)
{
    const uint32_t chunks = vb_mark(&arena->qp_chunks_used, VB_QP_CHUNKS);
    for (uint32_t chunk = 0; chunk < chunks; chunk++) {
        if (atomic_load(&arena->qp_chunk_owners[chunk]) == 0) {
            continue;
        }
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS; i++) {
            struct vb_qp_record *qp = &arena->qps[chunk * VB_CHUNK_RECORDS + i];
            vb_leg_settle(arena, fabric, &qp->out);
            vb_leg_settle(arena, fabric, &qp->back);
        }
    }
}

struct vb_port_counters vb_counters_settled(struct vb_arena *arena, uint32_t port)
{
    const struct vb_port_totals *totals = vb_port_totals(arena, port);
    return (struct vb_port_counters){
        .sent_bytes = totals->sent.bytes,
        .sent_packets = totals->sent.packets,
        .received_bytes = totals->received.bytes,
        .received_packets = totals->received.packets,
        .multicast_sent_packets = totals->multicast_sent,
        .multicast_received_packets = totals->multicast_received,
        .discarded_packets = totals->discarded,
        .unroutable_packets = totals->unroutable,
        .receive_errors = totals->receive_errors,
    };
}

struct vb_port_counters vb_counters_of_port(struct vb_arena *arena, const struct vb_fabric *fabric,
                                            uint32_t port)
{
    vb_flows_settle(arena, fabric);
    return vb_counters_settled(arena, port);
}

void vb_hw_counters_read(struct vb_arena *arena, uint32_t adapter,
                         uint64_t counters[VB_TRANSPORT_COUNTERS])
{
    for (unsigned counter = 0; counter < VB_TRANSPORT_COUNTERS; counter++) {
        counters[counter] = arena->hw_counters[adapter % VB_ADAPTER_SLOTS][counter];
    }
}
