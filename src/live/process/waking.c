#include "live/process/waking.h"

#include "base/clock.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t shortest_slice_ns = 100 * VB_NS_PER_US;

void vb_ask_for_prompt_wakings(void)
{
    static _Thread_local bool has_asked;
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline_ns, period_ns;
    } scheduling = {0};
    if (!has_asked && syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        scheduling.policy == SCHED_OTHER) {
        scheduling.slice_ns = shortest_slice_ns;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
    has_asked = true;
}
