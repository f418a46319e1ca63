/* What either level found, before it is summed up. */
#pragma once

#include "sim/core/program.h"

struct vb_outcome {
    struct vb_task_times {
        uint64_t start_ps;
        uint64_t end_ps;
    } * times;
    struct vb_port_use *ports;
    uint64_t *link_bps; /* By port: the rate at the end, where a fault changed it; else 0. */
    /* By port, when the run stalled: 1 + the port that holds this one's packets up; else 0. */
    uint64_t *held_by;
    uint64_t counts[VB_SIM_COUNTS];
    uint64_t end_ps;
    uint64_t unfinished;  /* Tasks. */
    uint32_t failed_task; /* A transfer that was given up, or 0. */
    bool has_too_many_samples;
    struct vb_sim_sample *samples;
    size_t sample_count;
};

void vb_run_packets(const struct vb_program *program, struct vb_outcome *outcome);
/* What that needs in each process, beyond the program. */
double vb_packet_level_bytes(const struct vb_program *program);

void vb_run_flows(const struct vb_program *program, struct vb_outcome *outcome);

/* Fills in what the workloads have not. */
void vb_summarize(const struct vb_program *program, const struct vb_outcome *outcome,
                  const struct vb_sim_request *request, struct vb_sim_result *result);
struct vb_bottleneck vb_find_bottleneck(const struct vb_program *program,
                                        const struct vb_outcome *outcome, uint64_t time_ps);
