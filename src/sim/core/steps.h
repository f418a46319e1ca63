/* Tasks in terms of ranks. */
#pragma once

#include "sim/core/program.h"

/* Consecutive tasks. */
struct vb_tasks {
    uint32_t first;
    uint32_t count;
};

struct vb_send {
    uint32_t from;
    uint32_t to;
    uint64_t bytes;
    uint64_t delay_ps; /* Beyond the hosts' own. */
    uint32_t chunks;
};

/* Over NVLink where it can, and else divided among the planes. */
struct vb_tasks vb_add_send(struct vb_program *program, struct vb_send send);
/* The latter, even within an NVLink domain. */
struct vb_tasks vb_add_network_send(struct vb_program *program, struct vb_send send);
/* The same from port to port. */
uint32_t vb_add_transfer(struct vb_program *program, struct vb_send send);
uint32_t vb_add_join(struct vb_program *program, uint32_t rank, uint32_t chunks);
/* A computation on the rank's processor, which it shares with others that run at the time. */
uint32_t vb_add_compute(struct vb_program *program, uint32_t rank, uint64_t time_ps,
                        uint32_t chunks);

void vb_add_edges(struct vb_program *program, struct vb_tasks earlier, struct vb_tasks later,
                  enum vb_edge_kind kind);

static inline struct vb_tasks vb_one(uint32_t task)
{
    return (struct vb_tasks){task, 1};
}
