/* Which part of the cluster was busy for the largest share of a run. */
#include "sim/core/memory.h"
#include "sim/core/outcome.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Below this share, time went on waiting more than on any part. */
#define LEAST_BUSY 0.5
/* The first of several that are nearly as busy is named, so that rounding does not choose. */
#define MARGIN 1.001
/* A kernel that nearly keeps up with the hardware is not what to change. */
#define KERNEL_MARGIN 1.15

struct search {
    const struct vb_cluster *cluster;
    double seconds;
    struct vb_bottleneck busiest;
};

/* True when the caller is to name the place. */
static bool consider(struct search *search, const char *kind, double busy_s)
{
    const bool replaces_hardware =
        strcmp(kind, "compute") == 0 && strcmp(search->busiest.kind, "compute") != 0;
    if (busy_s / search->seconds <=
        search->busiest.busy * (replaces_hardware ? KERNEL_MARGIN : MARGIN)) {
        return false;
    }
    search->busiest.kind = kind;
    search->busiest.busy = busy_s / search->seconds;
    return true;
}

static void consider_links(struct search *search, const struct vb_outcome *outcome)
{
    const struct vb_cluster *cluster = search->cluster;
    for (uint32_t port = 0; port < cluster->graph->port_count; port++) {
        if (outcome->ports[port].wire_bytes == 0 || cluster->graph->ports[port].peer == VB_NONE) {
            continue;
        }
        const uint64_t bps = outcome->link_bps[port] != 0
                                 ? outcome->link_bps[port]
                                 : vb_graph_link(cluster->graph, port).data_bps;
        const double stretch =
            vb_payload_Bps(cluster, bps) / vb_credit_limit_Bps(cluster, port, bps) / cluster->lanes;
        if (consider(search, stretch > 1 ? "buffer" : "link",
                     8 * (double)outcome->ports[port].wire_bytes / (double)bps *
                         fmax(stretch, 1))) {
            vb_graph_port_name(cluster->graph, port, search->busiest.place);
        }
    }
}

static void consider_buses(struct search *search, const struct vb_program *program,
                           const struct vb_outcome *outcome)
{
    const struct vb_cluster *cluster = search->cluster;
    double *busy_s = vb_allocate(2 * (size_t)cluster->graph->adapter_count, sizeof *busy_s);
    for (size_t index = 0; index < program->task_count; index++) {
        const struct vb_task *task = &program->tasks[index];
        for (unsigned end = 0; task->kind == VB_TRANSFER && end < 2; end++) {
            const struct vb_bus *bus = vb_port_bus(cluster, end == 0 ? task->from : task->to);
            if (bus != NULL && outcome->times[index].end_ps != 0) {
                busy_s[2 * bus->card + end] += (double)task->bytes / bus->Bps;
            }
        }
    }
    for (uint32_t index = 0; index < 2 * cluster->graph->adapter_count; index++) {
        if (consider(search, "pcie", busy_s[index])) {
            vb_graph_node_name(cluster->graph, index / 2, search->busiest.place);
        }
    }
    free(busy_s);
}

static void name_host(struct search *search, uint32_t host)
{
    snprintf(search->busiest.place, sizeof search->busiest.place, "%s",
             search->cluster->graph->hosts[host].name);
}

static void consider_servers(struct search *search, const struct vb_program *program,
                             const struct vb_outcome *outcome)
{
    const struct vb_cluster *cluster = search->cluster;
    double *busy_s = vb_allocate(program->server_count, sizeof *busy_s);
    for (size_t index = 0; index < program->task_count; index++) {
        const struct vb_task *task = &program->tasks[index];
        if (task->kind != VB_LOCAL || outcome->times[index].end_ps == 0) {
            continue;
        }
        for (unsigned end = 0; end < 2; end++) {
            const uint32_t server = end == 0 ? task->from : task->to;
            if (server != VB_NONE) {
                busy_s[server] += (double)task->bytes / program->servers[server].Bps;
            }
        }
    }
    for (size_t index = 0; index < program->server_count; index++) {
        const struct vb_server *server = &program->servers[index];
        if (consider(search, server->is_nvlink ? "nvlink" : "compute", busy_s[index])) {
            name_host(search, cluster->ranks[server->rank].host);
        }
    }
    free(busy_s);
}

/* The tasks of one host may run side by side, so only the longest counts. */
static void consider_kernels(struct search *search, const struct vb_program *program,
                             const struct vb_outcome *outcome)
{
    for (size_t index = 0; index < program->task_count; index++) {
        const struct vb_task *task = &program->tasks[index];
        if (task->most_Bps != 0 && outcome->times[index].end_ps != 0 &&
            consider(search, "compute", (double)task->bytes / task->most_Bps)) {
            name_host(search, search->cluster->graph->nodes[task->node].host);
        }
    }
}

struct vb_bottleneck vb_find_bottleneck(const struct vb_program *program,
                                        const struct vb_outcome *outcome, uint64_t time_ps)
{
    struct search search = {.cluster = program->cluster,
                            .busiest.kind = "latency",
                            .seconds = (double)vb_max(time_ps, 1) / VB_PS_PER_S};
    consider_links(&search, outcome);
    consider_buses(&search, program, outcome);
    consider_servers(&search, program, outcome);
    consider_kernels(&search, program, outcome);
    search.busiest.busy = fmin(search.busiest.busy, 1);
    if (search.busiest.busy < LEAST_BUSY) {
        search.busiest.kind = "latency";
    }
    return search.busiest;
}
