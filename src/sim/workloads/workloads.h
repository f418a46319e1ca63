/* Turning jobs into a program. */
#pragma once

#include "sim/collectives/collectives.h"

/* A job that has its hosts. */
struct vb_job {
    struct vb_program *program;
    const struct vb_sim_job *asked;
    struct vb_sim_job_result *result;
    struct vb_collectives *collectives;
    struct vb_random random;
    const uint32_t *ranks; /* Those of a host are next to each other. */
    uint32_t rank_count;
    char *note; /* The result's. */
    struct vb_error *error;
};

bool vb_build_jobs(struct vb_program *program, const struct vb_sim_request *request,
                   struct vb_sim_result *result, struct vb_error *error);

/* patterns.c */
bool vb_build_permutation(struct vb_job *job);
bool vb_build_incast(struct vb_job *job);
bool vb_build_stream(struct vb_job *job);
bool vb_build_storage(struct vb_job *job);
bool vb_build_kv_cache(struct vb_job *job);
/* Each of these has its own file. */
bool vb_build_random_flows(struct vb_job *job);
bool vb_build_flows_file(struct vb_job *job);
bool vb_build_goal_file(struct vb_job *job);
bool vb_build_replay(struct vb_job *job);
bool vb_build_training(struct vb_job *job);

static inline uint64_t vb_or_default(uint64_t value, uint64_t standard)
{
    return value != 0 ? value : standard;
}
