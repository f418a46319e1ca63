#include "sim/collectives/plan.h"
#include "sim/core/memory.h"

#include <math.h>
#include <stdlib.h>

void vb_collectives_init(struct vb_collectives *collectives, struct vb_program *program, char *note)
{
    *collectives = (struct vb_collectives){
        .program = program,
        .domain_slots = vb_allocate(program->cluster->rank_count, sizeof(uint32_t)),
        .note = note};
}

void vb_collectives_free(struct vb_collectives *collectives)
{
    free(collectives->domain_slots);
    vb_sharp_free(collectives->sharp);
}

void vb_group_init(struct vb_group *group, struct vb_collectives *collectives,
                   const uint32_t *ranks, uint32_t count)
{
    const struct vb_rank *all = collectives->program->cluster->ranks;
    uint32_t *slots = collectives->domain_slots;
    *group = (struct vb_group){.ranks = ranks,
                               .count = count,
                               .members = vb_allocate(count, sizeof(uint32_t)),
                               .first = vb_allocate(count + 2, sizeof(uint32_t)),
                               .rails = count,
                               .planes = UINT32_MAX};
    for (uint32_t index = 0; index < count; index++) {
        uint32_t *slot = &slots[all[ranks[index]].domain];
        *slot = *slot != 0 ? *slot : ++group->domains;
        group->first[*slot + 1]++;
        group->planes = (uint32_t)vb_min(group->planes, all[ranks[index]].planes);
    }
    for (uint32_t slot = 1; slot <= group->domains; slot++) {
        group->rails = (uint32_t)vb_min(group->rails, group->first[slot + 1]);
        group->first[slot + 1] += group->first[slot];
    }
    for (uint32_t index = 0; index < count; index++) {
        group->members[group->first[slots[all[ranks[index]].domain]]++] = index;
    }
    for (uint32_t index = 0; index < count; index++) {
        slots[all[ranks[index]].domain] = 0;
    }
}

void vb_group_free(struct vb_group *group)
{
    free(group->members);
    free(group->first);
}

static uint64_t whole(double value)
{
    return (uint64_t)fmin(ceil(value), (double)VB_PROGRAM_BYTES_MAX);
}

struct vb_tasks vb_add_kernels(const struct vb_plan *plan, uint32_t domain, struct vb_kernel kernel)
{
    const struct vb_tasks tasks = {(uint32_t)plan->program->task_count,
                                   vb_domain_size(plan->group, domain)};
    /* A GPU that is alone in its domain only has its own limit. */
    const unsigned directions = tasks.count > 1 ? kernel.directions : 0;
    const double share = tasks.count > 1 ? kernel.share * plan->tuning.inflation : 1;
    for (uint32_t index = 0; index < tasks.count; index++) {
        const uint32_t rank = vb_member(plan->group, domain, index);
        vb_add_task(plan->program,
                    (struct vb_task){.kind = VB_LOCAL,
                                     .bytes = whole(plan->bytes * share),
                                     .delay_ps = whole(kernel.delay_ps * plan->repeats),
                                     .most_Bps = plan->tuning.most_Bps * share,
                                     .chunks = kernel.chunks,
                                     .from = directions & VB_OUT ? vb_nvlink_out(rank) : VB_NONE,
                                     .to = directions & VB_IN ? vb_nvlink_in(rank) : VB_NONE,
                                     .node = plan->program->cluster->ranks[rank].node});
    }
    return tasks;
}

uint32_t vb_add_hop(const struct vb_plan *plan, uint32_t lane, struct vb_send domains, double share)
{
    const double bytes = plan->bytes * share * plan->tuning.inflation / vb_lane_count(plan->group);
    const double delay_ps =
        (double)(domains.delay_ps + plan->program->cluster->host_ps) * plan->repeats;
    return vb_add_transfer(
        plan->program,
        (struct vb_send){.from = vb_lane_port(plan, domains.from, lane),
                         .to = vb_lane_port(plan, domains.to, lane),
                         .bytes = whole(bytes),
                         .delay_ps = whole(delay_ps) - plan->program->cluster->host_ps,
                         .chunks = domains.chunks});
}

static void add_gates(struct vb_plan *plan, uint32_t *gates)
{
    const struct vb_group *group = plan->group;
    struct vb_program *program = plan->program;
    plan->first_entry = (uint32_t)program->task_count;
    plan->first_exit = plan->first_entry + group->domains;
    for (uint32_t domain = 0; domain < group->domains; domain++) {
        const uint32_t entry = vb_add_join(program, vb_member(group, domain, 0), 1);
        program->tasks[entry].delay_ps = whole(plan->tuning.launch_ps * plan->repeats);
    }
    for (uint32_t domain = 0; domain < group->domains; domain++) {
        const uint32_t end = vb_add_join(program, vb_member(group, domain, 0), 1);
        for (uint32_t at = group->first[domain]; at < group->first[domain + 1]; at++) {
            vb_add_edge(program, gates[group->members[at]], plan->first_entry + domain, VB_AFTER);
            gates[group->members[at]] = end;
        }
    }
}

bool vb_add_collective(struct vb_collectives *collectives, const struct vb_group *group,
                       struct vb_collective *collective, uint32_t *gates, struct vb_error *error)
{
    const struct vb_cluster *cluster = collectives->program->cluster;
    const double repeats = (double)vb_max(collective->repeats, 1);
    struct vb_plan plan = {.collectives = collectives,
                           .program = collectives->program,
                           .group = group,
                           .kind = collective->kind,
                           .bytes = (double)collective->bytes * repeats,
                           .repeats = repeats};
    if (group->count == 1) {
        return true;
    }
    if (cluster->settings.sharp && collective->kind == VB_ALL_REDUCE && group->domains > 1 &&
        collective->algorithm == VB_ALGORITHM_AUTO && vb_sharp_reserve(&plan)) {
        collective->algorithm = VB_SHARP;
    }
    if (!vb_tune(cluster, group, collective, &plan.tuning, error)) {
        return false;
    }
    collective->algorithm = plan.tuning.algorithm;
    collective->protocol = plan.tuning.protocol;
    add_gates(&plan, gates);
    if (collective->kind == VB_ALL_TO_ALL) {
        vb_add_pairwise(&plan);
    } else if (collective->kind == VB_BROADCAST) {
        vb_add_chain(&plan);
    } else if (collective->algorithm == VB_RING) {
        vb_add_ring(&plan);
    } else {
        vb_add_tree(&plan);
    }
    return true;
}
