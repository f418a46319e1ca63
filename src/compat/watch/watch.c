/* The layer's start, and its part in a fork and in the process's end. */
#include "compat/watch/watch.h"

#include "compat/watch/faults.h"
#include "compat/watch/sanitizer/report.h"
#include "compat/watch/sanitizer/teardown.h"
#include "compat/watch/schedule.h"
#include "debug/variables.h"
#include "live/adapter/service.h"

#include <stdlib.h>

struct vb_watch vb_watch;
_Thread_local volatile bool vb_watch_is_mine;

static uint64_t serve(void)
{
    const uint64_t due_ns = vb_faults_serve();
    return vb_min(due_ns, vb_schedule_serve());
}

static void in_child(void)
{
    vb_watch_unlock();
    vb_tracked_forget();
    vb_schedule_forget();
    vb_reports_forget();
    vb_faults_forget();
}

/* Registered before the loader's own handler, so it runs after every library's destructors. */
static void at_exit(int status, VB_UNUSED void *unused)
{
    /* Unless a signal's handler has called exit() from within the layer. */
    if (!vb_watch_is_mine) {
        vb_schedule_settle();
        vb_check_exit();
    }
    if (status == 0 && vb_reports_go_unheard()) {
        exit(VB_EXIT_FAILED); /* glibc goes on with the handlers that are left. */
    }
}

__attribute__((constructor)) static void start(void)
{
    const char *seed = getenv(VB_ENV_SANITIZE_SEED);
    vb_watch.traces = getenv(VB_ENV_TRACE_VERBS) != NULL;
    vb_watch.injects = vb_faults_load();
    vb_watch.sanitizes = getenv(VB_ENV_SANITIZE) != NULL;
    vb_watch.is_strict = getenv(VB_ENV_STRICT) != NULL;
    vb_watch.seed = seed != NULL ? strtoull(seed, NULL, 0) : 1;
    vb_watch.is_on = vb_watch.traces || vb_watch.injects || vb_watch.sanitizes;
    if (vb_watch.is_on) {
        vb_schedule_forget();
        vb_service_guest = serve;
        pthread_atfork(NULL, NULL, in_child);
        on_exit(at_exit, NULL);
    }
}
