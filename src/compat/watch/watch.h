/* A layer between a program and the adapter, for --sanitize, --inject and --trace-verbs. Without
 * them a context keeps the adapter's own operations, so the data path never comes here. */
#pragma once

#include "base/spinlock.h"

struct vb_watch {
    bool is_on; /* Any of the rest is. */
    bool traces;
    bool injects;
    bool sanitizes;
    bool is_strict;
    uint64_t seed;
    struct vb_spinlock lock;
};

extern struct vb_watch vb_watch;
/* Volatile, since the compiler takes it that free() reads no variable, and ours reads this one. */
extern _Thread_local volatile bool vb_watch_is_mine __attribute__((tls_model("initial-exec")));

/* One lock guards all that the layer keeps. It comes after each of the adapter's, so its holder
 * waits for none of those. */
static inline void vb_watch_lock(void)
{
    vb_spin_lock(&vb_watch.lock);
    vb_watch_is_mine = true;
}

static inline void vb_watch_unlock(void)
{
    vb_watch_is_mine = false;
    vb_spin_unlock(&vb_watch.lock);
}
