/* Which rail each adapter is for, and which rail each leaf serves. */
#pragma once

#include "check/findings.h"

#define VB_RAIL_CLASSES 255

struct vb_rails {
    const struct vb_graph *graph;
    /* By node, below VB_RAIL_CLASSES, or VB_NO_RAIL. An adapter's is its stated rail and plane, or
     * else its device's name. A switch has one only in a rail-optimized fabric. */
    uint8_t *of;
};

/* Free `of` afterwards. */
struct vb_rails vb_rails_find(const struct vb_graph *graph);

/* The leaf of the adapter's rail that its host's neighbours use, or VB_NONE. */
uint32_t vb_home_leaf(const struct vb_rails *rails, uint32_t adapter);
