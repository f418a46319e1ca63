/* Which way is up. A route that never goes up after it has gone down closes no credit loop. */
#pragma once

#include "routing/mesh.h"

/* Each array has room for every column. */
struct vb_ranks {
    uint32_t *order;  /* The columns, from the top down. */
    uint32_t *height; /* By column. No two are equal. */
};

/* The leaves are at the bottom. */
void vb_rank_from_leaves(const struct vb_mesh *mesh, struct vb_ranks *ranks);
/* One switch is at the top of each connected part, so every pair in a part has a route. */
void vb_rank_from_root(const struct vb_mesh *mesh, struct vb_ranks *ranks);

/* For d-mod-k: how many different ways lead from a leaf up to each switch's tier. It is 0 where
 * the cabling has no such tiers. Uses `scratch` up. */
void vb_rank_divisors(const struct vb_mesh *mesh, struct vb_ranks *scratch, uint32_t *divisors);
