/* One workload on two designs. */
#pragma once

#include "sim/sim.h"

#include <jansson.h>

/* The GPUs, or on other hosts the cabled adapters, that the smaller design has. */
uint32_t vb_contest_ranks(const struct vb_graph graphs[2]);

/* The larger design runs it on as many ranks as the smaller has. A run that fails says why in its
 * result. */
json_t *vb_contest_json(const struct vb_graph graphs[2], struct vb_sim_job job,
                        enum vb_level level);
