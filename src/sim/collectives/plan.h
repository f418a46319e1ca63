/* What the files of this folder share. */
#pragma once

#include "sim/collectives/collectives.h"

/* How one collective is to run. Times are software's; those of wires and switches come on top. */
struct vb_tuning {
    enum vb_algorithm algorithm;
    enum vb_protocol protocol;
    double inflation; /* Bytes sent for each byte of data. */
    double most_Bps;  /* What the GPUs limit size over time to; 0 for no limit. */
    double launch_ps;
    double local_ps; /* Over NVLink: a ring's or an all-to-all's in all, a tree's each way. */
    double hop_ps;   /* For each step over the network. */
    uint32_t chunks;
    bool reduces_in_nvlink;
    double expected_ps;
};

struct vb_plan {
    struct vb_collectives *collectives;
    struct vb_program *program;
    const struct vb_group *group;
    enum vb_workload kind;
    struct vb_tuning tuning;
    double bytes; /* Of all the repeats. */
    double repeats;
    uint32_t first_entry; /* Each domain has a join that starts it, */
    uint32_t first_exit;  /* and one that ends it. */
};

/* A GPU's use of its NVLink. */
enum vb_direction {
    VB_OUT = 1,
    VB_IN = 2,
};

struct vb_kernel {
    double share; /* Of the collective's bytes. */
    unsigned directions;
    double delay_ps;
    uint32_t chunks;
};

static inline uint32_t vb_domain_size(const struct vb_group *group, uint32_t domain)
{
    return group->first[domain + 1] - group->first[domain];
}

static inline uint32_t vb_member(const struct vb_group *group, uint32_t domain, uint32_t index)
{
    return group->ranks[group->members[group->first[domain] + index]];
}

/* A lane is one plane of one rail. */
static inline uint32_t vb_lane_count(const struct vb_group *group)
{
    return group->rails * group->planes;
}

static inline uint32_t vb_lane_port(const struct vb_plan *plan, uint32_t domain, uint32_t lane)
{
    const struct vb_group *group = plan->group;
    return vb_rank_port(plan->program->cluster, vb_member(group, domain, lane / group->planes),
                        lane % group->planes);
}

/* tuning.c */
bool vb_tune(const struct vb_cluster *cluster, const struct vb_group *group,
             const struct vb_collective *collective, struct vb_tuning *tuning,
             struct vb_error *error);

/* collectives.c */
/* One for each GPU of the domain. */
struct vb_tasks vb_add_kernels(const struct vb_plan *plan, uint32_t domain,
                               struct vb_kernel kernel);
/* A lane's part of `share` of the bytes, from one domain to another. */
uint32_t vb_add_hop(const struct vb_plan *plan, uint32_t lane, struct vb_send domains,
                    double share);

/* rings.c */
void vb_add_ring(const struct vb_plan *plan);
void vb_add_chain(const struct vb_plan *plan);
void vb_add_pairwise(const struct vb_plan *plan);

/* trees.c */
void vb_add_tree(const struct vb_plan *plan);

/* sharp.c */
/* False, with a note, when the switches have no tree to spare for some lane. */
bool vb_sharp_reserve(const struct vb_plan *plan);
/* Each domain has a join for what it has reduced, and one for what it has received. */
void vb_add_sharp(const struct vb_plan *plan, uint32_t first_reduced, uint32_t first_received);
void vb_sharp_free(struct vb_sharp *sharp);
