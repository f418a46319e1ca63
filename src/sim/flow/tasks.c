/* The flow level: running a program's tasks as flows, from one instant to the next. */
#include "sim/flow/run.h"

#include <stdlib.h>

#define INSTANT_BPS 1e21

static void release_chunks(struct vb_flow_run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    struct vb_flow_task *state = &run->tasks[index];
    if (state->arrived < task->waits) {
        return;
    }
    const uint32_t chunks = state->ring != 0
                                ? task->chunks
                                : vb_chunks_fed(run->program, index, run->done, state->released);
    if (chunks > state->released) {
        state->released = chunks;
        vb_flow_timer(run, index, VB_CHUNKS_READY, task->delay_ps, chunks);
    }
}

static void tell_followers(struct vb_flow_run *run, uint32_t task, enum vb_edge_kind kind)
{
    const struct vb_edge_index *followers = &run->program->followers;
    for (uint32_t at = followers->first[task]; at < followers->first[task + 1]; at++) {
        const struct vb_edge *edge = &followers->edges[at];
        if (vb_min(edge->kind, VB_PIPED) == kind) {
            run->tasks[edge->later].arrived += kind != VB_PIPED;
            release_chunks(run, edge->later);
        }
    }
}

static double flow_bytes(const struct vb_flow_run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    return (double)task->bytes / task->chunks * run->tasks[index].flowing;
}

static void start_flow(struct vb_flow_run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    struct vb_footprint footprint;
    vb_find_footprint(&run->map, index, &footprint);
    run->tasks[index].latency_ps = footprint.latency_ps;
    vb_sharing_add(&run->sharing,
                   (struct vb_flow){.left_bytes = flow_bytes(run, index),
                                    .most_Bps = task->most_Bps != 0 ? task->most_Bps : INSTANT_BPS,
                                    .since_ps = run->now_ps,
                                    .uses = footprint.uses,
                                    .use_count = footprint.count,
                                    .task = index});
}

static void on_sent(struct vb_flow_run *run, uint32_t index)
{
    const uint32_t chunks = run->program->tasks[index].chunks;
    struct vb_flow_task *state = &run->tasks[index];
    state->flowing = 0;
    if (state->sent == chunks) {
        tell_followers(run, index, VB_AFTER_LEFT);
    }
    if (state->ring != 0) {
        vb_ring_on_sent(run, index);
    } else if (state->sent == state->next_report) {
        state->next_report = (uint32_t)vb_min(state->next_report + state->stride, chunks);
        vb_flow_timer(run, index, VB_CHUNKS_ARRIVE, state->latency_ps, state->sent);
    }
}

static void advance(struct vb_flow_run *run, uint32_t index)
{
    const struct vb_task *task = &run->program->tasks[index];
    struct vb_flow_task *state = &run->tasks[index];
    const uint64_t limit =
        vb_max(state->ready, vb_min(state->ready + state->lead, task->chunks - state->tail));
    while (state->flowing == 0 && state->sent < limit) {
        state->flowing = (uint32_t)vb_min(limit, state->next_report) - state->sent;
        state->sent += state->flowing;
        if (task->kind == VB_JOIN) {
            on_sent(run, index);
        } else {
            start_flow(run, index);
        }
    }
}

static void on_end(struct vb_flow_run *run, uint32_t index)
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
        vb_flow_timer(run, index, VB_SENDER_KNOWS, run->tasks[index].latency_ps, 0);
    }
    tell_followers(run, index, VB_AFTER);
}

static void on_timer(struct vb_flow_run *run, struct vb_timer timer)
{
    struct vb_flow_task *state = &run->tasks[timer.task];
    if (timer.kind == VB_SENDER_KNOWS) {
        tell_followers(run, timer.task, VB_AFTER_SENT);
    } else if (timer.kind == VB_CHUNKS_READY) {
        if (state->ready == 0) {
            run->outcome->times[timer.task].start_ps = run->now_ps;
        }
        state->ready = timer.value;
        advance(run, timer.task);
    } else if (timer.value > run->done[timer.task]) {
        run->done[timer.task] = timer.value;
        tell_followers(run, timer.task, VB_PIPED);
        if (timer.value == run->program->tasks[timer.task].chunks) {
            on_end(run, timer.task);
        }
    }
}

static void on_flow_end(struct vb_flow_run *run, struct vb_flow *flow)
{
    const uint32_t task = flow->task;
    for (uint32_t use = 0; use < flow->use_count; use++) {
        run->map.carried_bytes[flow->uses[use]] += flow_bytes(run, task);
    }
    vb_sharing_remove(&run->sharing, flow);
    on_sent(run, task);
    advance(run, task);
}

static void on_faults(struct vb_flow_run *run)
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

/* Gives the next instant at which something happens. */
static uint64_t run_instant(struct vb_flow_run *run)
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

static void report_progress(const struct vb_flow_run *run)
{
    const struct vb_sim_settings *settings = &run->program->cluster->settings;
    if (settings->on_progress != NULL) {
        const double left = (double)run->outcome->unfinished / (double)run->program->task_count;
        settings->on_progress(settings->user, 1 - left, run->now_ps);
    }
}

void vb_run_flows(const struct vb_program *program, struct vb_outcome *outcome)
{
    struct vb_flow_run run = {.program = program,
                              .outcome = outcome,
                              .tasks = vb_allocate(program->task_count, sizeof *run.tasks),
                              .done = vb_allocate(program->task_count, sizeof *run.done)};
    vb_resource_map_init(&run.map, program);
    vb_sharing_init(&run.sharing, run.map.dead_end + 1);
    vb_set_capacities(&run.map, run.sharing.resources);
    vb_choose_strides(&run);
    for (uint32_t task = 0; task < program->task_count; task++) {
        release_chunks(&run, task);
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
        outcome->failed_task = run.tasks[task].flowing != 0 ? task : outcome->failed_task;
    }
    vb_record_links(&run.map, run.sharing.resources, outcome);
    vb_sharing_free(&run.sharing);
    vb_resource_map_free(&run.map);
    free(run.timers.heap);
    free(run.tasks);
    free(run.done);
}
