/* An output port: which lane goes next, and what happens to a packet as it leaves. */
#pragma once

#include "sim/packet/buffers.h"

/* The packet is for the connection that ends here. */
static inline void vb_deliver(struct vb_part *part, uint32_t index)
{
    const struct vb_packet packet = part->parcels[index].packet;
    vb_parcel_free(part, index);
    if ((vb_opcode_traits(packet.opcode) & VB_IS_ANSWER) != 0) {
        vb_sender_on_packet(part, &packet);
    } else {
        vb_receiver_on_packet(part, &packet);
    }
}

/* A packet crosses PCIe in its turn, and the port takes no other until it has. */
static inline void vb_cross_bus(struct vb_part *part, struct vb_sim_port *port, uint32_t bytes)
{
    const struct vb_sim_port *bus = port - port->number;
    if (bus->byte_time != 0) {
        struct vb_bus_state *state =
            &part->network.buses[part->network.cluster->buses[port->node].card];
        uint64_t *free_ps = port == bus ? &state->in_free_ps : &state->out_free_ps;
        *free_ps = vb_max(*free_ps, part->now_ps) + vb_bytes_ps(bus, bytes);
        port->ready_ps = vb_max(port->ready_ps, *free_ps);
    }
}

static inline void vb_send_data(struct vb_part *part, struct vb_sim_port *port,
                                struct vb_lane *lane, uint32_t parcel)
{
    if (part->network.flow_control == VB_CREDITS) {
        vb_credits_take(&lane->credits, part->parcels[parcel].wire_bytes);
    }
    vb_cable_send(part, port, parcel);
}

/* A packet is marked as it leaves, by the queue behind it, so that the news is fresh. */
static inline void vb_send_queued(struct vb_part *part, uint32_t index, struct vb_lane *lane)
{
    const struct vb_network *network = &part->network;
    struct vb_sim_port *port = &network->ports[index];
    const uint32_t first = lane->queue.head;
    struct vb_parcel *parcel = &part->parcels[first];
    const uint32_t bytes = parcel->wire_bytes;
    lane->queue.head = first == lane->queue.tail ? 0 : parcel->next;
    lane->queued_bytes -= bytes;
    __builtin_prefetch(&part->parcels[lane->queue.head], 1);
    if (vb_egress_mark(&network->egress, lane->queued_bytes, &part->site->random,
                       &parcel->packet)) {
        vb_use_of(part, index)->marks++;
    }
    if (network->telemetry != NULL) {
        const struct vb_departure departure = {part->now_ps, vb_bytes_ps(port, bytes),
                                               vb_bytes_ps(port, lane->queued_bytes),
                                               network->program->longest_rtt_ps};
        vb_egress_stamp(&network->telemetry[index], departure, &parcel->packet);
    }
    vb_buffer_release(part, index - port->number + parcel->ingress, parcel->lane, bytes);
    if (port->number != 0) {
        vb_send_data(part, port, lane, first);
        return;
    }
    port->wire_bytes += bytes;
    vb_cross_bus(part, port, part->parcels[first].packet.payload_bytes);
    vb_deliver(part, first);
}

static inline bool vb_send_fresh(struct vb_part *part, struct vb_sim_port *port,
                                 struct vb_lane *lane)
{
    const uint32_t index = vb_parcel_new(part);
    struct vb_parcel *parcel = &part->parcels[index];
    if (!vb_senders_next(part, lane, parcel)) {
        vb_parcel_free(part, index);
        return false;
    }
    vb_parcel_measure(part, parcel);
    vb_cross_bus(part, port, parcel->packet.payload_bytes);
    vb_send_data(part, port, lane, index);
    return true;
}

/* It also keeps the time for which the lane has packets that it may not send. */
static inline bool vb_lane_may_send(struct vb_part *part, uint32_t port, struct vb_lane *lane)
{
    if ((lane->queue.head | lane->senders.head) == 0) {
        return false;
    }
    const bool is_closed = vb_lane_is_closed(part, &part->network.ports[port], lane);
    if (VB_UNLIKELY(is_closed != lane->is_held)) {
        uint64_t *since_ps = &part->network.held_since_ps[lane - part->network.lanes];
        vb_use_of(part, port)->paused_ps += is_closed ? 0 : part->now_ps - *since_ps;
        *since_ps = part->now_ps;
        lane->is_held = is_closed;
    }
    return !is_closed;
}

static inline void vb_send_one(struct vb_part *part, uint32_t index)
{
    struct vb_sim_port *port = &part->network.ports[index];
    for (uint32_t tried = 0; tried < part->network.lane_count; tried++) {
        struct vb_lane *lane = &vb_lanes_of(part, index)[port->turn];
        port->turn = port->turn + 1U == part->network.lane_count ? 0 : port->turn + 1;
        if (!vb_lane_may_send(part, index, lane)) {
            continue;
        }
        if (lane->queue.head != 0) {
            vb_send_queued(part, index, lane);
            return;
        }
        if (vb_send_fresh(part, port, lane)) {
            return;
        }
    }
}

/* A port is woken only when it is busy and has more to send. */
static inline void vb_port_serve(struct vb_part *part, uint32_t index)
{
    const struct vb_sim_port *port = &part->network.ports[index];
    struct vb_agenda *agenda = &part->network.agendas[index];
    if (agenda->wake_ps != VB_NEVER) {
        return;
    }
    if (port->ready_ps <= part->now_ps) {
        vb_send_one(part, index);
    }
    for (uint32_t lane = 0; lane < part->network.lane_count; lane++) {
        if (vb_lane_may_send(part, index, &vb_lanes_of(part, index)[lane])) {
            agenda->wake_ps = vb_max(port->ready_ps, part->now_ps);
            vb_schedule(part, index, VB_WAKE, agenda->wake_ps);
            return;
        }
    }
}
