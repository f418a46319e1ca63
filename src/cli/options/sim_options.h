/* The options of `verbena sim`. They have their own table, since most may come once for each job.
 */
#pragma once

#include "model/load.h"
#include "sim/sim.h"

#include <stdio.h>

struct vb_sim_command {
    struct vb_sim_request request;
    struct vb_graph_choice fabric;
    const char *cc;
    const char *scenario;
    const char *series;
    const char *html;
    const char *timeline;
    uint64_t last_bytes; /* Of a sweep of the first job's size; else 0. */
    uint64_t factor;
    uint64_t seeds;
    uint64_t copies;
    bool json;
    bool csv;
    bool help;
};

/* `words` ends with NULL. */
bool vb_sim_options_parse(struct vb_sim_command *command, char **words, struct vb_error *error);
void vb_sim_options_describe(FILE *stream);
