/* From an outcome to a result: times, percentiles, totals, and why a run did not finish. */
#include "sim/core/memory.h"
#include "sim/core/outcome.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int compare_times(const void *one, const void *other)
{
    const uint64_t a = *(const uint64_t *)one;
    const uint64_t b = *(const uint64_t *)other;
    return (a > b) - (a < b);
}

/* By nearest rank. */
static struct vb_completions percentiles(uint64_t *times, uint64_t count)
{
    if (count == 0) {
        return (struct vb_completions){0};
    }
    qsort(times, count, sizeof *times, compare_times);
    return (struct vb_completions){count, times[(50 * count - 1) / 100],
                                   times[(90 * count - 1) / 100], times[(99 * count - 1) / 100],
                                   times[count - 1]};
}

/* nccl-tests' doc/PERFORMANCE.md. */
static double bus_factor(enum vb_workload collective, double ranks)
{
    if (collective == VB_BROADCAST) {
        return 1;
    }
    return (collective == VB_ALL_REDUCE ? 2 : 1) * (ranks - 1) / ranks;
}

static void summarize_job(const struct vb_program *program, const struct vb_outcome *outcome,
                          uint32_t index, uint64_t start_ps, struct vb_sim_job_result *job)
{
    uint64_t *times = vb_allocate(program->task_count, sizeof *times);
    uint64_t count = 0;
    for (size_t task = 0; task < program->task_count; task++) {
        const struct vb_task_times *own = &outcome->times[task];
        if (program->tasks[task].job != index || own->end_ps <= start_ps) {
            continue;
        }
        job->time_ps = vb_max(job->time_ps, own->end_ps - start_ps);
        if (program->tasks[task].kind == VB_TRANSFER) {
            times[count++] = own->end_ps - own->start_ps;
            job->network_bytes += program->tasks[task].bytes;
        }
    }
    job->completions = percentiles(times, count);
    free(times);
    if (job->workload >= VB_ALL_REDUCE && outcome->unfinished == 0) {
        job->algbw_GBps = 1e3 * (double)job->bytes / (double)vb_max(job->time_ps, 1);
        job->busbw_GBps = job->algbw_GBps * bus_factor(job->workload, job->ranks);
    }
}

static void add_up_ports(const struct vb_outcome *outcome, uint32_t port_count, uint64_t *counts)
{
    for (const struct vb_port_use *use = outcome->ports; use < outcome->ports + port_count; use++) {
        counts[VB_SIM_DROPS] += use->drops;
        counts[VB_SIM_TRIMS] += use->trims;
        counts[VB_SIM_NAKS] += use->naks;
        counts[VB_SIM_MARKS] += use->marks;
        counts[VB_SIM_PAUSES] += use->pauses;
        counts[VB_SIM_PAUSED_PORTS] += use->paused_ps != 0;
        counts[VB_SIM_PEAK_QUEUE_BYTES] =
            vb_max(counts[VB_SIM_PEAK_QUEUE_BYTES], use->peak_queue_bytes);
    }
}

/* A port on a cycle of ports that wait for each other, or VB_NONE. */
static uint32_t find_cycle(const uint64_t *held_by, uint32_t port_count)
{
    uint32_t *walks = vb_allocate(port_count, sizeof *walks);
    uint32_t found = VB_NONE;
    for (uint32_t start = 0; found == VB_NONE && start < port_count; start++) {
        uint32_t port = start;
        for (; held_by[port] != 0 && walks[port] == 0; port = (uint32_t)held_by[port] - 1) {
            walks[port] = start + 1;
        }
        found = walks[port] == start + 1 ? port : VB_NONE;
    }
    free(walks);
    return found;
}

static void describe_deadlock(const struct vb_cluster *cluster, const uint64_t *held_by,
                              uint32_t first, struct vb_sim_result *result)
{
    char name[VB_PORT_NAME_MAX];
    char *const text = result->failure;
    snprintf(text, sizeof result->failure, "%s deadlock: each of these ports waits for the next:",
             cluster->settings.flow_control == VB_PFC ? "PFC" : "credit");
    uint32_t port = first;
    do {
        const size_t used = strlen(text);
        snprintf(text + used, sizeof result->failure - used, " %s",
                 vb_graph_port_name(cluster->graph, port, name));
        port = (uint32_t)held_by[port] - 1;
    } while (port != first);
    result->is_deadlocked = true;
}

static void describe_failure(const struct vb_program *program, const struct vb_outcome *outcome,
                             struct vb_sim_result *result)
{
    const struct vb_graph *graph = program->cluster->graph;
    const uint32_t stuck = find_cycle(outcome->held_by, graph->port_count);
    const struct vb_task *failed = &program->tasks[outcome->failed_task];
    char from[VB_PORT_NAME_MAX];
    char to[VB_PORT_NAME_MAX];
    if (outcome->has_too_many_samples) {
        snprintf(result->failure, sizeof result->failure,
                 "the series outgrew memory; use a longer --interval");
    } else if (stuck != VB_NONE) {
        describe_deadlock(program->cluster, outcome->held_by, stuck, result);
    } else if (outcome->failed_task != 0) {
        snprintf(result->failure, sizeof result->failure,
                 "the connection from %s to %s failed: nothing gets through",
                 vb_graph_port_name(graph, failed->from, from),
                 vb_graph_port_name(graph, failed->to, to));
    } else if (outcome->end_ps >= VB_PROGRAM_PS_MAX) {
        snprintf(result->failure, sizeof result->failure,
                 "the clock's limit of 53 days was passed");
    } else {
        snprintf(result->failure, sizeof result->failure,
                 "%" PRIu64 " steps of the workload wait for each other, or for what never comes",
                 outcome->unfinished);
    }
}

void vb_summarize(const struct vb_program *program, const struct vb_outcome *outcome,
                  const struct vb_sim_request *request, struct vb_sim_result *result)
{
    memcpy(result->counts, outcome->counts, sizeof result->counts);
    add_up_ports(outcome, program->cluster->graph->port_count, result->counts);
    for (uint32_t job = 0; job < result->job_count; job++) {
        const uint64_t start_ps = request->jobs[job].start_ps;
        summarize_job(program, outcome, job, start_ps, &result->jobs[job]);
        result->time_ps = vb_max(result->time_ps, start_ps + result->jobs[job].time_ps);
    }
    if (outcome->unfinished != 0) {
        result->time_ps = outcome->end_ps;
        describe_failure(program, outcome, result);
    }
    result->bottleneck = vb_find_bottleneck(program, outcome, result->time_ps);
    result->samples = outcome->samples;
    result->sample_count = outcome->sample_count;
}
