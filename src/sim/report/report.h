/* Results for people and for programs. */
#pragma once

#include "sim/sim.h"

#include <jansson.h>
#include <stdio.h>

/* Of the JSON and both kinds of CSV. Fields may be added without changing it. */
#define VB_SIM_FORMAT_VERSION 1

/* The runs of one command: for each size, one for each seed. */
struct vb_sim_runs {
    const char *fabric; /* As the user named it. */
    const struct vb_graph *graph;
    struct vb_sim_result *results;
    size_t sizes;
    size_t seeds;
};

struct vb_spread {
    double least_us, median_us, mean_us, most_us, deviation_us;
};

struct vb_spread vb_spread_of(const struct vb_sim_result *results, size_t count);

static inline double vb_us(uint64_t ps)
{
    return (double)ps / 1e6;
}

/* The caller owns what this gives. */
json_t *vb_sim_runs_json(const struct vb_sim_runs *runs);

void vb_sim_print_text(FILE *stream, const struct vb_sim_runs *runs);
void vb_sim_print_csv(FILE *stream, const struct vb_sim_runs *runs);
void vb_sim_print_series(FILE *stream, const struct vb_graph *graph,
                         const struct vb_sim_result *result);
