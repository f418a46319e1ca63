#include "live/adapter/idle.h"

#include "base/clock.h"

#include <sched.h>
#include <stdbool.h>

enum {
    /* A progress loop looks at a few queues before it has really found nothing. */
    LEAST_PATIENCE = 4,
    MOST_PATIENCE = 16384,
};

/* A yield that takes longer has let another thread run. */
static const uint64_t lone_yield_ns = 1500;

_Thread_local struct vb_idleness vb_idleness
    __attribute__((tls_model("initial-exec"))) = {.patience = MOST_PATIENCE};

VB_COLD void vb_idle_give_way(void)
{
    const uint64_t start_ns = vb_now_ns();
    sched_yield();
    const bool core_is_shared = vb_now_ns() - start_ns > lone_yield_ns;
    vb_idleness.patience =
        (uint32_t)(core_is_shared ? vb_max(vb_idleness.patience / 8, LEAST_PATIENCE)
                                  : vb_min(vb_idleness.patience * 2, MOST_PATIENCE));
    vb_idleness.empty_polls = 0;
}
