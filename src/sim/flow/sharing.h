/* Flows that share resources at max-min fair rates. */
#pragma once

#include "sim/core/timers.h"

struct vb_flow {
    double left_bytes; /* At `since_ps`. */
    double Bps;
    double most_Bps;
    uint64_t since_ps;
    uint32_t *uses; /* Its resources; NULL once it has ended. */
    uint32_t use_count;
    uint32_t task;
};

struct vb_resource {
    double Bps;
    uint32_t flows;
    /* While rates are worked out: */
    uint32_t open_flows;
    double left_Bps;
    double least_Bps; /* The least that any of its open flows is offered anywhere. */
};

struct vb_sharing {
    struct vb_resource *resources;
    struct vb_flow *flows;
    size_t flow_count, flow_room;
    size_t rated_count; /* The flows beyond these are new, and have no rate yet. */
    size_t live_count;
    size_t changes;      /* Since all rates were worked out, */
    uint64_t refresh_ps; /* and when they are to be again. */
    double patience_ps;
    struct vb_timers endings;
    uint32_t *open;
    size_t open_room;
};

void vb_sharing_init(struct vb_sharing *sharing, size_t resource_count);
void vb_sharing_free(struct vb_sharing *sharing);

/* It copies `uses`. */
void vb_sharing_add(struct vb_sharing *sharing, struct vb_flow flow);
void vb_sharing_move(struct vb_sharing *sharing, struct vb_flow *flow, uint32_t *uses,
                     uint32_t use_count);
/* Gives a flow that has ended by now, which lasts until the next call, or NULL. */
struct vb_flow *vb_sharing_ended(struct vb_sharing *sharing, uint64_t now_ps);
void vb_sharing_remove(struct vb_sharing *sharing, struct vb_flow *flow);
/* After an instant's changes. Gives when a flow next ends or rates change, or VB_NEVER. */
uint64_t vb_sharing_settle(struct vb_sharing *sharing, uint64_t now_ps);
