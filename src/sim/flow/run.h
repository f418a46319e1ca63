/* The flow level's state. */
#pragma once

#include "sim/flow/resources.h"

enum vb_flow_event {
    VB_CHUNKS_READY,
    VB_CHUNKS_ARRIVE,
    VB_SENDER_KNOWS,
};

/* The counts are of chunks, but for `arrived`, which is of the tasks that it waits for. */
struct vb_flow_task {
    uint64_t latency_ps;
    uint32_t arrived;
    uint32_t released; /* Their inputs are there, */
    uint32_t ready;    /* their delay is over, */
    uint32_t sent;     /* and they have left, or are in the present flow. */
    uint32_t flowing;
    uint32_t next_report;
    uint32_t stride;
    uint32_t lead;      /* How far it may run ahead of what its inputs have reported, */
    uint32_t tail;      /* but for these last ones. */
    uint32_t ring;      /* The first task of its folded ring, or 0. */
    uint32_t ring_left; /* There: how many of them are still sending. */
};

struct vb_flow_run {
    const struct vb_program *program;
    struct vb_outcome *outcome;
    struct vb_resource_map map;
    struct vb_sharing sharing;
    struct vb_timers timers;
    struct vb_flow_task *tasks;
    uint32_t *done; /* By task: the chunks that have arrived. */
    uint64_t now_ps;
};

static inline void vb_flow_timer(struct vb_flow_run *run, uint32_t task, enum vb_flow_event event,
                                 uint64_t wait_ps, uint32_t chunks)
{
    const uint64_t due_ps = vb_min(run->now_ps + wait_ps, VB_PROGRAM_PS_MAX);
    vb_timers_add(&run->timers, (struct vb_timer){due_ps, task, event, chunks});
}

/* folding.c */
void vb_choose_strides(struct vb_flow_run *run);
/* One task of a folded ring has sent all. */
void vb_ring_on_sent(struct vb_flow_run *run, uint32_t task);
