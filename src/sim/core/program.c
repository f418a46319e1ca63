#include "sim/core/program.h"

#include "sim/core/memory.h"
#include "wire/sizes.h"

#include <math.h>
#include <stdlib.h>

/* A task with three edges, the room that growing arrays leave, and either level's state. */
#define BYTES_PER_TASK 320.0
#define EDGES_PER_TASK 4.0
#define TASKS_MAX 1e9

double vb_program_bytes(double tasks)
{
    return tasks * BYTES_PER_TASK;
}

void vb_program_init(struct vb_program *program, const struct vb_cluster *cluster)
{
    *program = (struct vb_program){.cluster = cluster};
    /* Task 0 stands in for those that no longer fit, so that builders need not check. */
    vb_add_task(program, (struct vb_task){.kind = VB_JOIN});
    for (uint32_t rank = 0; rank < cluster->rank_count; rank++) {
        const struct vb_server nvlink = {vb_rank_gpu(cluster, rank)->nvlink_Bps, rank, true};
        vb_add_server(program, nvlink);
        vb_add_server(program, nvlink);
        vb_add_server(program, (struct vb_server){VB_PS_PER_S, rank, false});
    }
}

void vb_program_free(struct vb_program *program)
{
    free(program->tasks);
    free(program->edges);
    free(program->servers);
    free(program->followers.first);
    free(program->followers.edges);
    free(program->inputs.first);
    free(program->inputs.edges);
}

bool vb_program_expect(struct vb_program *program, double tasks)
{
    const double all =
        fmax((double)program->task_count, (double)program->edge_count / EDGES_PER_TASK) + tasks;
    if (vb_program_bytes(all) > (double)program->cluster->settings.memory_bytes ||
        all > TASKS_MAX) {
        program->wanted_bytes = fmax(program->wanted_bytes, vb_program_bytes(all));
    }
    return program->wanted_bytes == 0;
}

uint32_t vb_add_task(struct vb_program *program, struct vb_task task)
{
    if (program->task_count != 0 && !vb_program_expect(program, 1)) {
        return 0;
    }
    task.job = program->job;
    task.chunks = (uint32_t)vb_max(task.chunks, 1);
    program->tasks =
        vb_enlarge(program->tasks, &program->task_room, program->task_count + 1, sizeof task);
    program->tasks[program->task_count] = task;
    return (uint32_t)program->task_count++;
}

void vb_add_edge(struct vb_program *program, uint32_t earlier, uint32_t later,
                 enum vb_edge_kind kind)
{
    if (earlier == VB_NONE || !vb_program_expect(program, 0)) {
        return;
    }
    if (kind < VB_PIPED && program->tasks[earlier].kind != VB_TRANSFER) {
        kind = VB_AFTER;
    }
    program->edges = vb_enlarge(program->edges, &program->edge_room, program->edge_count + 1,
                                sizeof *program->edges);
    program->edges[program->edge_count++] = (struct vb_edge){earlier, later, kind};
    program->tasks[later].waits += kind < VB_PIPED;
}

uint32_t vb_add_server(struct vb_program *program, struct vb_server server)
{
    program->servers = vb_enlarge(program->servers, &program->server_room,
                                  program->server_count + 1, sizeof server);
    program->servers[program->server_count] = server;
    return (uint32_t)program->server_count++;
}

static struct vb_edge_index index_edges(const struct vb_program *program, bool of_inputs)
{
    const struct vb_edge *const end =
        program->edges != NULL ? program->edges + program->edge_count : NULL;
    uint32_t *first = vb_allocate(program->task_count + 2, sizeof *first);
    for (const struct vb_edge *edge = program->edges; edge < end; edge++) {
        first[2 + (of_inputs ? edge->later : edge->earlier)] +=
            !of_inputs || edge->kind >= VB_PIPED;
    }
    for (size_t task = 2; task < program->task_count + 2; task++) {
        first[task] += first[task - 1];
    }
    struct vb_edge *edges = vb_allocate(first[program->task_count + 1], sizeof *edges);
    for (const struct vb_edge *edge = program->edges; edge < end; edge++) {
        if (!of_inputs || edge->kind >= VB_PIPED) {
            edges[first[1 + (of_inputs ? edge->later : edge->earlier)]++] = *edge;
        }
    }
    return (struct vb_edge_index){first, edges};
}

uint32_t vb_chunks_fed(const struct vb_program *program, uint32_t task, const uint32_t *done,
                       uint32_t known)
{
    const uint64_t all = program->tasks[task].chunks;
    uint64_t fed = all;
    for (uint32_t at = program->inputs.first[task];
         fed > known && at < program->inputs.first[task + 1]; at++) {
        const struct vb_edge *edge = &program->inputs.edges[at];
        fed = vb_min(fed, done[edge->earlier] * all / program->tasks[edge->earlier].chunks +
                              (edge->kind == VB_RINGED));
    }
    return (uint32_t)fed;
}

uint64_t vb_transfer_packets(const struct vb_program *program, const struct vb_task *task)
{
    const uint64_t messages = (uint64_t)task->chunks * vb_messages_per_chunk(task);
    const uint64_t longer = task->bytes % messages;
    const uint32_t bytes = (uint32_t)(task->bytes / messages);
    return longer * vb_packet_count(bytes + 1, program->cluster->mtu) +
           (messages - longer) * vb_packet_count(bytes, program->cluster->mtu);
}

bool vb_transfer_way(const struct vb_program *program, const struct vb_routing *routing,
                     uint32_t task, struct vb_way *way)
{
    const struct vb_path_ends ends = {program->tasks[task].from, program->tasks[task].to,
                                      vb_flow_label(program->cluster, task, false)};
    return vb_find_way(program->cluster, routing, ends, way);
}

/* Each link in use may hold a cableful and a buffer. Paths that spread use at least as many links
 * as these do, but do not fill them. */
static double packets_held(const struct vb_cluster *cluster, const struct vb_way *way,
                           bool *is_used)
{
    double bytes = 0;
    for (const uint32_t *port = way->ports; port < way->ports + way->count; port++) {
        if (!is_used[*port]) {
            is_used[*port] = true;
            bytes += (double)vb_graph_link(cluster->graph, *port).data_bps / 8 *
                         (double)vb_hop_ps(cluster, *port) / VB_PS_PER_S +
                     (double)vb_lane_buffer_bytes(cluster, *port) * cluster->lanes;
        }
    }
    return bytes / cluster->mtu_bytes;
}

static bool survey_transfer(struct vb_program *program, uint32_t index, bool *is_used,
                            struct vb_error *error)
{
    const struct vb_cluster *cluster = program->cluster;
    const struct vb_task *task = &program->tasks[index];
    struct vb_way way;
    if (!vb_transfer_way(program, cluster->routing, index, &way)) {
        const struct vb_port *ports = cluster->graph->ports;
        char from[VB_PORT_NAME_MAX];
        char to[VB_PORT_NAME_MAX];
        return vb_fail_usage(
            error, "the fabric has no route from %s to %s%s",
            vb_graph_port_name(cluster->graph, task->from, from),
            vb_graph_port_name(cluster->graph, task->to, to),
            ports[task->from].subnet != ports[task->to].subnet
                ? "; they are on different subnets, and the simulator crosses no routers"
                : "");
    }
    const struct vb_cc_path path = vb_way_measure(cluster, &way);
    program->longest_rtt_ps = vb_max(program->longest_rtt_ps, path.base_rtt_ps);
    program->fastest_bps = vb_max(program->fastest_bps, path.line_rate_bps);
    program->packet_bound += packets_held(cluster, &way, is_used);
    program->network_bytes += task->bytes;
    return (task->bytes < VB_PROGRAM_BYTES_MAX && program->network_bytes < VB_PROGRAM_BYTES_MAX) ||
           vb_fail_usage(error, "the workload moves more than 1 EiB, which is the limit");
}

bool vb_program_finish(struct vb_program *program, struct vb_error *error)
{
    program->followers = index_edges(program, false);
    program->inputs = index_edges(program, true);
    free(program->edges);
    program->edges = NULL;

    bool *is_used = vb_allocate(program->cluster->graph->port_count, sizeof *is_used);
    bool is_sound = true;
    for (uint32_t task = 0; is_sound && task < program->task_count; task++) {
        is_sound = program->tasks[task].kind != VB_TRANSFER ||
                   survey_transfer(program, task, is_used, error);
    }
    free(is_used);
    program->packet_bound =
        fmin(program->packet_bound, (double)program->network_bytes / program->cluster->mtu_bytes +
                                        (double)program->task_count);
    return is_sound;
}
