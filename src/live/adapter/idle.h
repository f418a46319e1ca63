/* What a thread does when its polls find nothing. Ranks often outnumber cores, and then the peer
 * that a poller waits for can run only if the poller gives way. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

struct vb_idleness {
    uint32_t empty_polls;
    uint32_t patience; /* How many of them to allow before giving way. */
    long switches;     /* The kernel's count of this thread's, when last read. */
};

extern _Thread_local struct vb_idleness vb_idleness __attribute__((tls_model("initial-exec")));

void vb_idle_give_way(void);

/* True when it gave way. */
static inline bool vb_idle_step(void)
{
    const bool gives_way = VB_UNLIKELY(++vb_idleness.empty_polls > vb_idleness.patience);
    if (gives_way) {
        vb_idle_give_way();
    }
    return gives_way;
}

static inline void vb_idle_reset(void)
{
    vb_idleness.empty_polls = 0;
}
