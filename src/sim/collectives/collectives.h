/* NCCL's collectives, as tasks. What crosses the network is sent chunk by chunk, rail by rail.
 * Within an NVLink domain, each GPU has a task that carries its share of the NVLink traffic. */
#pragma once

#include "sim/core/steps.h"

/* What the collectives of one run share. */
struct vb_collectives {
    struct vb_program *program;
    uint32_t *domain_slots; /* By rank, for sorting a group; all zeros between uses. */
    struct vb_sharp *sharp; /* The switches' trees, once one is made. */
    char *note;
};

/* Ranks that communicate, by NVLink domain. A rail is the nth rank of each domain. */
struct vb_group {
    const uint32_t *ranks;
    uint32_t count;
    uint32_t domains;
    uint32_t *members; /* Indexes into `ranks`: domain d's are from first[d] up to first[d + 1]. */
    uint32_t *first;
    uint32_t rails;
    uint32_t planes;
};

/* `ranks` must outlast the group. */
void vb_group_init(struct vb_group *group, struct vb_collectives *collectives,
                   const uint32_t *ranks, uint32_t count);
void vb_group_free(struct vb_group *group);

struct vb_collective {
    enum vb_workload kind;
    uint64_t bytes;   /* As nccl-tests counts them: the larger of a rank's two buffers. */
    uint32_t repeats; /* That many, one after the other, are run as one. */
    enum vb_algorithm algorithm;
    enum vb_protocol protocol;
};

/* `gates` has, for each of the group's ranks, the task that it starts after or VB_NONE, and is
 * given the one that it ends with. The algorithm and protocol are filled in. */
bool vb_add_collective(struct vb_collectives *collectives, const struct vb_group *group,
                       struct vb_collective *collective, uint32_t *gates, struct vb_error *error);

bool vb_sharp_check(const struct vb_graph *graph, struct vb_error *error);

void vb_collectives_init(struct vb_collectives *collectives, struct vb_program *program,
                         char *note);
void vb_collectives_free(struct vb_collectives *collectives);
