/* All-reduce as a pipeline: each domain reduces, a tree between the domains reduces and broadcasts,
 * and each domain broadcasts. */
#include "sim/collectives/plan.h"

/* In this binary tree the odd positions are the leaves. Position 0 is the root, with one child. */
static uint32_t parent_position(uint32_t position, uint32_t count)
{
    const uint32_t bit = position & -position;
    const uint32_t above = (position ^ bit) | bit << 1;
    return above < count ? above : position ^ bit;
}

/* The second tree mirrors or shifts the first, so that nearly every domain is a leaf in one. */
static uint32_t domain_at(uint32_t position, uint32_t count, bool is_second)
{
    if (!is_second) {
        return position;
    }
    return count % 2 == 0 ? count - 1 - position : (position + 1) % count;
}

struct stages {
    uint32_t first_reduced;
    uint32_t first_received;
};

static void add_binary_tree(const struct vb_plan *plan, struct stages stages, uint32_t lane,
                            bool is_second)
{
    struct vb_program *program = plan->program;
    const uint32_t count = plan->group->domains;
    /* Position p, from 1 on, sends up by task base + 2p, and is sent to by the next. */
    const uint32_t base = (uint32_t)program->task_count - 2;
    struct vb_send ends = {.delay_ps = (uint64_t)plan->tuning.hop_ps,
                           .chunks = plan->tuning.chunks};
    for (uint32_t position = 1; position < count; position++) {
        const uint32_t child = domain_at(position, count, is_second);
        const uint32_t parent = domain_at(parent_position(position, count), count, is_second);
        for (unsigned is_down = 0; is_down < 2; is_down++) {
            ends.from = is_down ? parent : child;
            ends.to = is_down ? child : parent;
            vb_add_hop(plan, lane, ends, 0.5);
        }
    }
    for (uint32_t position = 1; position < count; position++) {
        const uint32_t domain = domain_at(position, count, is_second);
        const uint32_t above = parent_position(position, count);
        const uint32_t up = base + 2 * position;
        vb_add_edge(program, stages.first_reduced + domain, up, VB_PIPED);
        vb_add_edge(program, up + 1, stages.first_received + domain, VB_PIPED);
        if (above != 0) {
            vb_add_edge(program, up, base + 2 * above, VB_PIPED);
            vb_add_edge(program, base + 2 * above + 1, up + 1, VB_PIPED);
            continue;
        }
        const uint32_t root = domain_at(0, count, is_second);
        vb_add_edge(program, up, up + 1, VB_PIPED);
        vb_add_edge(program, stages.first_reduced + root, up + 1, VB_PIPED);
        vb_add_edge(program, up, stages.first_received + root, VB_PIPED);
    }
}

/* An NVLink switch takes each GPU's data once, and gives the result once. Without it, GPUs pass
 * both to each other. */
static void add_local_stages(const struct vb_plan *plan, struct stages stages, uint32_t domain)
{
    struct vb_program *program = plan->program;
    const bool in_switch = plan->tuning.reduces_in_nvlink;
    const double size = vb_domain_size(plan->group, domain);
    struct vb_kernel kernel = {.share = in_switch ? 1 : (size - 1) / size,
                               .directions = in_switch ? VB_OUT : VB_OUT | VB_IN,
                               .delay_ps = plan->tuning.local_ps,
                               .chunks = plan->tuning.chunks};
    const struct vb_tasks reducers = vb_add_kernels(plan, domain, kernel);
    vb_add_edges(program, vb_one(plan->first_entry + domain), reducers, VB_AFTER);
    vb_add_edges(program, reducers, vb_one(stages.first_reduced + domain), VB_PIPED);
    vb_add_edge(program, stages.first_reduced + domain, stages.first_received + domain, VB_PIPED);

    kernel.directions = in_switch ? VB_IN : VB_OUT | VB_IN;
    const struct vb_tasks spreaders = vb_add_kernels(plan, domain, kernel);
    vb_add_edges(program, vb_one(stages.first_received + domain), spreaders, VB_PIPED);
    vb_add_edges(program, spreaders, vb_one(plan->first_exit + domain), VB_AFTER);
}

void vb_add_tree(const struct vb_plan *plan)
{
    const struct vb_group *group = plan->group;
    const uint32_t first = (uint32_t)plan->program->task_count;
    const struct stages stages = {first, first + group->domains};
    for (uint32_t index = 0; index < 2 * group->domains; index++) {
        vb_add_join(plan->program, vb_member(group, index % group->domains, 0),
                    plan->tuning.chunks);
    }
    for (uint32_t domain = 0; domain < group->domains; domain++) {
        add_local_stages(plan, stages, domain);
    }
    if (plan->tuning.algorithm == VB_SHARP) {
        vb_add_sharp(plan, stages.first_reduced, stages.first_received);
        return;
    }
    for (uint32_t lane = 0; group->domains > 1 && lane < vb_lane_count(group); lane++) {
        add_binary_tree(plan, stages, lane, false);
        add_binary_tree(plan, stages, lane, true);
    }
}
