/* The collectives that go from domain to domain in order: rings, a broadcast's chain, and the
 * rounds of an all-to-all. Each lane keeps to its own rail. */
#include "sim/collectives/plan.h"

/* The GPUs' part runs beside the network's, and pays the same latency. */
static void add_side_kernels(const struct vb_plan *plan, double share, double hops)
{
    const struct vb_group *group = plan->group;
    for (uint32_t domain = 0; domain < group->domains; domain++) {
        const double size = vb_domain_size(group, domain);
        /* Where the data leaves the domain, it takes an adapter and not NVLink. */
        const struct vb_kernel kernel = {
            .share = share * (group->domains > 1 ? (size - 1) / size : 1),
            .directions = VB_OUT | VB_IN,
            .delay_ps = plan->tuning.local_ps + hops * plan->tuning.hop_ps};
        const struct vb_tasks kernels = vb_add_kernels(plan, domain, kernel);
        vb_add_edges(plan->program, vb_one(plan->first_entry + domain), kernels, VB_AFTER);
        vb_add_edges(plan->program, kernels, vb_one(plan->first_exit + domain), VB_AFTER);
    }
}

/* It spends the latency of all the steps within a domain before each step between domains. */
static uint32_t add_step(const struct vb_plan *plan, uint32_t lane, struct vb_send domains,
                         double share, double hops)
{
    domains.delay_ps = (uint64_t)(plan->tuning.local_ps / hops + plan->tuning.hop_ps);
    const uint32_t task = vb_add_hop(plan, lane, domains, share);
    vb_add_edge(plan->program, plan->first_entry + domains.from, task, VB_AFTER);
    vb_add_edge(plan->program, task, plan->first_exit + domains.to, VB_AFTER);
    return task;
}

void vb_add_ring(const struct vb_plan *plan)
{
    const struct vb_group *group = plan->group;
    const uint32_t laps = plan->kind == VB_ALL_REDUCE ? 2 : 1;
    const uint32_t hops = laps * (group->domains - 1);
    const double share = (double)laps * (group->count - 1) / group->count;
    add_side_kernels(plan, share, hops);
    for (uint32_t lane = 0; hops != 0 && lane < vb_lane_count(group); lane++) {
        const uint32_t first = (uint32_t)plan->program->task_count;
        for (uint32_t domain = 0; domain < group->domains; domain++) {
            const struct vb_send ends = {domain, (domain + 1) % group->domains, .chunks = hops};
            add_step(plan, lane, ends, share, hops);
        }
        for (uint32_t domain = 0; domain < group->domains; domain++) {
            vb_add_edge(plan->program, first + domain, first + (domain + 1) % group->domains,
                        VB_RINGED);
        }
    }
}

void vb_add_chain(const struct vb_plan *plan)
{
    const uint32_t hops = plan->group->domains - 1;
    add_side_kernels(plan, 1, hops);
    for (uint32_t lane = 0; lane < vb_lane_count(plan->group); lane++) {
        uint32_t before = VB_NONE;
        for (uint32_t domain = 0; domain < hops; domain++) {
            const struct vb_send ends = {domain, domain + 1, .chunks = plan->tuning.chunks};
            const uint32_t task = add_step(plan, lane, ends, 1, hops);
            vb_add_edge(plan->program, before, task, VB_PIPED);
            before = task;
        }
    }
}

/* In round r each domain sends to the one r further on. As with NCCL's PXN, data first crosses
 * NVLink to the GPU on its destination's rail. */
void vb_add_pairwise(const struct vb_plan *plan)
{
    const struct vb_group *group = plan->group;
    const uint32_t domains = group->domains;
    if (!vb_program_expect(plan->program, (double)vb_lane_count(group) * domains * (domains - 1))) {
        return;
    }
    add_side_kernels(plan, domains > 1 ? 1 : (group->count - 1.0) / group->count, domains - 1);
    for (uint32_t lane = 0; lane < vb_lane_count(group); lane++) {
        for (uint32_t round = 1; round < domains; round++) {
            const uint32_t last_round = (uint32_t)plan->program->task_count - domains;
            for (uint32_t from = 0; from < domains; from++) {
                const struct vb_send ends = {.from = from, .to = (from + round) % domains};
                const double pairs =
                    (double)vb_domain_size(group, from) * vb_domain_size(group, ends.to);
                const uint32_t task = add_step(plan, lane, ends, pairs / group->count, domains - 1);
                if (round > 1) {
                    const uint32_t source = (from + domains - (round - 1)) % domains;
                    vb_add_edge(plan->program, last_round + source, task, VB_AFTER);
                }
            }
        }
    }
}
