/* A lock for short sections among the threads of one process. Never put one in shared memory:
 * its holder could be killed. */
#pragma once

#include "base/compiler.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

struct vb_spinlock {
    atomic_bool held;
};

static inline void vb_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

/* One step of a wait: spins at first, then gives the core to whoever is being waited for. */
static inline void vb_back_off(unsigned *round)
{
    if (++*round < 100) {
        vb_cpu_relax();
    } else {
        sched_yield();
    }
}

static inline bool vb_spin_try(struct vb_spinlock *lock)
{
    return !atomic_exchange_explicit(&lock->held, true, memory_order_acquire);
}

static inline void vb_spin_lock(struct vb_spinlock *lock)
{
    unsigned round = 0;
    while (VB_UNLIKELY(!vb_spin_try(lock))) {
        while (atomic_load_explicit(&lock->held, memory_order_relaxed)) {
            vb_back_off(&round);
        }
    }
}

static inline void vb_spin_unlock(struct vb_spinlock *lock)
{
    atomic_store_explicit(&lock->held, false, memory_order_release);
}
