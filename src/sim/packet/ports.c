/* A window's events at each site, and what a node does with a packet that arrives. */
#include "sim/packet/look_ahead.h"
#include "sim/packet/sending.h"

/* Adaptive routing grades queues coarsely. On exact depths, flows in lockstep would each keep to
 * one port, and collide further on. It avoids a port that may not send, and above all a broken
 * link. */
#define GRADE_BYTES (32 << 10)
#define CLOSED_GRADE (UINT64_C(1) << 40)
#define DOWN_GRADE (UINT64_C(1) << 50)

struct candidates {
    const struct vb_part *part;
    const uint8_t *numbers;
    uint32_t first_port;
    uint32_t lane;
};

static uint64_t grade(const void *user, uint32_t choice)
{
    const struct candidates *candidates = user;
    const struct vb_part *part = candidates->part;
    const uint32_t index = candidates->first_port + candidates->numbers[choice];
    const struct vb_sim_port *port = &part->network.ports[index];
    const struct vb_lane *lane = &vb_lanes_of(part, index)[candidates->lane];
    return lane->queued_bytes / GRADE_BYTES +
           (vb_lane_is_closed(part, port, lane) ? CLOSED_GRADE : 0) +
           (port->loss == 1 ? DOWN_GRADE : 0);
}

/* The number of the port that the packet leaves a switch by, or 0 if there is no way. */
static uint32_t route(const struct vb_part *part, uint32_t first_port, uint32_t node,
                      struct vb_parcel *parcel)
{
    const struct vb_cluster *cluster = part->network.cluster;
    const uint64_t path = parcel->packet.address;
    if (path != 0) {
        parcel->packet.address = path >> 8;
        return (uint8_t)path;
    }
    if (cluster->forwarding == VB_FORWARD_STATIC) {
        return vb_routing_static_hop(part->faults.routing, node, parcel->destination, 0);
    }
    const struct vb_next_hops hops =
        vb_routing_next_hops(part->faults.routing, node, parcel->destination);
    if (hops.count == 0) {
        return 0;
    }
    const bool is_control = parcel->lane == VB_LANE_CONTROL;
    const struct candidates candidates = {part, hops.numbers, first_port,
                                          is_control ? 0 : parcel->lane};
    const bool answers = is_control && (parcel->packet.flags & VB_PACKET_TRIMMED) == 0;
    const struct vb_hop_choice choice = {
        .count = hops.count,
        .flow = vb_flow_label(cluster, parcel->packet.dest_qp, answers),
        .salt = node,
        .psn = parcel->packet.psn,
        .backlog = grade,
        .user = &candidates};
    return hops.numbers[vb_hop_choose(cluster->forwarding, &choice)];
}

static void drop(struct vb_part *part, uint32_t port, uint32_t parcel)
{
    vb_use_of(part, port)->drops++;
    vb_parcel_free(part, parcel);
}

/* Control packets need no queue: nothing may pass them or hold them, so their time is known. */
static void pass_control(struct vb_part *part, uint32_t out, uint32_t parcel)
{
    struct vb_sim_port *port = &part->network.ports[out];
    if (port->number == 0) {
        vb_deliver(part, parcel);
    } else {
        vb_cable_send(part, port, parcel);
    }
}

static bool admit(struct vb_part *part, uint32_t out, const struct vb_lane *lane, uint32_t index)
{
    struct vb_parcel *parcel = &part->parcels[index];
    const struct vb_egress_policy policy = {.limit_bytes = lane->limit_bytes,
                                            .trims = part->network.egress.trims};
    const enum vb_admission admission =
        vb_egress_admit(&policy, lane->queued_bytes, parcel->wire_bytes, &parcel->packet);
    if (admission == VB_DROPPED) {
        drop(part, out, index);
    } else if (admission == VB_TRIMMED) {
        vb_use_of(part, out)->trims++;
        parcel->lane = VB_LANE_CONTROL;
        vb_parcel_measure(part, parcel);
        pass_control(part, out, index);
    }
    return admission == VB_ADMITTED;
}

static void enqueue(struct vb_part *part, uint32_t out, uint32_t index)
{
    struct vb_lane *lane = &vb_lanes_of(part, out)[part->parcels[index].lane];
    if (part->network.flow_control >= VB_LOSSY && !admit(part, out, lane, index)) {
        return;
    }
    /* Parcel 0 is none, so an empty queue's tail may take the link. */
    part->parcels[lane->queue.head == 0 ? 0 : lane->queue.tail].next = index;
    lane->queue = (struct vb_queue){lane->queue.head == 0 ? index : lane->queue.head, index};
    lane->queued_bytes += part->parcels[index].wire_bytes;
    vb_port_serve(part, out);
    lane->peak_bytes = (uint32_t)vb_min(vb_max(lane->peak_bytes, lane->queued_bytes), UINT32_MAX);
}

static void on_packet(struct vb_part *part, uint32_t in, uint32_t index)
{
    const struct vb_sim_port *port = &part->network.ports[in];
    struct vb_parcel *parcel = &part->parcels[index];
    const uint32_t lane = parcel->lane;
    const uint32_t bytes = parcel->wire_bytes;
    const uint32_t first_port = in - port->number;
    const bool ends_here = parcel->destination == in;
    const uint32_t out = first_port + (ends_here ? 0 : route(part, first_port, port->node, parcel));
    const bool is_lost =
        vb_chance(&part->site->random, port->loss) || (out == first_port && !ends_here);
    parcel->ingress = port->number;
    if (lane == VB_LANE_CONTROL) {
        is_lost ? drop(part, in, index) : pass_control(part, out, index);
    } else if (VB_UNLIKELY(!vb_buffer_take(part, in, lane, bytes))) {
        drop(part, in, index);
    } else if (VB_UNLIKELY(is_lost)) {
        vb_buffer_release(part, in, lane, bytes);
        drop(part, in, index);
    } else if (ends_here && part->network.ports[out].byte_time == 0) {
        vb_buffer_release(part, in, lane, bytes);
        vb_deliver(part, index);
    } else {
        enqueue(part, out, index);
    }
}

/* Gives the port that may now have something to send, or VB_NONE. */
static uint32_t on_arrival(struct vb_part *part, uint32_t port)
{
    struct vb_agenda *agenda = &part->network.agendas[port];
    const uint32_t index = agenda->cable.head;
    const struct vb_parcel *parcel = &part->parcels[index];
    if (index == agenda->cable.tail) {
        agenda->cable.head = 0;
        agenda->arrival_ps = VB_NEVER;
    } else {
        agenda->cable.head = parcel->next;
        agenda->arrival_ps += parcel->gap_ps | (uint64_t)parcel->gap_high << 32;
        __builtin_prefetch(&part->parcels[parcel->next], 1);
        vb_schedule(part, port, VB_ARRIVAL, agenda->arrival_ps);
    }
    if (parcel->lane != VB_LANE_SIGNAL) {
        on_packet(part, port, index);
        return VB_NONE;
    }
    vb_lane_on_signal(vb_lanes_of(part, port), &parcel->packet);
    vb_parcel_free(part, index);
    return port;
}

static void fill_calendar(struct vb_part *part, const struct vb_site *site)
{
    for (uint32_t port = site->first_port; port < site->first_port + site->port_count; port++) {
        const struct vb_agenda *agenda = &part->network.agendas[port];
        vb_schedule(part, port, VB_ARRIVAL, agenda->arrival_ps);
        vb_schedule(part, port, VB_WAKE, agenda->wake_ps);
    }
}

static void on_port_event(struct vb_part *part, uint32_t entry)
{
    uint32_t port = part->site->first_port + entry / 2;
    if (entry % 2 == VB_ARRIVAL) {
        port = on_arrival(part, port);
    } else {
        part->network.agendas[port].wake_ps = VB_NEVER;
    }
    if (port != VB_NONE) {
        vb_port_serve(part, port);
    }
}

static void visit(struct vb_part *part, uint32_t index)
{
    struct vb_site *site = part->site = &part->sites[index];
    struct vb_calendar *calendar = &part->calendar;
    part->site_due_ps[index] = part->later_ps = VB_NEVER;
    fill_calendar(part, site);
    for (;;) {
        const bool is_empty = vb_calendar_is_empty(calendar);
        const uint32_t bucket = is_empty ? 0 : vb_calendar_first_bucket(calendar);
        const uint32_t entry = calendar->buckets[bucket].head;
        part->now_ps =
            is_empty ? part->end_ps : part->start_ps + calendar->entries[entry].offset_ps;
        if (vb_timers_due_ps(&site->timers) < part->now_ps) {
            vb_task_on_timer(part, vb_timers_take(&site->timers));
        } else if (!is_empty) {
            vb_calendar_remove(calendar, bucket);
            on_port_event(part, entry);
        } else {
            break;
        }
    }
    vb_site_expect(part, index, vb_min(part->later_ps, vb_timers_due_ps(&site->timers)));
}

/* Gives how many sites have events in this window. Visits add no more to them. */
static uint32_t list_due_sites(struct vb_part *part)
{
    uint32_t count = 0;
    for (uint32_t first = 0; first < part->site_count; first += VB_SITES_PER_GROUP) {
        uint64_t *group_ps = &part->group_due_ps[first / VB_SITES_PER_GROUP];
        if (*group_ps >= part->end_ps) {
            continue;
        }
        *group_ps = VB_NEVER;
        for (uint32_t site = first; site < vb_min(first + VB_SITES_PER_GROUP, part->site_count);
             site++) {
            const bool is_due = part->site_due_ps[site] < part->end_ps;
            part->due_sites[count] = site;
            count += is_due;
            *group_ps = vb_min(*group_ps, is_due ? VB_NEVER : part->site_due_ps[site]);
        }
    }
    return count;
}

VB_HOT_PATH void vb_run_window(struct vb_part *part)
{
    const uint32_t count = list_due_sites(part);
    for (uint32_t at = 0; at < count; at++) {
        vb_look_ahead(part, at, count);
        visit(part, part->due_sites[at]);
    }
}

__attribute__((noinline)) void vb_port_kick(struct vb_part *part, uint32_t port)
{
    vb_port_serve(part, port);
}

void vb_send_answer(struct vb_part *part, uint32_t port, uint32_t destination,
                    const struct vb_packet *packet)
{
    const uint32_t index = vb_parcel_new(part);
    struct vb_parcel *parcel = &part->parcels[index];
    *parcel =
        (struct vb_parcel){.packet = *packet, .destination = destination, .lane = VB_LANE_CONTROL};
    vb_parcel_measure(part, parcel);
    vb_cable_send(part, &part->network.ports[port], index);
}
