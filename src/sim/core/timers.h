/* A heap of things to do to tasks. Timers for one instant come out in an order that depends only on
 * what they are, and not on when they were set. */
#pragma once

#include "base/clock.h"
#include "sim/core/memory.h"

struct vb_timer {
    uint64_t due_ps;
    uint32_t task;
    uint32_t kind : 4;
    uint32_t value : 28;
};

struct vb_timers {
    struct vb_timer *heap;
    size_t count;
    size_t room;
};

static inline uint64_t vb_timers_due_ps(const struct vb_timers *timers)
{
    return timers->count == 0 ? VB_NEVER : timers->heap[0].due_ps;
}

void vb_timers_add(struct vb_timers *timers, struct vb_timer timer);
struct vb_timer vb_timers_take(struct vb_timers *timers);
