#include "sim/packet/team.h"

#include "base/spinlock.h"
#include "sim/packet/cables.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

#define CROSSING_WORDS (sizeof(struct vb_crossing) / sizeof(uint64_t))
#define SPINS 2000 /* Then it yields, in case the thread that it waits for needs its core. */

struct vb_letter_head {
    uint64_t crossings;
    struct vb_status status;
};

void vb_team_init(struct vb_team *team, const struct vb_network *network)
{
    const struct vb_peers *peers = network->cluster->settings.peers;
    const size_t processes = peers == NULL ? 0 : peers->count;
    *team = (struct vb_team){
        .network = network,
        .parts = vb_allocate(network->threads, sizeof(struct vb_part *)),
        .statuses = aligned_alloc(VB_CACHE_LINE, network->threads * sizeof *team->statuses),
        .heads = vb_allocate(2 * processes, sizeof *team->heads),
        .counts = vb_allocate(4 * processes, sizeof *team->counts)};
    if (team->statuses == NULL) {
        vb_out_of_memory();
    }
}

void vb_team_free(struct vb_team *team)
{
    free(team->parts);
    free(team->statuses);
    free(team->packed.items);
    free(team->received.items);
    free(team->heads);
    free(team->counts);
}

static void wait_for_threads(struct vb_team *team)
{
    const unsigned round = atomic_load(&team->round);
    if (atomic_fetch_add(&team->arrived, 1) + 1 == team->network->threads) {
        atomic_store(&team->arrived, 0);
        atomic_store(&team->round, round + 1);
    }
    for (unsigned spins = 0; atomic_load(&team->round) == round; spins++) {
        if (spins < SPINS) {
            vb_cpu_relax();
        } else {
            sched_yield();
        }
    }
}

static struct vb_status status_of(const struct vb_part *part)
{
    struct vb_status status = {.due_ps = part->mail_due_ps,
                               .endings = part->endings,
                               .delivered_bytes = part->counts[VB_SIM_BYTES_DELIVERED],
                               .failed_task = part->failed_task,
                               .samples = part->sample_count};
    for (uint32_t group = 0; group <= part->site_count / VB_SITES_PER_GROUP; group++) {
        status.due_ps = vb_min(status.due_ps, part->group_due_ps[group]);
    }
    return status;
}

static void merge(struct vb_status *all, const struct vb_status *one)
{
    all->due_ps = vb_min(all->due_ps, one->due_ps);
    all->endings += one->endings;
    all->delivered_bytes += one->delivered_bytes;
    all->failed_task = vb_max(all->failed_task, one->failed_task);
    all->samples += one->samples;
}

/* Sizes the box, and says where each process's crossings lie in it. */
static struct vb_shares lay_out(const struct vb_letter_head *heads, uint32_t processes,
                                struct vb_mailbox *box, int *counts)
{
    box->count = 0;
    for (uint32_t process = 0; process < processes; process++) {
        counts[process] = (int)(heads[process].crossings * CROSSING_WORDS);
        counts[processes + process] = (int)(box->count * CROSSING_WORDS);
        box->count += heads[process].crossings;
    }
    if (box->count > INT_MAX / CROSSING_WORDS) {
        vb_out_of_memory();
    }
    box->items = vb_enlarge(box->items, &box->room, box->count + 1, sizeof *box->items);
    return (struct vb_shares){box->items, counts, counts + processes};
}

static void swap_with_processes(struct vb_team *team, const struct vb_peers *peers, unsigned turn,
                                struct vb_status own)
{
    const uint32_t threads = team->network->threads;
    struct vb_letter_head *out_heads = team->heads;
    struct vb_letter_head *in_heads = team->heads + peers->count;
    for (uint32_t process = 0; process < peers->count; process++) {
        out_heads[process] = (struct vb_letter_head){.status = own};
        for (uint32_t thread = 0; thread < threads; thread++) {
            out_heads[process].crossings +=
                team->parts[thread]->mail[turn][threads + process].count;
        }
    }
    peers->swap_evenly(out_heads, in_heads, sizeof *out_heads / sizeof(uint64_t));

    const struct vb_shares out = lay_out(out_heads, peers->count, &team->packed, team->counts);
    const struct vb_shares in =
        lay_out(in_heads, peers->count, &team->received, team->counts + 2 * peers->count);
    struct vb_crossing *next = team->packed.items;
    team->all = (struct vb_status){.due_ps = VB_NEVER};
    for (uint32_t process = 0; process < peers->count; process++) {
        for (uint32_t thread = 0; thread < threads; thread++) {
            const struct vb_mailbox *box = &team->parts[thread]->mail[turn][threads + process];
            next = box->count == 0 ? next : mempcpy(next, box->items, box->count * sizeof *next);
        }
        merge(&team->all, &in_heads[process].status);
    }
    peers->swap(&out, &in);
}

/* `is_mixed`: some of it may be for the process's other parts. */
static void take_mail(struct vb_part *part, const struct vb_mailbox *box, bool is_mixed)
{
    const struct vb_network *network = &part->network;
    for (size_t index = 0; index < box->count; index++) {
        const struct vb_crossing *crossing = &box->items[index];
        if (crossing->parcel.lane == VB_LANE_NOTICE) {
            vb_task_on_notice(part, crossing->parcel.destination, crossing->at_ps);
            continue;
        }
        const uint32_t node = is_mixed ? network->cluster->graph->ports[crossing->port].node
                                       : network->ports[crossing->port].node;
        if (network->homes[node].part == part->index) {
            const uint32_t parcel = vb_parcel_new(part);
            part->parcels[parcel] = crossing->parcel;
            vb_cable_append(part, (uint32_t)crossing->port, network->homes[node].site, parcel,
                            crossing->at_ps);
        }
    }
}

struct vb_status vb_team_meet(struct vb_team *team, struct vb_part *part, unsigned turn)
{
    const struct vb_network *network = team->network;
    const struct vb_peers *peers = network->cluster->settings.peers;
    const uint32_t own = part->index - network->first_part;
    struct vb_status all = {.due_ps = VB_NEVER};
    team->statuses[own].by_turn[turn] = status_of(part);
    wait_for_threads(team);
    for (uint32_t thread = 0; thread < network->threads; thread++) {
        merge(&all, &team->statuses[thread].by_turn[turn]);
        take_mail(part, &team->parts[thread]->mail[turn][own], false);
    }
    if (peers != NULL) {
        if (own == 0) {
            swap_with_processes(team, peers, turn, all);
        }
        wait_for_threads(team);
        take_mail(part, &team->received, true);
        all = team->all;
    }
    /* Everybody has finished reading the other set, or they would not have met. */
    part->outgoing = part->mail[!turn];
    part->mail_due_ps = VB_NEVER;
    for (uint32_t box = 0; box < network->threads + (peers == NULL ? 0 : peers->count); box++) {
        part->outgoing[box].count = 0;
    }
    return all;
}
