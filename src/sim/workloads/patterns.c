/* Workloads of plain transfers. */
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <inttypes.h>
#include <stdlib.h>

#define USUAL_MESSAGES 1000
#define USUAL_LAYERS 80
#define USUAL_REQUESTS 4

/* One cycle through all ranks: Sattolo's shuffle, on Knuth's linear congruential generator. The
 * pairs are thus easy to give to another simulator. */
bool vb_build_permutation(struct vb_job *job)
{
    uint32_t *targets = vb_allocate(job->rank_count, sizeof *targets);
    uint64_t state = job->random.state;
    for (uint32_t index = 0; index < job->rank_count; index++) {
        targets[index] = job->ranks[index];
    }
    for (uint32_t index = job->rank_count - 1; index > 0; index--) {
        state = state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        const uint32_t other = (uint32_t)((state >> 33) % index);
        const uint32_t target = targets[other];
        targets[other] = targets[index];
        targets[index] = target;
    }
    for (uint32_t index = 0; index < job->rank_count; index++) {
        vb_add_send(job->program, (struct vb_send){job->ranks[index], targets[index],
                                                   .bytes = job->asked->bytes});
    }
    free(targets);
    return true;
}

static bool is_remote(const struct vb_job *job, uint32_t index)
{
    const struct vb_rank *ranks = job->program->cluster->ranks;
    return ranks[job->ranks[index]].domain != ranks[job->ranks[0]].domain;
}

/* The last ranks send to the first. */
bool vb_build_incast(struct vb_job *job)
{
    const uint64_t wanted = vb_or_default(job->asked->count, UINT64_MAX);
    uint64_t senders = 0;
    for (uint32_t index = job->rank_count - 1; index > 0 && senders < wanted; index--) {
        if (is_remote(job, index)) {
            vb_add_send(job->program, (struct vb_send){job->ranks[index], job->ranks[0],
                                                       .bytes = job->asked->bytes});
            senders++;
        }
    }
    return senders >= vb_max(job->asked->count, 1) ||
           vb_fail_usage(job->error,
                         "incast needs %" PRIu64 " senders outside its target's NVLink domain, and "
                         "has %" PRIu64,
                         vb_max(job->asked->count, 1), senders);
}

/* As ib_write_bw: one thread posts messages from the first rank to the last. */
bool vb_build_stream(struct vb_job *job)
{
    struct vb_program *program = job->program;
    const uint64_t count = vb_or_default(job->asked->count, USUAL_MESSAGES);
    if (count > VB_CHUNKS_MAX || job->asked->bytes > VB_MAX_MESSAGE) {
        return vb_fail_usage(job->error, "a stream has up to %d messages, of up to 1GiB",
                             VB_CHUNKS_MAX);
    }
    const struct vb_tasks sends = vb_add_send(
        program, (struct vb_send){job->ranks[0], job->ranks[job->rank_count - 1],
                                  .bytes = job->asked->bytes * count, .chunks = (uint32_t)count});
    if (count > 1 && program->cluster->settings.hosts != VB_IDEAL_HOSTS) {
        const uint32_t posts =
            vb_add_compute(program, job->ranks[0], count * vb_post_ps, (uint32_t)count);
        vb_add_edges(program, vb_one(posts), sends, VB_PIPED);
    }
    return true;
}

/* Gives how many cabled north-south ports the host has, and adds them to `ports`. */
static uint32_t storage_ports(const struct vb_graph *graph, uint32_t index, uint32_t *ports)
{
    const struct vb_graph_host *host = &graph->hosts[index];
    uint32_t count = 0;
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        const uint32_t port = graph->nodes[node].first_port + 1;
        if (graph->nodes[node].north_south && graph->ports[port].peer != VB_NONE) {
            ports[count++] = port;
        }
    }
    return count;
}

/* A checkpoint: each host writes to the hosts that have only north-south adapters. */
bool vb_build_storage(struct vb_job *job)
{
    const struct vb_cluster *cluster = job->program->cluster;
    const struct vb_graph *graph = cluster->graph;
    uint32_t *ports = vb_allocate(graph->adapter_count, sizeof *ports);
    uint32_t servers = 0;
    uint32_t writers = 0;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        if (cluster->first_ranks[host] == cluster->first_ranks[host + 1]) {
            servers += storage_ports(graph, host, ports + servers);
        }
    }
    for (uint32_t index = 0; servers != 0 && index < job->rank_count; index++) {
        const uint32_t host = cluster->ranks[job->ranks[index]].host;
        const bool is_first = job->ranks[index] == cluster->first_ranks[host];
        const uint32_t own = is_first ? storage_ports(graph, host, ports + servers) : 0;
        for (uint32_t port = 0; port < own; port++) {
            vb_add_transfer(job->program,
                            (struct vb_send){ports[servers + port], ports[writers++ % servers],
                                             .bytes = vb_part_bytes(job->asked->bytes, own, port)});
        }
    }
    free(ports);
    return writers != 0 ||
           vb_fail_usage(job->error,
                         "storage needs a fabric file whose systems have 'storage: true', "
                         "and servers whose only adapters do");
}

/* Where the nth host's ranks start, or the end of the last. */
static uint32_t host_start(const struct vb_job *job, uint64_t host)
{
    return (uint32_t)host * (job->rank_count / job->result->nodes);
}

/* Each GPU sends its part of a request's cache layer by layer, as it computes it. */
static void add_prefill_host(struct vb_job *job, uint64_t host, uint64_t prefill_hosts,
                             uint64_t requests)
{
    const struct vb_sim_model *model = &job->asked->model;
    const uint32_t gpus = host_start(job, 1);
    const uint32_t layers = (uint32_t)vb_or_default(model->layers, USUAL_LAYERS);
    for (uint32_t gpu = 0; gpu < gpus; gpu++) {
        const uint32_t rank = job->ranks[host_start(job, host) + gpu];
        struct vb_random same_for_host = {job->random.state + (host << 40)};
        uint32_t before = VB_NONE;
        for (uint64_t request = 0; request < requests; request++) {
            const uint64_t target =
                prefill_hosts + vb_random_below(&same_for_host, job->result->nodes - prefill_hosts);
            const uint32_t prefill = vb_add_compute(job->program, rank, model->prefill_ps, layers);
            const struct vb_send send = {rank, job->ranks[host_start(job, target) + gpu],
                                         .bytes = vb_part_bytes(job->asked->bytes, gpus, gpu),
                                         .chunks = layers};
            vb_add_edge(job->program, before, prefill, VB_AFTER);
            vb_add_edges(job->program, vb_one(prefill), vb_add_send(job->program, send), VB_PIPED);
            before = prefill;
        }
    }
}

bool vb_build_kv_cache(struct vb_job *job)
{
    const struct vb_sim_model *model = &job->asked->model;
    const uint64_t hosts = job->result->nodes;
    const uint64_t prefill_hosts = vb_or_default(model->prefill_nodes, vb_max(hosts / 2, 1));
    const uint64_t requests = vb_or_default(job->asked->count, USUAL_REQUESTS);
    if (prefill_hosts >= hosts || job->rank_count % hosts != 0) {
        return vb_fail_usage(job->error,
                             "kv-cache needs nodes that are alike, and at least one for "
                             "decoding beyond those of --prefill-nodes");
    }
    vb_program_expect(job->program, 2.0 * host_start(job, prefill_hosts) * (double)requests);
    for (uint64_t host = 0; job->program->wanted_bytes == 0 && host < prefill_hosts; host++) {
        add_prefill_host(job, host, prefill_hosts, requests);
    }
    job->result->compute_ps = requests * model->prefill_ps;
    return true;
}
