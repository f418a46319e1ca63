#include "live/process/visit.h"

#include "base/clock.h"
#include "base/spinlock.h"
#include "live/process/peer.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

_Thread_local struct vb_visitor *vb_own_visitor __attribute__((tls_model("initial-exec")));

static pthread_key_t thread_exit_key;
static pthread_once_t thread_exit_once = PTHREAD_ONCE_INIT;

/* Nearly every visit is over by then. */
static const uint64_t usual_visit_ns = 50 * VB_NS_PER_US;
/* A thread in another process namespace cannot be looked up; no running one takes this long. */
static const uint64_t longest_visit_ns = 2 * VB_NS_PER_S;

static void resign(VB_UNUSED void *value)
{
    if (vb_own_visitor != NULL) {
        atomic_store(&vb_own_visitor->owner, 0);
        vb_own_visitor = NULL;
    }
}

static void make_thread_exit_key(void)
{
    pthread_key_create(&thread_exit_key, resign);
}

VB_COLD struct vb_visitor *vb_visitor_enrol(void)
{
    pthread_once(&thread_exit_once, make_thread_exit_key);
    for (uint32_t index = 0; index < VB_VISITOR_SLOTS; index++) {
        struct vb_visitor *visitor = &vb_self.arena->visitors[index];
        uint32_t nobody = 0;
        if (atomic_load(&visitor->owner) != 0) {
            continue;
        }
        vb_raise_mark(&vb_self.arena->visitors_used, index + 1);
        if (atomic_compare_exchange_strong(&visitor->owner, &nobody, vb_self.id)) {
            visitor->tid = gettid();
            pthread_setspecific(thread_exit_key, visitor);
            vb_own_visitor = visitor;
            break;
        }
    }
    return vb_own_visitor;
}

void vb_visitor_forget(void)
{
    vb_own_visitor = NULL;
}

/* Raw system calls: this can run inside the program's allocator, by way of madvise. */
static bool thread_is_stopped(int32_t pid, int32_t tid)
{
    char text[256];
    snprintf(text, sizeof text, "/proc/%d/task/%d/stat", pid, tid);
    const long file = syscall(SYS_openat, AT_FDCWD, text, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        return false;
    }
    const long length = syscall(SYS_read, file, text, sizeof text - 1);
    syscall(SYS_close, file);
    text[length > 0 ? length : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end != NULL && name_end[1] != '\0' && (name_end[2] == 'T' || name_end[2] == 't');
}

static bool is_stopped(const struct vb_visitor *visitor, uint32_t owner, uint64_t waited_ns)
{
    const struct vb_process_record *record = vb_process_record(vb_self.arena, owner);
    return (vb_peer_shares_pids(record) && thread_is_stopped(record->pid, visitor->tid)) ||
           (owner != vb_self.id && waited_ns > longest_visit_ns);
}

bool vb_visitor_disarm(struct vb_visitor *visitor, uint64_t waited_ns)
{
    const uint32_t owner = atomic_load(&visitor->owner);
    /* A dying process's other threads may run on for a moment after `life` is marked, so this
     * waits for the daemon, which hears only when they have all gone. */
    if (owner == 0 || atomic_load(&vb_process_record(vb_self.arena, owner)->id) != owner) {
        return true;
    }
    if (!is_stopped(visitor, owner, waited_ns)) {
        return false;
    }
    atomic_store(&visitor->revoked, true);
    __atomic_store_n(&visitor->piece.iov_len, 0, __ATOMIC_SEQ_CST);
    /* Had it been continued meanwhile, it could be inside the system call by now. */
    return is_stopped(visitor, owner, waited_ns);
}

bool vb_visit_await(struct vb_visitor *visitor, uint64_t visit)
{
    const uint64_t start_ns = vb_now_ns();
    for (unsigned round = 0; atomic_load(&visitor->visit) == visit; vb_back_off(&round)) {
        const uint64_t waited_ns = vb_now_ns() - start_ns;
        if (waited_ns > usual_visit_ns && vb_visitor_disarm(visitor, waited_ns)) {
            return atomic_load(&visitor->visit) != visit;
        }
    }
    return true;
}

static bool drain_once(void)
{
    bool all_left = true;
    const uint32_t used = vb_mark(&vb_self.arena->visitors_used, VB_VISITOR_SLOTS);
    for (uint32_t index = 0; index < used; index++) {
        struct vb_visitor *visitor = &vb_self.arena->visitors[index];
        const uint64_t visit = atomic_load(&visitor->visit);
        const uint32_t visited = (uint32_t)visit;
        if (visited != 0 && visitor != vb_own_visitor &&
            (visited == vb_self.id || atomic_load(&visitor->owner) == vb_self.id)) {
            all_left &= vb_visit_await(visitor, visit);
        }
    }
    return all_left;
}

bool vb_visits_drain(void)
{
    atomic_thread_fence(memory_order_seq_cst);
    if (drain_once()) {
        return true;
    }
    /* One of our threads may have begun to help the stopped visitor before it was disarmed. */
    return drain_once();
}

void vb_visits_await_own(void)
{
    struct vb_arena *arena = vb_self.arena;
    const uint32_t used = arena != NULL ? vb_mark(&arena->visitors_used, VB_VISITOR_SLOTS) : 0;
    for (uint32_t index = 0; index < used; index++) {
        const struct vb_visitor *visitor = &arena->visitors[index];
        if (visitor == vb_own_visitor || atomic_load(&visitor->owner) != vb_self.id) {
            continue;
        }
        const uint64_t visit = atomic_load(&visitor->visit);
        const uint64_t end_ns = vb_now_ns() + longest_visit_ns;
        for (unsigned round = 0; (uint32_t)visit == vb_self.id &&
                                 atomic_load(&visitor->visit) == visit && vb_now_ns() < end_ns;) {
            vb_back_off(&round);
        }
    }
}

bool vb_other_threads_are_visiting(void)
{
    const uint32_t used = vb_mark(&vb_self.arena->visitors_used, VB_VISITOR_SLOTS);
    for (uint32_t index = 0; index < used; index++) {
        const struct vb_visitor *visitor = &vb_self.arena->visitors[index];
        if (visitor != vb_own_visitor && atomic_load(&visitor->owner) == vb_self.id &&
            (uint32_t)atomic_load(&visitor->visit) != 0) {
            return true;
        }
    }
    return false;
}
