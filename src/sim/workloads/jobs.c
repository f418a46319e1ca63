/* Giving jobs their hosts, and building each. */
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The hosts that have ranks, in the order in which jobs take them. */
struct pool {
    uint32_t *hosts;
    uint32_t count;
    uint32_t taken;
    uint32_t share; /* For a job that names no number. */
};

static bool build_collective(struct vb_job *job)
{
    struct vb_collective collective = {.kind = job->asked->workload,
                                       .bytes = job->asked->bytes,
                                       .algorithm = job->asked->algorithm,
                                       .protocol = job->asked->protocol};
    struct vb_group group;
    uint32_t *gates = vb_allocate(job->rank_count, sizeof *gates);
    memset(gates, 0xff, job->rank_count * sizeof *gates);
    vb_group_init(&group, job->collectives, job->ranks, job->rank_count);
    const bool is_built =
        vb_add_collective(job->collectives, &group, &collective, gates, job->error);
    job->result->algorithm = collective.algorithm;
    job->result->protocol = collective.protocol;
    vb_group_free(&group);
    free(gates);
    return is_built;
}

static bool build_workload(struct vb_job *job)
{
    static bool (*const builders[VB_ALL_REDUCE])(struct vb_job *) = {
        [VB_PERMUTATION] = vb_build_permutation, [VB_INCAST] = vb_build_incast,
        [VB_STREAM] = vb_build_stream,           [VB_RANDOM_FLOWS] = vb_build_random_flows,
        [VB_FLOWS_FILE] = vb_build_flows_file,   [VB_GOAL_FILE] = vb_build_goal_file,
        [VB_STORAGE] = vb_build_storage,         [VB_KV_CACHE] = vb_build_kv_cache,
        [VB_REPLAY] = vb_build_replay,           [VB_TRAINING] = vb_build_training};
    const enum vb_workload workload = job->asked->workload;
    return workload >= VB_ALL_REDUCE ? build_collective(job) : builders[workload](job);
}

static bool check_job(const struct vb_job *job)
{
    const struct vb_cluster *cluster = job->program->cluster;
    const struct vb_sim_job *asked = job->asked;
    const char *name = vb_workload_names[asked->workload];
    const bool reads_file = asked->workload == VB_FLOWS_FILE || asked->workload == VB_GOAL_FILE ||
                            asked->workload == VB_REPLAY;
    if (reads_file && asked->file == NULL) {
        return vb_fail_usage(job->error, "the workload %s needs --file", name);
    }
    if (asked->bytes == 0 && asked->file == NULL && asked->workload != VB_TRAINING) {
        return vb_fail_usage(job->error, "the workload %s needs --size, such as 1MiB", name);
    }
    if (job->rank_count < 2 && asked->workload != VB_STORAGE && asked->workload != VB_TRAINING) {
        return vb_fail_usage(job->error, "%s needs two GPUs or cabled adapters, and has %u", name,
                             job->rank_count);
    }
    bool spans = false;
    uint32_t uncabled = VB_NONE;
    for (uint32_t index = 0; index < job->rank_count; index++) {
        const struct vb_rank *rank = &cluster->ranks[job->ranks[index]];
        spans |= rank->domain != cluster->ranks[job->ranks[0]].domain;
        uncabled = rank->planes == 0 ? rank->host : uncabled;
    }
    return !spans || uncabled == VB_NONE ||
           vb_fail_usage(job->error, "%s has no cabled adapter",
                         cluster->graph->hosts[uncabled].name);
}

/* Delays the tasks, from `first` on, that wait for nothing. */
static void start_later(struct vb_program *program, size_t first, size_t first_edge,
                        uint64_t start_ps)
{
    bool *follows = vb_allocate(program->task_count - first, sizeof *follows);
    for (size_t edge = first_edge; edge < program->edge_count; edge++) {
        follows[program->edges[edge].later - first] = true;
    }
    for (size_t task = first; task < program->task_count; task++) {
        program->tasks[task].delay_ps += follows[task - first] ? 0 : start_ps;
    }
    free(follows);
}

/* Storage traffic comes from the hosts that the other jobs run on. */
static bool has_own_hosts(const struct vb_sim_job *job)
{
    return job->workload != VB_STORAGE;
}

static bool place(struct vb_job *job, struct pool *pool, uint32_t *ranks)
{
    const struct vb_cluster *cluster = job->program->cluster;
    const struct vb_sim_job *asked = job->asked;
    const uint32_t first = has_own_hosts(asked) ? pool->taken : 0;
    const uint64_t nodes =
        vb_or_default(asked->nodes, has_own_hosts(asked) ? pool->share : pool->count);
    if (nodes > pool->count - first || nodes == 0) {
        return vb_fail_usage(job->error,
                             "a job needs %" PRIu64 " nodes, and the fabric has %u left",
                             vb_max(nodes, 1), pool->count - first);
    }
    for (const uint32_t *host = pool->hosts + first; host < pool->hosts + first + nodes; host++) {
        const uint32_t there = cluster->first_ranks[*host + 1] - cluster->first_ranks[*host];
        if (asked->gpus_per_node > there) {
            return vb_fail_usage(job->error, "--gpus-per-node is %" PRIu64 ", and %s has %u",
                                 asked->gpus_per_node, cluster->graph->hosts[*host].name, there);
        }
        for (uint32_t rank = 0; rank < vb_or_default(asked->gpus_per_node, there); rank++) {
            ranks[job->rank_count++] = cluster->first_ranks[*host] + rank;
        }
    }
    pool->taken += has_own_hosts(asked) ? (uint32_t)nodes : 0;
    *job->result = (struct vb_sim_job_result){.workload = asked->workload,
                                              .nodes = (uint32_t)nodes,
                                              .ranks = job->rank_count,
                                              .bytes = asked->bytes};
    return true;
}

static struct pool fill_pool(const struct vb_cluster *cluster, const struct vb_sim_request *request)
{
    struct pool pool = {.hosts = vb_allocate(cluster->graph->host_count, sizeof *pool.hosts)};
    struct vb_random random = {~cluster->settings.seed};
    for (uint32_t host = 0; host < cluster->graph->host_count; host++) {
        if (cluster->first_ranks[host] != cluster->first_ranks[host + 1]) {
            const uint32_t at = cluster->settings.placement == VB_SCATTERED
                                    ? (uint32_t)vb_random_below(&random, pool.count + 1)
                                    : pool.count;
            pool.hosts[pool.count++] = pool.hosts[at];
            pool.hosts[at] = host;
        }
    }
    uint64_t left = pool.count;
    uint32_t sharers = 0;
    for (const struct vb_sim_job *job = request->jobs; job < request->jobs + request->job_count;
         job++) {
        left -= has_own_hosts(job) ? vb_min(job->nodes, left) : 0;
        sharers += has_own_hosts(job) && job->nodes == 0;
    }
    pool.share = (uint32_t)(left / vb_max(sharers, 1));
    return pool;
}

static bool check_sharp(const struct vb_cluster *cluster, const struct vb_sim_request *request,
                        struct vb_error *error)
{
    bool is_used = false;
    for (const struct vb_sim_job *job = request->jobs; job < request->jobs + request->job_count;
         job++) {
        is_used |= job->workload == VB_TRAINING ||
                   (job->workload == VB_ALL_REDUCE && job->algorithm == VB_ALGORITHM_AUTO);
        if (job->algorithm == VB_SHARP) {
            return vb_fail_usage(error, "SHARP is chosen with --sharp, and not with --algorithm");
        }
    }
    return !cluster->settings.sharp ||
           ((is_used ||
             vb_fail_usage(error, "--sharp is for training, or all-reduce without --algorithm")) &&
            vb_sharp_check(cluster->graph, error));
}

bool vb_build_jobs(struct vb_program *program, const struct vb_sim_request *request,
                   struct vb_sim_result *result, struct vb_error *error)
{
    const struct vb_cluster *cluster = program->cluster;
    struct vb_collectives collectives;
    struct pool pool = fill_pool(cluster, request);
    uint32_t *ranks = vb_allocate(cluster->rank_count, sizeof *ranks);
    bool is_built = check_sharp(cluster, request, error);
    vb_collectives_init(&collectives, program, result->note);
    for (program->job = 0; is_built && program->job < request->job_count; program->job++) {
        const size_t first = program->task_count;
        const size_t first_edge = program->edge_count;
        struct vb_job job = {.program = program,
                             .asked = &request->jobs[program->job],
                             .result = &result->jobs[program->job],
                             .collectives = &collectives,
                             .random = {cluster->settings.seed + ((uint64_t)program->job << 32)},
                             .ranks = ranks,
                             .note = result->note,
                             .error = error};
        is_built = job.asked->workload != VB_WORKLOAD_NONE
                       ? place(&job, &pool, ranks) && check_job(&job) && build_workload(&job)
                       : vb_fail_usage(error, "each job needs --workload, such as all-reduce");
        if (is_built && job.asked->start_ps != 0) {
            start_later(program, first, first_edge, job.asked->start_ps);
        }
    }
    vb_collectives_free(&collectives);
    free(ranks);
    free(pool.hosts);
    return is_built;
}
