/* The flow level. A task costs the same however many chunks it has, because only two of them
 * matter to a pipeline: its first, which lets the next stage start, and its last, which must wait
 * until the stage before has ended. A ring's steps are added up in one go. */
#include "sim/flow/resources.h"

#include <math.h>
#include <stdlib.h>

#define INSTANT_BPS 1e21

enum event {
    START,
    TAIL_OPENS,
    HEAD_ARRIVES,
    ENDS,
    SENDER_KNOWS,
};

struct state {
    double moved_bytes; /* With those of its present flow. */
    double flow_bytes;
    uint64_t latency_ps;
    uint32_t arrived;
    uint32_t heads_missing;
    uint32_t tails_missing;
    uint32_t head_parts; /* The head is one of so many parts, and so is the tail. */
    uint32_t tail_parts;
    uint32_t ring;      /* The first task of its ring, or 0. */
    uint32_t ring_left; /* There: how many of them are still sending. */
    bool has_started, tail_is_open, head_has_left, is_flowing, has_left;
};

struct run {
    const struct vb_program *program;
    struct vb_outcome *outcome;
    struct vb_resource_map map;
    struct vb_sharing sharing;
    struct vb_timers timers;
    struct state *states;
    uint64_t now_ps;
};

static void set_timer(struct run *run, uint32_t task, enum event event, uint64_t wait_ps)
{
    const uint64_t due_ps = vb_min(run->now_ps + wait_ps, VB_PROGRAM_PS_MAX);
    vb_timers_add(&run->timers, (struct vb_timer){.due_ps = due_ps, .task = task, .kind = event});
}

static uint32_t before_in_ring(const struct vb_program *program, uint32_t task)
{
    for (uint32_t at = program->inputs.first[task]; at < program->inputs.first[task + 1]; at++) {
        if (program->inputs.edges[at].kind == VB_RINGED) {
            return program->inputs.edges[at].earlier;
        }
    }
    return 0;
}

/* A ring takes as long as its slowest hop needs for all its chunks, or as one chunk needs to be
 * passed on at every step, whichever is longer. */
static void end_ring(struct run *run, uint32_t first)
{
    uint64_t last_start_ps = 0;
    uint64_t last_end_ps = 0;
    double steps_ps = 0;
    double hops = 0;
    for (uint32_t index = first; hops == 0 || index != first;
         index = before_in_ring(run->program, index), hops++) {
        const struct vb_task *task = &run->program->tasks[index];
        struct vb_task_times *times = &run->outcome->times[index];
        const uint64_t latency_ps = run->states[index].latency_ps;
        last_start_ps = vb_max(last_start_ps, times->start_ps - task->delay_ps);
        last_end_ps = vb_max(last_end_ps, times->end_ps + latency_ps);
        steps_ps += (double)(times->end_ps - times->start_ps) +
                    (double)task->chunks * (double)(task->delay_ps + latency_ps);
        times->end_ps = 0;
    }
    const uint64_t end_ps = vb_max(last_end_ps, last_start_ps + (uint64_t)(steps_ps / hops));
    uint32_t index = first;
    do {
        set_timer(run, index, ENDS, end_ps - run->now_ps);
        index = before_in_ring(run->program, index);
    } while (index != first);
}

static void on_all_left(struct run *run, uint32_t task)
{
    struct state *state = &run->states[task];
    state->has_left = true;
    if (state->ring == 0) {
        set_timer(run, task, ENDS, state->latency_ps);
        return;
    }
    run->outcome->times[task].end_ps = run->now_ps;
    if (--run->states[state->ring].ring_left == 0) {
        end_ring(run, state->ring);
    }
}

static void start_flow(struct run *run, uint32_t index, double bytes)
{
    const struct vb_task *task = &run->program->tasks[index];
    struct state *state = &run->states[index];
    struct vb_footprint footprint;
    vb_find_footprint(&run->map, index, &footprint);
    state->latency_ps = footprint.latency_ps;
    state->flow_bytes = bytes;
    state->is_flowing = true;
    vb_sharing_add(&run->sharing,
                   (struct vb_flow){.left_bytes = bytes,
                                    .most_Bps = task->most_Bps != 0 ? task->most_Bps : INSTANT_BPS,
                                    .since_ps = run->now_ps,
                                    .uses = footprint.uses,
                                    .use_count = footprint.count,
                                    .task = index});
}

static void advance(struct run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    struct state *state = &run->states[index];
    if (!state->has_started || state->is_flowing || state->has_left) {
        return;
    }
    /* An empty message still crosses the fabric. */
    const double bytes = (double)vb_max(task->bytes, task->kind == VB_TRANSFER);
    const double head = bytes / state->head_parts;
    const double limit = state->tail_is_open ? bytes : bytes - bytes / state->tail_parts;
    if (!state->head_has_left && state->moved_bytes >= head) {
        state->head_has_left = true;
        set_timer(run, index, HEAD_ARRIVES, state->latency_ps);
    }
    const double goal = state->head_has_left ? limit : fmin(head, limit);
    if (goal > state->moved_bytes) {
        start_flow(run, index, goal - state->moved_bytes);
        state->moved_bytes = goal;
    } else if (state->tail_is_open) {
        on_all_left(run, index);
    }
}

static void start_if_ready(struct run *run, uint32_t task)
{
    const struct state *state = &run->states[task];
    if (state->arrived >= run->program->tasks[task].waits && state->heads_missing == 0) {
        set_timer(run, task, START, run->program->tasks[task].delay_ps);
    }
}

static void tell_followers(struct run *run, uint32_t task, enum event event)
{
    const struct vb_edge_index *followers = &run->program->followers;
    for (uint32_t at = followers->first[task]; at < followers->first[task + 1]; at++) {
        const uint32_t later = followers->edges[at].later;
        const enum vb_edge_kind kind = followers->edges[at].kind;
        struct state *state = &run->states[later];
        if ((kind == VB_AFTER && event == ENDS) ||
            (kind == VB_AFTER_SENT && event == SENDER_KNOWS)) {
            if (++state->arrived == run->program->tasks[later].waits) {
                start_if_ready(run, later);
            }
        } else if (kind == VB_PIPED && event == HEAD_ARRIVES) {
            state->heads_missing--;
            start_if_ready(run, later);
        } else if (kind == VB_PIPED && event == ENDS && --state->tails_missing == 0) {
            set_timer(run, later, TAIL_OPENS, run->program->tasks[later].delay_ps);
        }
    }
}

static void on_end(struct run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    uint64_t *counts = run->outcome->counts;
    run->outcome->times[index].end_ps = run->now_ps;
    run->outcome->unfinished--;
    if (task->kind == VB_TRANSFER) {
        const bool leaves_host = task->node < run->program->cluster->graph->adapter_count;
        counts[VB_SIM_DATA_PACKETS] += vb_transfer_packets(run->program, task);
        counts[VB_SIM_BYTES_SENT] += task->bytes;
        counts[VB_SIM_BYTES_DELIVERED] += task->bytes;
        counts[VB_SIM_ADAPTER_BYTES] += leaves_host ? task->bytes : 0;
        set_timer(run, index, SENDER_KNOWS, run->states[index].latency_ps);
    }
}

static void on_timer(struct run *run, struct vb_timer timer)
{
    struct state *state = &run->states[timer.task];
    if (timer.kind == START) {
        run->outcome->times[timer.task].start_ps = run->now_ps;
        state->has_started = true;
        advance(run, timer.task);
    } else if (timer.kind == TAIL_OPENS) {
        state->tail_is_open = true;
        advance(run, timer.task);
    } else {
        if (timer.kind == ENDS) {
            on_end(run, timer.task);
        }
        tell_followers(run, timer.task, timer.kind);
    }
}

static void on_flow_end(struct run *run, struct vb_flow *flow)
{
    const uint32_t task = flow->task;
    for (uint32_t use = 0; use < flow->use_count; use++) {
        run->map.carried_bytes[flow->uses[use]] += run->states[task].flow_bytes;
    }
    vb_sharing_remove(&run->sharing, flow);
    run->states[task].is_flowing = false;
    advance(run, task);
}

static void on_faults(struct run *run)
{
    vb_faults_advance(&run->map.faults, run->now_ps);
    vb_set_capacities(&run->map, run->sharing.resources);
    for (size_t index = 0; index < run->sharing.flow_count; index++) {
        struct vb_flow *flow = &run->sharing.flows[index];
        struct vb_footprint footprint;
        if (flow->uses != NULL) {
            vb_find_footprint(&run->map, flow->task, &footprint);
            vb_sharing_move(&run->sharing, flow, footprint.uses, footprint.count);
        }
    }
}

static void prepare(struct run *run, uint32_t index)
{
    const struct vb_program *program = run->program;
    struct state *state = &run->states[index];
    state->head_parts = 1;
    state->tail_parts = program->tasks[index].chunks;
    for (uint32_t at = program->inputs.first[index]; at < program->inputs.first[index + 1]; at++) {
        const struct vb_edge *edge = &program->inputs.edges[at];
        state->heads_missing += edge->kind == VB_PIPED;
        state->tail_parts = vb_min(state->tail_parts, program->tasks[edge->earlier].chunks);
    }
    uint64_t parts = UINT64_MAX;
    for (uint32_t at = program->followers.first[index]; at < program->followers.first[index + 1];
         at++) {
        const struct vb_edge *edge = &program->followers.edges[at];
        if (edge->kind == VB_PIPED) {
            parts = vb_min(parts, program->tasks[edge->later].chunks);
            state->head_parts = vb_min(parts, program->tasks[index].chunks);
        }
    }
    state->tails_missing = state->heads_missing;
    state->tail_is_open = state->tails_missing == 0;
    for (uint32_t task = index; run->states[task].ring == 0 && before_in_ring(program, task) != 0;
         task = before_in_ring(program, task)) {
        run->states[task].ring = index;
        state->ring_left++;
    }
    start_if_ready(run, index);
}

/* Gives the next instant at which something happens. */
static uint64_t run_instant(struct run *run)
{
    for (struct vb_flow *flow; (flow = vb_sharing_ended(&run->sharing, run->now_ps)) != NULL;) {
        on_flow_end(run, flow);
    }
    if (vb_faults_due_ps(&run->map.faults) <= run->now_ps) {
        on_faults(run);
    }
    while (vb_timers_due_ps(&run->timers) <= run->now_ps) {
        on_timer(run, vb_timers_take(&run->timers));
    }
    return vb_min(
        vb_min(vb_sharing_settle(&run->sharing, run->now_ps), vb_timers_due_ps(&run->timers)),
        vb_faults_due_ps(&run->map.faults));
}

static void report_progress(const struct run *run)
{
    const struct vb_sim_settings *settings = &run->program->cluster->settings;
    if (settings->on_progress != NULL) {
        const double left = (double)run->outcome->unfinished / (double)run->program->task_count;
        settings->on_progress(settings->user, 1 - left, run->now_ps);
    }
}

void vb_run_flows(const struct vb_program *program, struct vb_outcome *outcome)
{
    struct run run = {.program = program,
                      .outcome = outcome,
                      .states = vb_allocate(program->task_count, sizeof *run.states)};
    vb_resource_map_init(&run.map, program);
    vb_sharing_init(&run.sharing, run.map.dead_end + 1);
    vb_set_capacities(&run.map, run.sharing.resources);
    for (uint32_t task = 0; task < program->task_count; task++) {
        prepare(&run, task);
    }
    outcome->unfinished = program->task_count;
    while (outcome->unfinished != 0 && run.now_ps < VB_PROGRAM_PS_MAX) {
        outcome->end_ps = run.now_ps;
        report_progress(&run);
        run.now_ps = run_instant(&run);
    }
    if (run.now_ps >= VB_PROGRAM_PS_MAX && run.now_ps != VB_NEVER) {
        outcome->end_ps = VB_PROGRAM_PS_MAX;
    }
    for (uint32_t task = 0; run.now_ps == VB_NEVER && task < program->task_count; task++) {
        outcome->failed_task = run.states[task].is_flowing ? task : outcome->failed_task;
    }
    vb_record_links(&run.map, run.sharing.resources, outcome);
    vb_sharing_free(&run.sharing);
    vb_resource_map_free(&run.map);
    free(run.timers.heap);
    free(run.states);
}
