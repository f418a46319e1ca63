#include "live/adapter/service.h"

#include "base/clock.h"
#include "base/thread.h"
#include "live/adapter/context.h"
#include "live/adapter/cq.h"
#include "live/adapter/numbers.h"
#include "live/adapter/packets.h"
#include "live/adapter/qp.h"
#include "live/adapter/rings.h"
#include "live/adapter/srq.h"
#include "live/adapter/stalled.h"
#include "live/memory/extents.h"
#include "live/memory/keys.h"
#include "live/process/heap.h"
#include "live/process/journal.h"

#include <errno.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static _Atomic uint64_t planned_wake_ns = VB_NEVER;
static bool started;

uint64_t (*vb_service_guest)(void);

void vb_service_wake_by(uint64_t due_ns)
{
    if (due_ns < atomic_load(&planned_wake_ns)) {
        vb_process_alert(vb_self.record, VB_ATTEND_TIMERS);
    }
}

/* Has the kernel mark `life` when this thread ends, which it does only with the process. */
static void hold_life(void)
{
    static struct robust_list_head head;
    static struct robust_list entry;
    entry.next = &head.list;
    head.list.next = &entry;
    head.futex_offset = (long)((uintptr_t)&vb_self.record->life - (uintptr_t)&entry);
    atomic_store(&vb_self.record->life, (uint32_t)gettid());
    syscall(SYS_set_robust_list, &head, sizeof head);
}

static uint64_t attend(uint32_t reasons)
{
    if ((reasons & (VB_ATTEND_QUEUES | VB_ATTEND_DEATH)) != 0) {
        vb_cqs_report_overruns();
        vb_qps_report_events();
        vb_srqs_report_events();
    }
    if ((reasons & (VB_ATTEND_COMPLETIONS | VB_ATTEND_DEATH)) != 0) {
        vb_cqs_report_completions();
    }
    if ((reasons & VB_ATTEND_PORTS) != 0) {
        vb_contexts_report_ports();
    }
    return vb_stalled_retry_due();
}

static void sleep_until(uint64_t due_ns)
{
    struct vb_process_record *record = vb_self.record;
    const struct timespec due = vb_timespec(due_ns);
    if (due_ns != VB_NEVER && due_ns <= vb_now_ns()) {
        return;
    }
    atomic_store(&planned_wake_ns, due_ns);
    atomic_store(&record->asleep, true);
    syscall(SYS_futex, &record->attention, FUTEX_WAIT_BITSET, 0, due_ns == VB_NEVER ? NULL : &due,
            NULL, FUTEX_BITSET_MATCH_ANY);
    atomic_store(&record->asleep, false);
    /* A deadline that is set from here on might be missed by the scan, so it must raise an alert.
     */
    atomic_store(&planned_wake_ns, VB_NEVER);
}

static void *serve(void *ready)
{
    prctl(PR_SET_NAME, "verbena");
    hold_life();
    sem_post(ready);
    for (uint64_t due_ns = VB_NEVER;;) {
        sleep_until(due_ns);
        vb_control_lock();
        due_ns = attend(atomic_exchange(&vb_self.record->attention, 0));
        vb_control_unlock();
        if (vb_service_guest != NULL) {
            due_ns = vb_min(due_ns, vb_service_guest());
        }
        due_ns = vb_min(due_ns, vb_packets_serve());
        due_ns = vb_min(due_ns, vb_rings_serve());
    }
    return NULL;
}

/* Switched pages would be shared with the child, where the program expects a copy. */
static void before_fork(void)
{
    vb_control_lock();
    vb_extents_restore(0, UINT64_MAX);
}

static void in_child(void)
{
    started = false;
    vb_self_forget();
    vb_peers_forget();
    vb_visitor_forget();
    vb_heap_forget();
    vb_journal_forget();
    vb_extents_forget();
    vb_keys_forget();
    vb_numbers_forget();
    vb_objects_forget();
    vb_stalled_forget();
    vb_packets_forget();
    vb_control_unlock();
}

/* Registered at load, so that no other library's handler runs between ours and the fork. */
__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, vb_control_unlock, in_child);
}

static int start_thread(void)
{
    static sem_t ready;
    pthread_t thread;
    sem_init(&ready, 0, 0);
    const int error = vb_thread_start(&thread, serve, &ready);
    if (error == 0) {
        pthread_detach(thread);
        TEMP_FAILURE_RETRY(sem_wait(&ready));
    }
    return error;
}

bool vb_service_start(void)
{
    if (!started) {
        vb_journal_open();
        started = vb_self_join() && vb_numbers_init() && vb_verb_result(start_thread()) == 0;
    }
    return started;
}
