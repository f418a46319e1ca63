/* Running a program's tasks chunk by chunk. NVLink and processors have no packets: local tasks take
 * turns on them, a quantum at a time. */
#include "sim/packet/cables.h"

#include <math.h>

#define LEAST_QUANTUM_BYTES (256 << 10)
#define MOST_QUANTA 64 /* In a chunk. */

static void set_timer(struct vb_part *part, uint32_t task, enum vb_timer_kind kind,
                      uint64_t wait_ps, uint32_t value)
{
    const uint64_t due_ps = vb_min(part->now_ps + wait_ps, VB_PROGRAM_PS_MAX);
    vb_timers_add(&part->site->timers, (struct vb_timer){due_ps, task, kind, value});
}

static void release_chunks(struct vb_part *part, uint32_t index)
{
    const struct vb_program *program = part->network.program;
    const struct vb_task *task = &program->tasks[index];
    struct vb_task_state *state = &part->network.tasks[index];
    const uint32_t chunks =
        state->arrived < task->waits
            ? 0
            : vb_chunks_fed(program, index, part->network.done, state->released);
    if (chunks > state->released) {
        state->released = chunks;
        set_timer(part, index, VB_TIMER_RELEASE, task->delay_ps, state->released);
    }
}

static void count_arrival(struct vb_part *part, uint32_t task)
{
    if (++part->network.tasks[task].arrived == part->network.program->tasks[task].waits) {
        release_chunks(part, task);
    }
}

static struct vb_home home_of(const struct vb_part *part, uint32_t task)
{
    return part->network.homes[part->network.program->tasks[task].node];
}

void vb_task_on_notice(struct vb_part *part, uint32_t task, uint64_t at_ps)
{
    const struct vb_home home = home_of(part, task);
    if (home.part == part->index) {
        vb_timers_add(&part->sites[home.site].timers,
                      (struct vb_timer){.due_ps = at_ps, .task = task, .kind = VB_TIMER_NOTICE});
        vb_site_expect(part, home.site, at_ps);
    }
}

/* News for another site takes one window, whichever part has that site. */
static void notify(struct vb_part *part, uint32_t task)
{
    const struct vb_home home = home_of(part, task);
    const uint64_t at_ps = part->now_ps + part->network.window_ps;
    if (home.part != part->index) {
        *vb_crossing_new(part, vb_box_for(&part->network, home.part), at_ps) = (struct vb_crossing){
            .at_ps = at_ps, .parcel = {.destination = task, .lane = VB_LANE_NOTICE}};
    } else if (&part->sites[home.site] != part->site) {
        vb_task_on_notice(part, task, at_ps);
    } else {
        count_arrival(part, task);
    }
}

static void tell_followers(struct vb_part *part, uint32_t task, enum vb_edge_kind kind)
{
    const struct vb_edge_index *followers = &part->network.program->followers;
    for (uint32_t at = followers->first[task]; at < followers->first[task + 1]; at++) {
        const struct vb_edge *edge = &followers->edges[at];
        if (kind == VB_PIPED && edge->kind >= VB_PIPED) {
            release_chunks(part, edge->later);
        } else if (edge->kind == kind) {
            notify(part, edge->later);
        }
    }
}

__attribute__((noinline)) void vb_task_on_done(struct vb_part *part, uint32_t task, uint32_t chunks)
{
    if (chunks == part->network.done[task]) {
        return;
    }
    part->network.done[task] = chunks;
    tell_followers(part, task, VB_PIPED);
    if (chunks == part->network.program->tasks[task].chunks) {
        part->network.outcome->times[task].end_ps = part->now_ps;
        part->endings++;
        tell_followers(part, task, VB_AFTER);
    }
}

__attribute__((noinline)) void vb_task_on_sent(struct vb_part *part, uint32_t task)
{
    part->endings++;
    tell_followers(part, task, VB_AFTER_SENT);
}

__attribute__((noinline)) void vb_task_on_left(struct vb_part *part, uint32_t task)
{
    tell_followers(part, task, VB_AFTER_LEFT);
}

static uint64_t chunks_bytes(const struct vb_task *task, uint64_t chunks)
{
    return task->bytes / task->chunks * chunks + vb_min(chunks, task->bytes % task->chunks);
}

static uint64_t duration_ps(uint64_t bytes, double Bps)
{
    return (uint64_t)fmin((double)bytes * (VB_PS_PER_S / Bps), (double)VB_PROGRAM_PS_MAX);
}

/* Gives how long from now the server takes. */
static uint64_t reserve(struct vb_part *part, uint32_t server, uint64_t bytes)
{
    if (server == VB_NONE) {
        return 0;
    }
    uint64_t *free_ps = &part->network.server_free_ps[server];
    *free_ps = vb_max(*free_ps, part->now_ps) +
               duration_ps(bytes, part->network.program->servers[server].Bps);
    return *free_ps - part->now_ps;
}

static void run_quantum(struct vb_part *part, uint32_t index)
{
    const struct vb_task *task = &part->network.program->tasks[index];
    struct vb_task_state *state = &part->network.tasks[index];
    state->is_active = part->network.done[index] < state->ready;
    if (!state->is_active) {
        return;
    }
    const bool shares = task->from != VB_NONE || task->to != VB_NONE;
    const uint64_t quantum = vb_max(task->bytes / task->chunks / MOST_QUANTA, LEAST_QUANTUM_BYTES);
    const uint64_t bytes =
        vb_min(chunks_bytes(task, part->network.done[index] + 1) - state->moved_bytes,
               shares ? quantum : UINT64_MAX);
    const uint64_t own_ps = task->most_Bps == 0 ? 0 : duration_ps(bytes, task->most_Bps);
    const uint64_t out_ps = reserve(part, task->from, bytes);
    const uint64_t in_ps = reserve(part, task->to, bytes);
    state->moved_bytes += bytes;
    set_timer(part, index, VB_TIMER_QUANTUM, vb_max(own_ps, vb_max(out_ps, in_ps)), 0);
}

static void on_quantum(struct vb_part *part, uint32_t index)
{
    const struct vb_task_state *state = &part->network.tasks[index];
    if (state->moved_bytes ==
        chunks_bytes(&part->network.program->tasks[index], part->network.done[index] + 1)) {
        vb_task_on_done(part, index, part->network.done[index] + 1);
    }
    run_quantum(part, index);
}

static void on_release(struct vb_part *part, uint32_t index, uint32_t chunks)
{
    const enum vb_task_kind kind = part->network.program->tasks[index].kind;
    struct vb_task_state *state = &part->network.tasks[index];
    if (state->ready == 0) {
        part->network.outcome->times[index].start_ps = part->now_ps;
    }
    state->ready = chunks;
    if (kind == VB_JOIN) {
        vb_task_on_done(part, index, chunks);
    } else if (kind == VB_TRANSFER) {
        vb_sender_release(part, index);
    } else if (!state->is_active) {
        run_quantum(part, index);
    }
}

__attribute__((noinline)) void vb_task_on_timer(struct vb_part *part, struct vb_timer timer)
{
    part->now_ps = timer.due_ps;
    switch ((enum vb_timer_kind)timer.kind) {
    case VB_TIMER_NOTICE:
        count_arrival(part, timer.task);
        break;
    case VB_TIMER_RELEASE:
        on_release(part, timer.task, timer.value);
        break;
    case VB_TIMER_QUANTUM:
        on_quantum(part, timer.task);
        break;
    case VB_TIMER_SENDER:
        vb_sender_on_timer(part, timer.task);
        break;
    }
}

void vb_tasks_begin(struct vb_part *part)
{
    for (uint32_t task = 0; task < part->network.program->task_count; task++) {
        const struct vb_home home = home_of(part, task);
        if (home.part == part->index) {
            part->site = &part->sites[home.site];
            release_chunks(part, task);
            vb_site_expect(part, home.site, vb_timers_due_ps(&part->site->timers));
        }
    }
}
