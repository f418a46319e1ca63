/* Keeping the flow level's cost in bounds. A small program is run chunk by chunk. In a large one, a
 * task reports its progress only every so many chunks, and may run that far ahead of its inputs.
 * Its first and last chunks still wait for theirs, which is what decides a pipeline's time. A
 * ring's steps are added up in one go. */
#include "sim/flow/run.h"

#define REPORTS_BUDGET 100000

/* The most reports for each task that keep all within the budget; a power of two. */
static uint32_t affordable_reports(const struct vb_program *program)
{
    uint32_t most = 1;
    for (; most < VB_CHUNKS_MAX; most *= 2) {
        uint64_t reports = 0;
        for (size_t task = 0; task < program->task_count; task++) {
            reports += vb_min(program->tasks[task].chunks, 2 * most) - 1;
        }
        if (reports > REPORTS_BUDGET || reports == 0) {
            break;
        }
    }
    return most;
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

static void fit_to_neighbours(struct vb_flow_run *run, uint32_t index, uint32_t reports)
{
    const struct vb_program *program = run->program;
    const uint32_t chunks = program->tasks[index].chunks;
    struct vb_flow_task *task = &run->tasks[index];
    task->stride = vb_divide_up(chunks, reports);
    task->next_report = chunks;
    for (uint32_t at = program->inputs.first[index]; at < program->inputs.first[index + 1]; at++) {
        const uint32_t theirs = program->tasks[program->inputs.edges[at].earlier].chunks;
        task->lead =
            vb_max(task->lead, (vb_divide_up(theirs, reports) - UINT64_C(1)) * chunks / theirs);
        task->tail = vb_max(task->tail, vb_divide_up(chunks, theirs));
    }
    for (uint32_t at = program->followers.first[index]; at < program->followers.first[index + 1];
         at++) {
        const struct vb_edge *edge = &program->followers.edges[at];
        if (edge->kind == VB_PIPED || (edge->kind == VB_RINGED && task->stride == 1)) {
            task->next_report =
                vb_min(task->next_report, vb_divide_up(chunks, program->tasks[edge->later].chunks));
        }
    }
}

void vb_choose_strides(struct vb_flow_run *run)
{
    const struct vb_program *program = run->program;
    const uint32_t reports = affordable_reports(program);
    for (uint32_t first = 0; first < program->task_count; first++) {
        fit_to_neighbours(run, first, reports);
        for (uint32_t task = first; run->tasks[first].stride > 1 && run->tasks[task].ring == 0 &&
                                    before_in_ring(program, task) != 0;
             task = before_in_ring(program, task)) {
            run->tasks[task].ring = first;
            run->tasks[first].ring_left++;
        }
    }
}

/* A ring takes as long as its slowest hop needs for all its chunks, or as one chunk needs to be
 * passed on at every step, whichever is longer. */
static uint64_t ring_end_ps(struct vb_flow_run *run, uint32_t first)
{
    uint64_t last_start_ps = 0;
    uint64_t last_end_ps = 0;
    double steps_ps = 0;
    double hops = 0;
    uint32_t index = first;
    do {
        const struct vb_task *task = &run->program->tasks[index];
        const struct vb_task_times *times = &run->outcome->times[index];
        const uint64_t latency_ps = run->tasks[index].latency_ps;
        last_start_ps = vb_max(last_start_ps, times->start_ps - task->delay_ps);
        last_end_ps = vb_max(last_end_ps, times->end_ps + latency_ps);
        steps_ps += (double)(times->end_ps - times->start_ps) +
                    (double)task->chunks * (double)(task->delay_ps + latency_ps);
        hops++;
        index = before_in_ring(run->program, index);
    } while (index != first);
    return vb_max(last_end_ps, last_start_ps + (uint64_t)(steps_ps / hops));
}

void vb_ring_on_sent(struct vb_flow_run *run, uint32_t task)
{
    const uint32_t first = run->tasks[task].ring;
    run->outcome->times[task].end_ps = run->now_ps;
    if (--run->tasks[first].ring_left != 0) {
        return;
    }
    const uint64_t wait_ps = ring_end_ps(run, first) - run->now_ps;
    task = first;
    do {
        vb_flow_timer(run, task, VB_CHUNKS_ARRIVE, wait_ps, run->program->tasks[task].chunks);
        task = before_in_ring(run->program, task);
    } while (task != first);
}
