/* What a run leaves behind: samples of its ports, their totals, and all parts' counts together. */
#include "sim/packet/state.h"

#include <stdlib.h>
#include <string.h>

#define WORDS(bytes) ((bytes) / sizeof(uint64_t))

/* Brings the port's totals up to date. Gives its deepest queue since the last time. */
static uint64_t settle(struct vb_part *part, uint32_t port)
{
    struct vb_port_use *use = vb_use_of(part, port);
    struct vb_lane *lanes = vb_lanes_of(part, port);
    uint64_t peak_bytes = 0;
    for (struct vb_lane *lane = lanes; lane < lanes + part->network.lane_count; lane++) {
        peak_bytes += lane->peak_bytes;
        use->peak_queue_bytes = vb_max(use->peak_queue_bytes, lane->peak_bytes);
        lane->peak_bytes = (uint32_t)vb_min(lane->queued_bytes, UINT32_MAX);
        if (lane->is_held) {
            uint64_t *since_ps = &part->network.held_since_ps[lane - part->network.lanes];
            use->paused_ps += part->end_ps - *since_ps;
            *since_ps = part->end_ps;
        }
    }
    use->wire_bytes = part->network.ports[port].wire_bytes;
    return peak_bytes;
}

static void sample_port(struct vb_part *part, uint32_t port, uint64_t end_ps)
{
    const uint64_t peak_bytes = settle(part, port);
    const struct vb_port_use *now = vb_use_of(part, port);
    struct vb_port_use *before = &part->network.sampled[port];
    const struct vb_port_use change = {.wire_bytes = now->wire_bytes - before->wire_bytes,
                                       .peak_queue_bytes = peak_bytes,
                                       .paused_ps = now->paused_ps - before->paused_ps,
                                       .pauses = now->pauses - before->pauses,
                                       .marks = now->marks - before->marks,
                                       .naks = now->naks - before->naks,
                                       .drops = now->drops - before->drops,
                                       .trims = now->trims - before->trims};
    if (memcmp(&change, &(struct vb_port_use){0}, sizeof change) != 0) {
        *before = *now;
        part->samples = vb_enlarge(part->samples, &part->sample_room, part->sample_count + 1,
                                   sizeof *part->samples);
        part->samples[part->sample_count++] = (struct vb_sim_sample){end_ps, port, change};
    }
}

void vb_record_sample(struct vb_part *part, uint64_t end_ps)
{
    for (const struct vb_site *site = part->sites; site < part->sites + part->site_count; site++) {
        for (uint32_t offset = 0; offset < site->port_count; offset++) {
            sample_port(part, site->first_port + offset, end_ps);
        }
    }
}

/* What waits here holds the buffers of the ports that it came in by, and so their peers. */
static void blame(struct vb_part *part, uint32_t port, const struct vb_lane *lane)
{
    const struct vb_sim_port *first = &part->network.ports[port - part->network.ports[port].number];
    for (uint32_t index = lane->queue.head; index != 0;
         index = index == lane->queue.tail ? 0 : part->parcels[index].next) {
        part->network.outcome->held_by[first[part->parcels[index].ingress].peer] = port + 1;
    }
}

static void end_port(struct vb_part *part, uint32_t port, bool has_stalled)
{
    settle(part, port);
    for (uint32_t lane = 0; has_stalled && lane < part->network.lane_count; lane++) {
        if (vb_lanes_of(part, port)[lane].is_held) {
            blame(part, port, &vb_lanes_of(part, port)[lane]);
        }
    }
    if (part->faults.changed != NULL) {
        part->network.outcome->link_bps[port] = part->faults.changed[port].bps;
    }
}

void vb_record_end(struct vb_part *part, bool has_stalled)
{
    for (const struct vb_site *site = part->sites; site < part->sites + part->site_count; site++) {
        for (uint32_t offset = 0; offset < site->port_count; offset++) {
            end_port(part, site->first_port + offset, has_stalled);
        }
    }
    part->counts[VB_SIM_RESENT_PACKETS] = part->transport_counts[VB_COUNT_PACKETS_RESENT];
    part->counts[VB_SIM_TIMEOUTS] = part->transport_counts[VB_COUNT_LOCAL_ACK_TIMEOUT_ERR] +
                                    part->transport_counts[VB_COUNT_ROCE_ADP_RETRANS];
}

static int compare_samples(const void *one, const void *other)
{
    const struct vb_sim_sample *a = one;
    const struct vb_sim_sample *b = other;
    if (a->end_ps != b->end_ps) {
        return a->end_ps < b->end_ps ? -1 : 1;
    }
    return (a->port > b->port) - (a->port < b->port);
}

/* Each process writes only its own elements and leaves the rest zero, so adding gathers them. */
static void gather_processes(const struct vb_network *network, const struct vb_peers *peers)
{
    struct vb_outcome *outcome = network->outcome;
    const size_t ports = network->cluster->graph->port_count;
    peers->add_up(outcome->counts, VB_SIM_COUNTS);
    peers->add_up((uint64_t *)outcome->times,
                  network->program->task_count * WORDS(sizeof *outcome->times));
    peers->add_up((uint64_t *)outcome->ports, ports * WORDS(sizeof *outcome->ports));
    peers->add_up(outcome->link_bps, ports);
    peers->add_up(outcome->held_by, ports);
}

/* Gives where this process's samples start among all. */
static size_t count_samples(struct vb_part *const *parts, const struct vb_peers *peers)
{
    const uint32_t processes = peers == NULL ? 1 : peers->count;
    const uint32_t own = peers == NULL ? 0 : peers->rank;
    uint64_t *counts = vb_allocate(processes, sizeof *counts);
    size_t first = 0;
    for (uint32_t thread = 0; thread < parts[0]->network.threads; thread++) {
        counts[own] += parts[thread]->sample_count;
    }
    if (peers != NULL) {
        peers->add_up(counts, processes);
    }
    for (uint32_t process = 0; process < processes; process++) {
        first += process < own ? counts[process] : 0;
        parts[0]->network.outcome->sample_count += counts[process];
    }
    free(counts);
    return first;
}

void vb_gather(struct vb_part *const *parts)
{
    const struct vb_network *network = &parts[0]->network;
    const struct vb_peers *peers = network->cluster->settings.peers;
    struct vb_outcome *outcome = network->outcome;
    size_t next = count_samples(parts, peers);
    outcome->samples = vb_allocate(outcome->sample_count, sizeof *outcome->samples);
    for (uint32_t thread = 0; thread < network->threads; thread++) {
        for (size_t count = 0; count < VB_SIM_COUNTS; count++) {
            outcome->counts[count] += parts[thread]->counts[count];
        }
        for (size_t sample = 0; sample < parts[thread]->sample_count; sample++) {
            outcome->samples[next++] = parts[thread]->samples[sample];
        }
    }
    if (peers != NULL) {
        gather_processes(network, peers);
        peers->add_up((uint64_t *)outcome->samples,
                      outcome->sample_count * WORDS(sizeof *outcome->samples));
    }
    qsort(outcome->samples, outcome->sample_count, sizeof *outcome->samples, compare_samples);
}
