#include "plan/contest.h"

#include "plan/bill.h"
#include "plan/tiers.h"

#include <math.h>

static uint32_t ranks_of(const struct vb_graph *graph, const struct vb_graph_host *host)
{
    if (host->system != VB_NO_SYSTEM) {
        return vb_system_model(host->system)->gpus;
    }
    uint32_t ranks = 0;
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        ranks += !graph->nodes[node].north_south && vb_is_cabled(graph, node);
    }
    return ranks;
}

uint32_t vb_contest_ranks(const struct vb_graph graphs[2])
{
    uint32_t ranks[2] = {0};
    for (size_t side = 0; side < 2; side++) {
        for (uint32_t host = 0; host < graphs[side].host_count; host++) {
            ranks[side] += ranks_of(&graphs[side], &graphs[side].hosts[host]);
        }
    }
    return (uint32_t)vb_min(ranks[0], ranks[1]);
}

static uint32_t nodes_for(const struct vb_graph *graph, uint32_t wanted)
{
    uint32_t nodes = 0;
    for (uint32_t host = 0, ranks = 0; host < graph->host_count && ranks < wanted; host++) {
        ranks += ranks_of(graph, &graph->hosts[host]);
        nodes += ranks_of(graph, &graph->hosts[host]) > 0;
    }
    return nodes;
}

static json_t *rounded(double value)
{
    return vb_json_number(round(value * 1000) / 1000);
}

/* `time_ps` is 0 when it fails. */
static json_t *run(const struct vb_graph *graph, const struct vb_sim_request *request,
                   uint64_t *time_ps)
{
    struct vb_sim_result result;
    struct vb_error error;
    const bool has_run = vb_sim_run(graph, request, &result, &error);
    const struct vb_sim_job_result *job = &result.jobs[0];
    vb_sim_result_free(&result);
    if (!has_run || *result.failure != '\0') {
        return json_pack("{ss}", "failure", has_run ? result.failure : error.message);
    }
    *time_ps = result.time_ps;
    return json_pack("{si so so so}", "ranks", (int)job->ranks, "time_us",
                     rounded((double)result.time_ps / 1e6), "busbw_GBps",
                     job->workload >= VB_ALL_REDUCE ? rounded(job->busbw_GBps) : json_null(),
                     "bottleneck",
                     json_sprintf("%s%s%s", result.bottleneck.kind,
                                  *result.bottleneck.place ? " " : "", result.bottleneck.place));
}

json_t *vb_contest_json(const struct vb_graph graphs[2], struct vb_sim_job job, enum vb_level level)
{
    struct vb_sim_request request = {
        .settings = {.level = level, .seed = 1}, .jobs = {job}, .job_count = 1};
    json_t *results = json_array();
    uint64_t time_ps[2] = {0};
    for (size_t side = 0; side < 2; side++) {
        request.jobs[0].nodes = nodes_for(&graphs[side], vb_contest_ranks(graphs));
        json_array_append_new(results, run(&graphs[side], &request, &time_ps[side]));
    }
    return json_pack("{ss sI so so}", "workload", vb_workload_names[job.workload], "bytes",
                     (json_int_t)job.bytes, "speedup",
                     time_ps[0] == 0 || time_ps[1] == 0
                         ? json_null()
                         : rounded((double)time_ps[0] / (double)time_ps[1]),
                     "results", results);
}
