#include "live/process/journal.h"

#include "base/clock.h"
#include "live/process/self.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

/* A program that polls again this soon after finding nothing has done nothing else. */
static const uint64_t spin_ns = 2 * VB_NS_PER_US;
/* A gap this long is worth two system calls, to learn whether the thread had a core all along. */
static const uint64_t long_gap_ns = 50 * VB_NS_PER_US;

bool vb_is_recording;
static int file = -1;
static struct vb_trace_header *header;

static _Thread_local struct {
    struct vb_trace_chunk *chunk;
    uint32_t used;
    uint32_t thread;
    bool is_cut_short;
    bool found_nothing;
    uint64_t mark_ns; /* The time up to this is accounted for; 0 at first. */
    uint64_t work_ns;
    /* At the last long gap: the time, moved on by the waits since, and the kernel's counts. */
    uint64_t sample_ns;
    uint64_t sample_cpu_ns;
    long sample_sleeps;
} own __attribute__((tls_model("initial-exec")));

void vb_journal_open(void)
{
    const char *path = getenv(VB_ENV_RECORD);
    if (path == NULL || header != NULL) {
        return;
    }
    struct vb_trace_header seen = {.version = 0};
    file = open(path, O_RDWR | O_CLOEXEC);
    const bool fits = file >= 0 && pread(file, &seen, sizeof seen, 0) == sizeof seen &&
                      memcmp(seen.magic, VB_TRACE_MAGIC, sizeof VB_TRACE_MAGIC) == 0 &&
                      seen.version == VB_TRACE_VERSION;
    void *mapped =
        fits ? mmap(NULL, sizeof seen, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;
    if (mapped == MAP_FAILED) {
        vb_warn("this process is not recorded: %s is not a trace that it can write to", path);
        close(file);
        return;
    }
    header = mapped;
    vb_is_recording = true;
}

void vb_journal_forget(void)
{
    memset(&own, 0, sizeof own);
}

/* Ranks often outnumber cores, and the time that one waited for a core is not its work. A sleep is.
 */
static uint64_t time_without_a_core(uint64_t now_ns)
{
    struct rusage usage = {.ru_nvcsw = 0};
    getrusage(RUSAGE_THREAD, &usage);
    const uint64_t cpu_ns = vb_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    const uint64_t accounted_ns = own.sample_ns + (cpu_ns - own.sample_cpu_ns);
    const bool slept = usage.ru_nvcsw != own.sample_sleeps;
    own.sample_ns = now_ns;
    own.sample_cpu_ns = cpu_ns;
    own.sample_sleeps = usage.ru_nvcsw;
    return slept || accounted_ns > now_ns ? 0 : now_ns - accounted_ns;
}

void vb_journal_enter(bool polls)
{
    const uint64_t now_ns = vb_now_ns();
    uint64_t gap_ns = now_ns - own.mark_ns;
    if (VB_UNLIKELY(gap_ns > long_gap_ns)) {
        gap_ns -= vb_min(gap_ns, time_without_a_core(now_ns));
    }
    if (own.thread != 0 && !(polls && own.found_nothing && gap_ns < spin_ns)) {
        own.work_ns += gap_ns;
    }
    own.found_nothing = polls;
    own.mark_ns = now_ns;
}

void vb_journal_leave(void)
{
    const uint64_t now_ns = vb_now_ns();
    if (now_ns - own.mark_ns > long_gap_ns) {
        time_without_a_core(now_ns);
    } else {
        own.sample_ns += now_ns - own.mark_ns;
    }
    own.mark_ns = now_ns;
}

/* The room is allocated first, so that a full disk ends the trace and not the program. */
VB_COLD static bool take_chunk(void)
{
    const int saved_errno = errno;
    if (own.chunk != NULL) {
        munmap(own.chunk, sizeof *own.chunk);
    }
    const uint32_t number = atomic_fetch_add(&header->chunks_taken, 1);
    const off_t offset = (off_t)number * VB_TRACE_CHUNK_BYTES;
    void *mapped =
        posix_fallocate(file, offset, VB_TRACE_CHUNK_BYTES) == 0
            ? mmap(NULL, sizeof *own.chunk, PROT_READ | PROT_WRITE, MAP_SHARED, file, offset)
            : MAP_FAILED;
    own.is_cut_short = mapped == MAP_FAILED;
    own.chunk = own.is_cut_short ? NULL : mapped;
    if (own.is_cut_short) {
        atomic_fetch_add(&header->threads_cut_short, 1);
    } else {
        vb_arena_populate(mapped, sizeof *own.chunk);
        own.thread = own.thread != 0 ? own.thread : number;
        own.used = 0;
        own.chunk->thread = own.thread;
        own.chunk->pid = (uint32_t)getpid();
        own.chunk->host = vb_self.placement.host;
    }
    errno = saved_errno;
    return !own.is_cut_short;
}

void vb_journal_add(struct vb_trace_event event)
{
    event.time_ns = own.mark_ns;
    event.work_ns = own.work_ns;
    own.work_ns = 0;
    own.found_nothing = false;
    if (VB_UNLIKELY(own.chunk == NULL || own.used == VB_COUNT(own.chunk->events))) {
        if (own.is_cut_short || !take_chunk()) {
            return;
        }
        vb_journal_leave();
    }
    struct vb_trace_event *slot = &own.chunk->events[own.used++];
    memcpy(slot, &event, offsetof(struct vb_trace_event, kind));
    __atomic_store_n(&slot->kind, event.kind, __ATOMIC_RELEASE);
}
