/* Flow control at a port: the room for what comes in, and the signals about it. */
#pragma once

#include "sim/packet/cables.h"

/* In a signal's `opcode`. Its `flags` are the lane, and its `psn` the credits. */
enum vb_signal {
    VB_SIGNAL_CREDITS,
    VB_SIGNAL_PAUSE,
    VB_SIGNAL_RESUME,
};

/* It takes no time on the wire, and gets through even a broken link, which keeps both ends'
 * accounts right: such a link loses its packets as they arrive. */
static inline void vb_send_signal(struct vb_part *part, uint32_t port, uint32_t lane,
                                  enum vb_signal signal, uint32_t blocks)
{
    const uint32_t index = vb_parcel_new(part);
    struct vb_parcel *parcel = &part->parcels[index];
    parcel->lane = VB_LANE_SIGNAL;
    parcel->wire_bytes = 0;
    parcel->packet.opcode = (uint8_t)signal;
    parcel->packet.flags = (uint8_t)lane;
    parcel->packet.psn = blocks;
    vb_cable_send(part, &part->network.ports[port], index);
}

static inline void vb_lane_on_signal(struct vb_lane *lanes, const struct vb_packet *signal)
{
    struct vb_lane *lane = &lanes[signal->flags];
    if (signal->opcode == VB_SIGNAL_CREDITS) {
        vb_credits_return(&lane->credits, signal->psn * VB_CREDIT_BYTES);
    } else {
        lane->is_paused = signal->opcode == VB_SIGNAL_PAUSE;
    }
}

/* False when a packet that has come in finds no room. */
static inline bool vb_buffer_take(struct vb_part *part, uint32_t port, uint32_t lane,
                                  uint32_t bytes)
{
    if (part->network.flow_control != VB_PFC) {
        return true;
    }
    struct vb_lane *own = &vb_lanes_of(part, port)[lane];
    const enum vb_pfc_action action = vb_pfc_on_arrival(&own->pfc, &own->ingress, bytes);
    if (action == VB_PFC_PAUSE) {
        vb_use_of(part, port)->pauses++;
        vb_send_signal(part, port, lane, VB_SIGNAL_PAUSE, 0);
    }
    return action != VB_PFC_DROP;
}

/* A packet that came in by this port has gone. */
static inline void vb_buffer_release(struct vb_part *part, uint32_t port, uint32_t lane,
                                     uint32_t bytes)
{
    struct vb_lane *own = &vb_lanes_of(part, port)[lane];
    if (part->network.flow_control == VB_PFC) {
        if (vb_pfc_on_departure(&own->pfc, &own->ingress, bytes) == VB_PFC_RESUME) {
            vb_send_signal(part, port, lane, VB_SIGNAL_RESUME, 0);
        }
    } else if (part->network.flow_control == VB_CREDITS) {
        own->owed_blocks += vb_credit_blocks(bytes);
        if (own->owed_blocks >= own->batch_blocks) {
            vb_send_signal(part, port, lane, VB_SIGNAL_CREDITS, own->owed_blocks);
            own->owed_blocks = 0;
        }
    }
}

static inline bool vb_lane_is_closed(const struct vb_part *part, const struct vb_sim_port *port,
                                     const struct vb_lane *lane)
{
    return part->network.flow_control == VB_CREDITS
               ? lane->credits.blocks < part->network.largest_blocks && port->number != 0
               : lane->is_paused;
}
