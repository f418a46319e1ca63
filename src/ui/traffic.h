/* What a simulation's page shows beyond its --json: each port's totals, and series over time. */
#pragma once

#include "sim/sim.h"

#include <jansson.h>

/* An interval that gives a run of this length enough samples for its charts. */
uint64_t vb_traffic_interval_ps(uint64_t time_ps);

/* Without samples, it has no series. page/simulation.js reads it. */
json_t *vb_traffic_json(const struct vb_graph *graph, const struct vb_sim_result *result);
