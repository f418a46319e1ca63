/* Visits: how a process knows that nobody is still using what it wants to take away.
 *
 * A visitor announces itself and then checks that the key or queue pair is valid. An owner makes
 * it invalid and then looks for visitors. One of the two always sees the other. */
#pragma once

#include "live/process/self.h"

extern _Thread_local struct vb_visitor *vb_own_visitor __attribute__((tls_model("initial-exec")));

struct vb_visitor *vb_visitor_enrol(void);

/* The calling thread's record; NULL when the table is full. */
static inline struct vb_visitor *vb_visitor(void)
{
    return VB_LIKELY(vb_own_visitor != NULL) ? vb_own_visitor : vb_visitor_enrol();
}

static inline uint32_t vb_visitor_index(const struct vb_visitor *visitor)
{
    return (uint32_t)(visitor - vb_self.arena->visitors);
}

static inline void vb_visit_begin(struct vb_visitor *visitor, uint32_t process)
{
    const uint64_t last = atomic_load_explicit(&visitor->visit, memory_order_relaxed);
    atomic_store_explicit(&visitor->revoked, false, memory_order_relaxed);
    atomic_store(&visitor->visit, last + (UINT64_C(1) << 32) + process);
}

static inline void vb_visit_end(struct vb_visitor *visitor)
{
    const uint64_t visit = atomic_load_explicit(&visitor->visit, memory_order_relaxed);
    atomic_store_explicit(&visitor->visit, visit & ~(uint64_t)UINT32_MAX, memory_order_release);
}

/* True when a visitor is dead, or is stopped and will move no more bytes by system call or on
 * another's behalf. It takes system calls, so ask only after a wait. */
bool vb_visitor_disarm(struct vb_visitor *visitor, uint64_t waited_ns);

/* Waits until `visit` is over. False: the visitor is stopped inside it, and has been disarmed. */
bool vb_visit_await(struct vb_visitor *visitor, uint64_t visit);

/* Waits out every visit to this process, and by its other threads, that has begun. False when a
 * stopped visitor remains, which may later touch this process's queues and extents. */
bool vb_visits_drain(void);

/* Waits for the visits that this process's other threads have begun to it. The caller may hold any
 * lock, even the allocator's, so it gives up in the end. */
void vb_visits_await_own(void);

bool vb_other_threads_are_visiting(void);
void vb_visitor_forget(void);
