/* Working out all rates costs as much as there are flows, so with many it is put off for a small
 * share of a flow's life. Until then a new flow has an equal part of its busiest resource. */
#include "sim/flow/sharing.h"

#include "sim/core/program.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PATIENCE_PER_FLOW 1e-5
#define MOST_PATIENCE 0.02
#define NEARLY (1 + 1e-4) /* Rates this close count as one, which saves rounds. */

void vb_sharing_init(struct vb_sharing *sharing, size_t resource_count)
{
    *sharing =
        (struct vb_sharing){.resources = vb_allocate(resource_count, sizeof *sharing->resources),
                            .refresh_ps = VB_NEVER};
}

void vb_sharing_free(struct vb_sharing *sharing)
{
    for (size_t index = 0; index < sharing->flow_count; index++) {
        free(sharing->flows[index].uses);
    }
    free(sharing->resources);
    free(sharing->flows);
    free(sharing->endings.heap);
    free(sharing->open);
}

static void enter(struct vb_sharing *sharing, struct vb_flow *flow, const uint32_t *uses,
                  uint32_t use_count)
{
    flow->uses = vb_allocate(use_count, sizeof *uses);
    flow->use_count = use_count;
    for (uint32_t use = 0; use < use_count; use++) {
        flow->uses[use] = uses[use];
        sharing->resources[uses[use]].flows++;
    }
    sharing->live_count++;
    sharing->changes++;
}

void vb_sharing_remove(struct vb_sharing *sharing, struct vb_flow *flow)
{
    for (uint32_t use = 0; use < flow->use_count; use++) {
        sharing->resources[flow->uses[use]].flows--;
    }
    free(flow->uses);
    flow->uses = NULL;
    sharing->live_count--;
    sharing->changes++;
}

void vb_sharing_add(struct vb_sharing *sharing, struct vb_flow flow)
{
    enter(sharing, &flow, flow.uses, flow.use_count);
    sharing->flows =
        vb_enlarge(sharing->flows, &sharing->flow_room, sharing->flow_count + 1, sizeof flow);
    sharing->flows[sharing->flow_count++] = flow;
}

void vb_sharing_move(struct vb_sharing *sharing, struct vb_flow *flow, uint32_t *uses,
                     uint32_t use_count)
{
    vb_sharing_remove(sharing, flow);
    enter(sharing, flow, uses, use_count);
}

struct vb_flow *vb_sharing_ended(struct vb_sharing *sharing, uint64_t now_ps)
{
    return vb_timers_due_ps(&sharing->endings) > now_ps
               ? NULL
               : &sharing->flows[vb_timers_take(&sharing->endings).task];
}

static void expect_end(struct vb_sharing *sharing, size_t index)
{
    const struct vb_flow *flow = &sharing->flows[index];
    if (flow->Bps > 0) {
        const double wait_ps = fmin(flow->left_bytes * VB_PS_PER_S / flow->Bps, VB_PROGRAM_PS_MAX);
        vb_timers_add(&sharing->endings,
                      (struct vb_timer){.due_ps = flow->since_ps + (uint64_t)(wait_ps + 0.5),
                                        .task = (uint32_t)index});
    }
}

static double share_Bps(const struct vb_resource *resource)
{
    return resource->left_Bps / resource->open_flows;
}

/* Each open flow is offered an equal part of what is left, at the resource where that is least. */
static void make_offers(struct vb_sharing *sharing, size_t open_count)
{
    for (size_t at = 0; at < open_count; at++) {
        struct vb_flow *flow = &sharing->flows[sharing->open[at]];
        double Bps = flow->most_Bps;
        for (uint32_t use = 0; use < flow->use_count; use++) {
            const double share = share_Bps(&sharing->resources[flow->uses[use]]);
            Bps = share < Bps ? share : Bps;
        }
        for (uint32_t use = 0; use < flow->use_count; use++) {
            double *least = &sharing->resources[flow->uses[use]].least_Bps;
            *least = Bps < *least ? Bps : *least;
        }
        flow->Bps = Bps;
    }
}

/* An offer is final where no flow of that resource will leave any of its part to the others. */
static bool is_final(const struct vb_sharing *sharing, const struct vb_flow *flow)
{
    for (uint32_t use = 0; use < flow->use_count; use++) {
        const struct vb_resource *resource = &sharing->resources[flow->uses[use]];
        if (share_Bps(resource) <= resource->least_Bps * NEARLY) {
            return true;
        }
    }
    return flow->Bps == flow->most_Bps;
}

/* Gives how many flows stay open; they come first. */
static size_t close_final(struct vb_sharing *sharing, size_t open_count)
{
    size_t kept = 0;
    for (size_t at = 0; at < open_count; at++) {
        const uint32_t index = sharing->open[at];
        if (!is_final(sharing, &sharing->flows[index])) {
            sharing->open[at] = sharing->open[kept];
            sharing->open[kept++] = index;
        }
    }
    for (size_t at = 0; at < open_count; at++) {
        const struct vb_flow *flow = &sharing->flows[sharing->open[at]];
        for (uint32_t use = 0; use < flow->use_count; use++) {
            struct vb_resource *resource = &sharing->resources[flow->uses[use]];
            resource->least_Bps = INFINITY;
            if (at >= kept) {
                resource->left_Bps -=
                    flow->Bps < resource->left_Bps ? flow->Bps : resource->left_Bps;
                resource->open_flows--;
            }
        }
    }
    return kept;
}

/* Forgets the flows that have ended, and brings the rest up to now. */
static void open_all(struct vb_sharing *sharing, uint64_t now_ps)
{
    size_t count = 0;
    sharing->open =
        vb_enlarge(sharing->open, &sharing->open_room, sharing->live_count, sizeof *sharing->open);
    for (size_t index = 0; index < sharing->flow_count; index++) {
        struct vb_flow flow = sharing->flows[index];
        if (flow.uses == NULL) {
            continue;
        }
        const double moved = flow.Bps * (double)(now_ps - flow.since_ps) / VB_PS_PER_S;
        flow.left_bytes = moved < flow.left_bytes ? flow.left_bytes - moved : 0;
        flow.since_ps = now_ps;
        for (uint32_t use = 0; use < flow.use_count; use++) {
            struct vb_resource *resource = &sharing->resources[flow.uses[use]];
            resource->open_flows = resource->flows;
            resource->left_Bps = resource->Bps;
            resource->least_Bps = INFINITY;
        }
        sharing->open[count] = (uint32_t)count;
        sharing->flows[count++] = flow;
    }
    sharing->flow_count = count;
}

static void refresh(struct vb_sharing *sharing, uint64_t now_ps)
{
    open_all(sharing, now_ps);
    for (size_t open_count = sharing->flow_count; open_count != 0;) {
        make_offers(sharing, open_count);
        open_count = close_final(sharing, open_count);
    }
    double life_ps = 0;
    sharing->endings.count = 0;
    for (size_t index = 0; index < sharing->flow_count; index++) {
        const struct vb_flow *flow = &sharing->flows[index];
        expect_end(sharing, index);
        life_ps += flow->Bps > 0 ? log1p(flow->left_bytes * VB_PS_PER_S / flow->Bps) : 0;
    }
    const double count = (double)vb_max(sharing->flow_count, 1);
    sharing->patience_ps = exp(life_ps / count) * fmin(count * PATIENCE_PER_FLOW, MOST_PATIENCE);
    sharing->changes = 0;
    sharing->refresh_ps = VB_NEVER;
}

static void rate_new_flows(struct vb_sharing *sharing)
{
    for (size_t index = sharing->rated_count; index < sharing->flow_count; index++) {
        struct vb_flow *flow = &sharing->flows[index];
        flow->Bps = flow->most_Bps;
        for (uint32_t use = 0; use < flow->use_count; use++) {
            const struct vb_resource *resource = &sharing->resources[flow->uses[use]];
            flow->Bps = fmin(flow->Bps, resource->Bps / resource->flows);
        }
        expect_end(sharing, index);
    }
}

uint64_t vb_sharing_settle(struct vb_sharing *sharing, uint64_t now_ps)
{
    if (sharing->changes != 0) {
        sharing->refresh_ps = vb_min(sharing->refresh_ps, now_ps + (uint64_t)sharing->patience_ps);
    }
    if (sharing->refresh_ps <= now_ps || sharing->changes > sharing->live_count / 2) {
        refresh(sharing, now_ps);
    } else {
        rate_new_flows(sharing);
    }
    sharing->rated_count = sharing->flow_count;
    return vb_min(vb_timers_due_ps(&sharing->endings), sharing->refresh_ps);
}
