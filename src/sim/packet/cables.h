/* Parcels, and their way across a cable. */
#pragma once

#include "sim/packet/state.h"

/* The pool may move, so pointers to parcels do not last across this. */
static inline uint32_t vb_parcel_new(struct vb_part *part)
{
    const uint32_t parcel = part->free_parcel;
    if (VB_LIKELY(parcel != 0)) {
        part->free_parcel = part->parcels[parcel].next;
        __builtin_prefetch(&part->parcels[part->free_parcel], 1);
        return parcel;
    }
    if (part->parcel_count == part->parcel_room) {
        vb_parcels_grow(part);
    }
    return (uint32_t)part->parcel_count++;
}

static inline void vb_parcel_free(struct vb_part *part, uint32_t parcel)
{
    part->parcels[parcel].next = part->free_parcel;
    part->free_parcel = parcel;
}

static inline void vb_parcel_measure(const struct vb_part *part, struct vb_parcel *parcel)
{
    parcel->wire_bytes =
        vb_packet_body_bytes(&parcel->packet) + part->network.transport.overhead_bytes;
}

static inline uint64_t vb_bytes_ps(const struct vb_sim_port *port, uint64_t bytes)
{
    return bytes * port->byte_time >> VB_RATE_SHIFT;
}

/* The parcel is to arrive at one of this part's ports. */
static inline void vb_cable_append(struct vb_part *part, uint32_t port, uint32_t site,
                                   uint32_t parcel, uint64_t at_ps)
{
    struct vb_agenda *agenda = &part->network.agendas[port];
    if (agenda->cable.head == 0) {
        agenda->cable.head = parcel;
        agenda->arrival_ps = at_ps;
        vb_site_expect(part, site, at_ps);
    } else {
        struct vb_parcel *last = &part->parcels[agenda->cable.tail];
        last->next = parcel;
        last->gap_ps = (uint32_t)(at_ps - agenda->last_arrival_ps);
        last->gap_high = (uint8_t)((at_ps - agenda->last_arrival_ps) >> 32);
    }
    agenda->cable.tail = parcel;
    agenda->last_arrival_ps = at_ps;
}

static inline struct vb_crossing *vb_crossing_new(struct vb_part *part, uint32_t box,
                                                  uint64_t at_ps)
{
    struct vb_mailbox *mail = &part->outgoing[box];
    if (VB_UNLIKELY(mail->count == mail->room)) {
        mail->items = vb_enlarge(mail->items, &mail->room, mail->count + 1, sizeof *mail->items);
    }
    part->mail_due_ps = vb_min(part->mail_due_ps, at_ps);
    mail->items[mail->count].at_ps = at_ps;
    return &mail->items[mail->count++];
}

/* Sends the parcel as soon as the port has sent all that it has begun. */
static inline void vb_cable_send(struct vb_part *part, struct vb_sim_port *port, uint32_t parcel)
{
    const uint32_t bytes = part->parcels[parcel].wire_bytes;
    port->busy_until_ps = vb_max(port->busy_until_ps, part->now_ps) + vb_bytes_ps(port, bytes);
    port->ready_ps = vb_max(port->ready_ps, port->busy_until_ps);
    port->wire_bytes += bytes;
    const uint64_t at_ps = port->busy_until_ps + port->hop_ps;
    if (VB_LIKELY(port->peer_box == VB_OWN_PART)) {
        vb_cable_append(part, port->peer, port->peer_site, parcel, at_ps);
        return;
    }
    struct vb_crossing *crossing = vb_crossing_new(part, port->peer_box, at_ps);
    crossing->port = port->peer;
    crossing->parcel = part->parcels[parcel];
    vb_parcel_free(part, parcel);
}

enum vb_port_event {
    VB_ARRIVAL,
    VB_WAKE,
};

/* For a port of the site that is being visited. */
static inline void vb_schedule(struct vb_part *part, uint32_t port, enum vb_port_event event,
                               uint64_t at_ps)
{
    if (at_ps < part->end_ps) {
        vb_calendar_add(&part->calendar, 2 * (port - part->site->first_port) + event,
                        (uint32_t)(at_ps - part->start_ps));
    } else {
        part->later_ps = vb_min(part->later_ps, at_ps);
    }
}
