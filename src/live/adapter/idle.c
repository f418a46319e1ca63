#include "live/adapter/idle.h"

#include "base/clock.h"
#include "live/process/journal.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/resource.h>

enum {
    /* A progress loop looks at a few queues before it has really found nothing. */
    LEAST_PATIENCE = 4,
    MOST_PATIENCE = 16384,
};

/* A yield that is quicker has let no other thread run, and one that is slower has. Between the two
 * it depends on the machine, and the kernel is asked. */
static const uint64_t surely_lone_ns = 1000;
static const uint64_t surely_shared_ns = 20000;

_Thread_local struct vb_idleness vb_idleness
    __attribute__((tls_model("initial-exec"))) = {.patience = MOST_PATIENCE};

static bool let_another_run(uint64_t yield_ns)
{
    struct rusage usage;
    if (yield_ns < surely_lone_ns || yield_ns > surely_shared_ns ||
        getrusage(RUSAGE_THREAD, &usage) != 0) {
        return yield_ns >= surely_lone_ns;
    }
    const bool switched = usage.ru_nivcsw != vb_idleness.switches;
    vb_idleness.switches = usage.ru_nivcsw;
    return switched;
}

VB_COLD void vb_idle_give_way(void)
{
    const uint64_t start_ns = vb_now_ns();
    sched_yield();
    const bool core_is_shared = let_another_run(vb_now_ns() - start_ns);
    vb_idleness.patience =
        (uint32_t)(core_is_shared ? vb_max(vb_idleness.patience / 8, LEAST_PATIENCE)
                                  : vb_min(vb_idleness.patience * 2, MOST_PATIENCE));
    vb_idleness.empty_polls = 0;
    if (vb_is_recording) {
        vb_journal_leave();
    }
}
