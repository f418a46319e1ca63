/* The switches of one plane, and the cables above its leaves. */
#pragma once

#include "model/design/design.h"

#define VB_TIERS_MAX 4

struct vb_plane {
    struct vb_builder *builder;
    struct vb_design design;
    struct vb_box_shape shape;
    uint32_t radix;
    uint32_t pod_leaves; /* 0: half the radix, and only when two tiers are too few. */
    const char *prefix;  /* Of the switches' names. */
    uint32_t *named;     /* By tier, from 0: how many switches have been. */
};

/* Switches of one tier, evenly spaced among the nodes, and their ports that face up. */
struct vb_row {
    uint32_t tier; /* From 0. */
    uint32_t first;
    uint32_t stride;
    uint32_t count;
    uint32_t first_uplink;
    uint32_t uplinks;
};

/* Adds `row->count` switches of `row->tier`, and says in `row` where they are. */
bool vb_add_row(const struct vb_plane *plane, struct vb_row *row);
bool vb_join_as_tree(const struct vb_plane *plane, const struct vb_row *leaves);
/* The leaves divide evenly among the design's groups. */
bool vb_join_as_dragonfly(const struct vb_plane *plane, const struct vb_row *leaves);
