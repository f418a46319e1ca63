/* What half of a tree's hosts can send to the other half, one way, however the halves are chosen.
 */
#pragma once

#include "plan/tiers.h"

/* Of the compute subnets together, or of the others. NAN where the cabling is not a tree of tiers.
 */
bool vb_bisection(const struct vb_graph *graph, const struct vb_tiers *tiers, bool compute,
                  double *bps, struct vb_error *error);
