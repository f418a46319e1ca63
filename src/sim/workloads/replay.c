/* A recorded program. Each thread becomes a chain: it computes, posts without waiting, and waits
 * for each completion that it polled. A queue pair's requests leave in order. */
#include "model/files/trace_file.h"
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <stdio.h>
#include <stdlib.h>

#define QP_NUMBERS (1 << 24)

/* Lists are of events, by their index plus one. */
struct list {
    uint32_t first;
    uint32_t last;
};

struct queue_pair {
    struct list requests; /* Its own that have yet to complete. */
    struct list arrivals; /* Others' that have yet to be received. */
    struct vb_tasks last_out;
    struct vb_tasks last_read;
};

enum link {
    NEXT_REQUEST,
    NEXT_ARRIVAL,
};

struct step {
    struct vb_tasks tasks; /* What moves a request's data, or the join that awaits a completion. */
    uint32_t next[2];
};

struct thread {
    struct vb_tasks last;
    uint64_t work_ps;
};

struct replay {
    struct vb_job *job;
    struct vb_trace trace;
    uint32_t *host_starts; /* In the job's ranks, for each of its hosts and one more. */
    struct thread *threads;
    struct step *steps;
    uint32_t *qp_places; /* By number: one above its index in `qps`. */
    struct queue_pair *qps;
    size_t qp_count, qp_room;
};

static uint32_t rank_of(const struct replay *replay, uint32_t host, uint8_t device)
{
    const uint32_t *start = &replay->host_starts[host];
    return replay->job->ranks[start[0] + device % (start[1] - start[0])];
}

/* Good until the next call. */
static struct queue_pair *qp_numbered(struct replay *replay, uint32_t number)
{
    if (replay->qp_places[number] == 0) {
        replay->qps =
            vb_enlarge(replay->qps, &replay->qp_room, replay->qp_count + 1, sizeof *replay->qps);
        replay->qps[replay->qp_count++] = (struct queue_pair){0};
        replay->qp_places[number] = (uint32_t)replay->qp_count;
    }
    return &replay->qps[replay->qp_places[number] - 1];
}

static void append(struct replay *replay, struct list *list, enum link link, uint32_t index)
{
    *(list->last == 0 ? &list->first : &replay->steps[list->last - 1].next[link]) = index + 1;
    list->last = index + 1;
}

/* A transfer that follows `after`, and leaves behind the one before it in its queue. */
static struct vb_tasks add_in_order(struct vb_program *program, struct vb_send send,
                                    struct vb_tasks after, struct vb_tasks *queue)
{
    const struct vb_tasks tasks = send.from == send.to ? vb_one(vb_add_join(program, send.from, 1))
                                                       : vb_add_network_send(program, send);
    for (uint32_t i = 0; i < tasks.count; i++) {
        program->tasks[tasks.first + i].delay_ps = 0;
    }
    vb_add_edges(program, after, tasks, VB_AFTER);
    vb_add_edges(program, *queue, tasks, VB_AFTER_LEFT);
    *queue = tasks;
    return tasks;
}

static void add_request(struct replay *replay, uint32_t index, struct vb_tasks posted)
{
    struct vb_program *program = replay->job->program;
    const struct vb_traced *traced = &replay->trace.events[index];
    const struct vb_trace_event *event = &traced->event;
    const uint32_t own = rank_of(replay, traced->host, event->device);
    const uint32_t peer = rank_of(replay, event->peer_host, event->peer_device);
    const bool reads = event->kind == VB_TRACE_READ;

    /* The hosts' delay comes before the queue, so that those of a burst overlap. */
    const uint32_t fetched = vb_add_join(program, own, 1);
    program->tasks[fetched].delay_ps = program->cluster->host_ps;
    vb_add_edges(program, posted, vb_one(fetched), VB_AFTER);

    struct queue_pair *qp = qp_numbered(replay, event->qp);
    const struct vb_send out = {own, peer, .bytes = reads ? 0 : event->bytes, .chunks = 1};
    const struct vb_send back = {peer, own, .bytes = event->bytes, .chunks = 1};
    const struct vb_tasks sent = add_in_order(program, out, vb_one(fetched), &qp->last_out);
    replay->steps[index].tasks = reads ? add_in_order(program, back, sent, &qp->last_read) : sent;
    append(replay, &qp->requests, NEXT_REQUEST, index);
    if (event->kind == VB_TRACE_SEND) {
        append(replay, &qp_numbered(replay, event->peer_qp)->arrivals, NEXT_ARRIVAL, index);
    }
}

static void add_step(struct replay *replay, uint32_t index)
{
    struct vb_program *program = replay->job->program;
    const struct vb_traced *traced = &replay->trace.events[index];
    struct thread *thread = &replay->threads[traced->thread];
    const uint32_t rank = rank_of(replay, traced->host, 0);
    const uint64_t work_ps = traced->event.work_ns * VB_PS_PER_NS;
    if (work_ps != 0) {
        const struct vb_tasks work = vb_one(vb_add_compute(program, rank, work_ps, 1));
        vb_add_edges(program, thread->last, work, VB_AFTER);
        thread->last = work;
        thread->work_ps = vb_min(thread->work_ps + work_ps, VB_PROGRAM_PS_MAX);
        replay->job->result->compute_ps = vb_max(replay->job->result->compute_ps, thread->work_ps);
    }
    if (traced->event.kind < VB_TRACE_COMPLETED) {
        add_request(replay, index, thread->last);
        return;
    }
    replay->steps[index].tasks = vb_one(vb_add_join(program, rank, 1));
    vb_add_edges(program, thread->last, replay->steps[index].tasks, VB_AFTER);
    thread->last = replay->steps[index].tasks;
}

/* A completion also ends the unsignalled requests before it. A request that was not recorded, such
 * as a multicast, leaves a gap in the positions. */
static void await_request(struct replay *replay, uint32_t index)
{
    const struct vb_trace_event *event = &replay->trace.events[index].event;
    for (uint32_t *first = &qp_numbered(replay, event->qp)->requests.first; *first != 0;) {
        const struct vb_trace_event *request = &replay->trace.events[*first - 1].event;
        const struct step *step = &replay->steps[*first - 1];
        if ((int32_t)(request->position - event->position) > 0) {
            return;
        }
        *first = step->next[NEXT_REQUEST];
        if (request->position == event->position) {
            const enum vb_edge_kind kind = request->kind == VB_TRACE_READ  ? VB_AFTER
                                           : request->is_acknowledged != 0 ? VB_AFTER_SENT
                                                                           : VB_AFTER_LEFT;
            vb_add_edges(replay->job->program, step->tasks, replay->steps[index].tasks, kind);
            return;
        }
    }
}

static void await_arrival(struct replay *replay, uint32_t index)
{
    const struct vb_trace_event *event = &replay->trace.events[index].event;
    uint32_t *link = &qp_numbered(replay, event->qp)->arrivals.first;
    while (*link != 0 && event->peer_qp != 0 &&
           replay->trace.events[*link - 1].event.qp != event->peer_qp) {
        link = &replay->steps[*link - 1].next[NEXT_ARRIVAL];
    }
    if (*link != 0) {
        const struct step *step = &replay->steps[*link - 1];
        *link = step->next[NEXT_ARRIVAL];
        vb_add_edges(replay->job->program, step->tasks, replay->steps[index].tasks, VB_AFTER);
    }
}

/* A poll that began before a send may have found it, so waits are joined up afterwards. */
static void build(struct replay *replay)
{
    const struct vb_trace *trace = &replay->trace;
    replay->threads = vb_allocate(trace->thread_limit, sizeof *replay->threads);
    replay->steps = vb_allocate(trace->count, sizeof *replay->steps);
    replay->qp_places = vb_allocate(QP_NUMBERS, sizeof *replay->qp_places);
    for (uint32_t index = 0; index < trace->count; index++) {
        add_step(replay, index);
    }
    for (uint32_t index = 0; index < trace->count; index++) {
        if (trace->events[index].event.kind == VB_TRACE_COMPLETED) {
            await_request(replay, index);
        } else if (trace->events[index].event.kind == VB_TRACE_RECEIVED) {
            await_arrival(replay, index);
        }
    }
    free(replay->threads);
    free(replay->steps);
    free(replay->qp_places);
    free(replay->qps);
}

static uint32_t *find_host_starts(const struct vb_job *job)
{
    const struct vb_rank *ranks = job->program->cluster->ranks;
    uint32_t *starts = vb_allocate(job->result->nodes + 1, sizeof *starts);
    for (uint32_t index = 1, host = 1; index <= job->rank_count; index++) {
        if (index == job->rank_count ||
            ranks[job->ranks[index]].host != ranks[job->ranks[index - 1]].host) {
            starts[host++] = index;
        }
    }
    return starts;
}

static bool check_trace(const struct vb_job *job, const struct vb_trace *trace)
{
    if (trace->count == 0) {
        return vb_fail_usage(job->error, "%s: the trace has no events", job->asked->file);
    }
    if (trace->is_cut_short) {
        snprintf(job->note, VB_SIM_NOTE_MAX, "the trace is cut short; its %u events are replayed",
                 trace->count);
    }
    return trace->host_limit <= job->result->nodes ||
           vb_fail_usage(job->error, "%s: the trace needs %u hosts, and the job has %u",
                         job->asked->file, trace->host_limit, job->result->nodes);
}

bool vb_build_replay(struct vb_job *job)
{
    const double tasks_per_event = 3;
    struct replay replay = {.job = job, .host_starts = find_host_starts(job)};
    const bool is_read = vb_trace_load(&replay.trace, job->asked->file, job->error) &&
                         check_trace(job, &replay.trace);
    if (is_read && vb_program_expect(job->program, tasks_per_event * replay.trace.count)) {
        build(&replay);
    }
    free(replay.host_starts);
    free(replay.trace.events);
    return is_read;
}
