#include "live/rings/watch.h"

#include "base/clock.h"
#include "live/adapter/rings.h"
#include "live/memory/help.h"
#include "live/process/waking.h"
#include "live/rings/completions.h"
#include "live/rings/receives.h"
#include "live/rings/sends.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sysinfo.h>
#include <unistd.h>

static const uint64_t longest_spin_ns = 200 * VB_NS_PER_US;
static const uint64_t shortest_nap_ns = 12 * VB_NS_PER_US;
static const uint64_t shortest_watched_nap_ns = 100 * VB_NS_PER_US;
static const uint64_t crowded_nap_ns = 200 * VB_NS_PER_US;
static const uint64_t longest_nap_ns = 10 * VB_NS_PER_MS;
static const uint64_t census_period_ns = 4 * VB_NS_PER_MS;

enum {
    /* So work that comes after a lull is late by no more than this fraction of the lull. */
    LULL_PER_NAP = 8,
    /* Between looks, so that the program's threads can get the control lock. */
    PAUSES_PER_LOOK = 4,
    SLOTS_PER_CORE = 8,
};

static atomic_bool is_watching;

/* For the service thread alone. */
static struct {
    uint64_t worked_ns;
    uint64_t awake_since_ns; /* 0 during a nap. */
    uint64_t counted_ns;
    uint64_t least_nap_ns;
    long machine_cores;
    bool has_own_core;
} watch;

static void forget(void)
{
    is_watching = false;
    memset(&watch, 0, sizeof watch);
    vb_send_rings_forget();
    vb_receive_feeds_forget();
    vb_cqe_rings_forget();
}

static void forget_after_forks(void)
{
    pthread_atfork(NULL, NULL, forget);
}

void vb_rings_watch(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, forget_after_forks);
    is_watching = true;
    vb_process_alert(vb_self.record, VB_ATTEND_TIMERS);
}

/* The fourth field of /proc/loadavg begins with the count of threads that could run now. */
static long runnable_threads(void)
{
    char text[128] = "";
    const int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return -1;
    }
    const ssize_t length = read(file, text, sizeof text - 1);
    close(file);
    const char *end = length > 0 ? strchr(text, '/') : NULL;
    const char *field = end != NULL ? memrchr(text, ' ', (size_t)(end - text)) : NULL;
    return field != NULL ? strtol(field, NULL, 10) : -1;
}

/* How many of the fabric's processes there are to a core, as far as that many threads could run.
 * Members get the lowest free slots, and past a few to a core the count makes no difference. */
static uint64_t ranks_per_core(long runnable)
{
    const uint64_t cores = (uint64_t)watch.machine_cores;
    const uint64_t others = runnable > 0 ? (uint64_t)runnable - 1 : 0;
    const uint64_t slots =
        others < 2 * cores ? 0 : vb_min(SLOTS_PER_CORE * cores, VB_PROCESS_SLOTS);
    uint64_t members = 0;
    for (uint64_t slot = 0; slot < slots; slot++) {
        members += atomic_load(&vb_self.arena->processes[slot].id) != 0;
    }
    return vb_max(vb_min(members, others) / cores, 1);
}

/* A program that polls a ring never yields. On a shared core, spinning or yielding would cost whole
 * time slices, whereas a thread that wakes from a nap preempts it. Where ranks outnumber cores,
 * there are more such threads to wake, and each rank runs less often. */
static void take_census(uint64_t now_ns)
{
    cpu_set_t allowed;
    const long runnable = runnable_threads();
    const long cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
    const uint64_t crowd = ranks_per_core(runnable);
    watch.counted_ns = now_ns;
    watch.has_own_core = runnable > 0 && cores > 1 && runnable <= cores;
    watch.least_nap_ns = vb_min(shortest_nap_ns * crowd * crowd, crowded_nap_ns);
}

/* The scheduler lets a waking thread preempt only after it has been away for as long as it ran, and
 * one that comes back sooner waits for the next tick. So peers may cut only a long nap short. */
static uint64_t nap(uint64_t now_ns, uint64_t lull_ns)
{
    const uint64_t owed_ns = watch.has_own_core ? 0 : now_ns - watch.awake_since_ns;
    const uint64_t wanted_ns = lull_ns / LULL_PER_NAP;
    watch.awake_since_ns = 0;
    if (wanted_ns >= shortest_watched_nap_ns) {
        vb_control_lock();
        const bool is_quiet = vb_cqe_rings_watch();
        vb_control_unlock();
        if (!is_quiet) {
            return now_ns;
        }
    }
    return now_ns + vb_min(vb_max(wanted_ns, owed_ns + watch.least_nap_ns), longest_nap_ns);
}

static uint64_t rest(uint64_t now_ns)
{
    const uint64_t lull_ns = now_ns - watch.worked_ns;
    /* In a long lull the answer makes no difference. */
    if (now_ns - watch.counted_ns > census_period_ns && lull_ns < census_period_ns) {
        take_census(now_ns);
    }
    if (lull_ns >= longest_spin_ns || !watch.has_own_core) {
        return nap(now_ns, lull_ns);
    }
    vb_help_peers();
    for (int i = 0; i < PAUSES_PER_LOOK; i++) {
        vb_cpu_relax();
    }
    return now_ns;
}

uint64_t vb_rings_serve(void)
{
    if (VB_LIKELY(!is_watching)) {
        return VB_NEVER;
    }
    const bool is_first_look = watch.worked_ns == 0;
    if (is_first_look) {
        vb_ask_for_prompt_wakings();
        prctl(PR_SET_TIMERSLACK, 1);
        watch.machine_cores = get_nprocs();
    }
    if (watch.awake_since_ns == 0) {
        watch.awake_since_ns = vb_now_ns();
    }
    bool worked = vb_receive_feeds_serve();
    vb_control_lock();
    worked |= vb_send_rings_serve();
    worked |= vb_cqe_rings_serve();
    vb_control_unlock();

    const uint64_t now_ns = vb_now_ns();
    if (worked || is_first_look) {
        watch.worked_ns = now_ns;
        return now_ns;
    }
    return rest(now_ns);
}
