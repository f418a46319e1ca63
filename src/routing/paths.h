/* The best ways from every switch to one of them. */
#pragma once

#include "routing/ranks.h"

enum vb_path_kind {
    VB_PATH_NONE,
    VB_PATH_DOWN, /* It only goes down, so packets from above may take it. */
    VB_PATH_UP,   /* It starts upward; without ranks, any shortest path. */
    /* From here on: no path keeps the rule, and so many hops lead to a switch with one. */
    VB_PATH_STRAY,
};

struct vb_path {
    uint32_t hops;
    uint32_t kind; /* enum vb_path_kind */
};

struct vb_paths {
    const struct vb_mesh *mesh;
    const struct vb_ranks *ranks; /* NULL for no rule. */
    struct vb_path *from;         /* By column. */
    uint32_t *queue;
};

/* The search starts at the neighbours of `target`, as if it were one more switch cabled like it.
 * The result therefore holds for every twin of the target: those with the same neighbours. */
void vb_paths_find(struct vb_paths *paths, uint32_t target);

/* The ports of a switch, two or more hops away, that start a best path. Gives their count. */
uint32_t vb_paths_next_hops(const struct vb_paths *paths, uint32_t column, uint8_t numbers[256]);
