/* A large fabric does not fit in the cache, and waiting for memory would be most of the run. So the
 * state of the sites that are to be visited next is fetched early, in stages, since each stage's
 * addresses are in what the stage before fetched. */
#pragma once

#include "sim/packet/state.h"

#define VB_CONNECTION_LINES 5

static inline void vb_fetch_lines(const void *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += VB_CACHE_LINE) {
        __builtin_prefetch((const char *)start + offset, 1);
    }
}

static inline void vb_fetch_ports(const struct vb_part *part, const struct vb_site *site)
{
    const struct vb_network *network = &part->network;
    __builtin_prefetch(site->timers.heap);
    for (uint32_t port = site->first_port; port < site->first_port + site->port_count; port++) {
        if (network->agendas[port].arrival_ps != VB_NEVER ||
            network->agendas[port].wake_ps != VB_NEVER) {
            __builtin_prefetch(&network->ports[port], 1);
            __builtin_prefetch(vb_lanes_of(part, port), 1);
            __builtin_prefetch(&part->parcels[network->agendas[port].cable.head], 1);
        }
    }
}

static inline void vb_fetch_parcels(const struct vb_part *part, const struct vb_site *site)
{
    const struct vb_network *network = &part->network;
    for (uint32_t index = site->first_port; index < site->first_port + site->port_count; index++) {
        const struct vb_agenda *agenda = &network->agendas[index];
        if (vb_min(agenda->arrival_ps, agenda->wake_ps) >= part->end_ps) {
            continue;
        }
        const struct vb_sim_port *port = &network->ports[index];
        const struct vb_lane *lane = vb_lanes_of(part, index);
        const struct vb_parcel *first = &part->parcels[agenda->cable.head];
        __builtin_prefetch(
            &network
                 ->agendas[port->peer_box == VB_OWN_PART && port->number != 0 ? port->peer : index],
            1);
        __builtin_prefetch(&part->parcels[lane->queue.head], 1);
        __builtin_prefetch(&part->parcels[first->next], 1);
        if (port->node < network->cluster->graph->adapter_count) {
            __builtin_prefetch(&network->tasks[lane->senders.head], 1);
            __builtin_prefetch(&network->tasks[first->packet.dest_qp], 1);
        }
    }
}

static inline void vb_fetch_connections(const struct vb_part *part, const struct vb_site *site)
{
    const struct vb_network *network = &part->network;
    if (network->ports[site->first_port].node >= network->cluster->graph->adapter_count) {
        return;
    }
    for (uint32_t port = site->first_port; port < site->first_port + site->port_count; port++) {
        const struct vb_agenda *agenda = &network->agendas[port];
        const struct vb_parcel *first = &part->parcels[agenda->cable.head];
        if (agenda->wake_ps < part->end_ps && vb_lanes_of(part, port)->senders.head != 0) {
            vb_fetch_lines(network->tasks[vb_lanes_of(part, port)->senders.head].sender,
                           VB_CONNECTION_LINES * VB_CACHE_LINE);
        }
        if (agenda->arrival_ps < part->end_ps && first->lane < VB_LANE_CONTROL) {
            vb_fetch_lines(network->tasks[first->packet.dest_qp].receiver,
                           VB_CONNECTION_LINES * VB_CACHE_LINE);
        }
    }
}

/* Before the visit to the `at`th of the window's `count` sites. */
static inline void vb_look_ahead(const struct vb_part *part, uint32_t at, uint32_t count)
{
    if (at + 4 < count) {
        const struct vb_site *site = &part->sites[part->due_sites[at + 4]];
        vb_fetch_lines(&part->network.agendas[site->first_port],
                       site->port_count * sizeof(struct vb_agenda));
    }
    if (at + 3 < count) {
        vb_fetch_ports(part, &part->sites[part->due_sites[at + 3]]);
    }
    if (at + 2 < count) {
        vb_fetch_parcels(part, &part->sites[part->due_sites[at + 2]]);
    }
    if (at + 1 < count) {
        vb_fetch_connections(part, &part->sites[part->due_sites[at + 1]]);
    }
}
