#include "sim/core/steps.h"

uint32_t vb_add_transfer(struct vb_program *program, struct vb_send send)
{
    const struct vb_cluster *cluster = program->cluster;
    const uint32_t node = cluster->graph->ports[send.from].node;
    const uint64_t host_ps = node < cluster->graph->adapter_count ? cluster->host_ps : 0;
    return vb_add_task(program, (struct vb_task){.kind = VB_TRANSFER,
                                                 .bytes = send.bytes,
                                                 .delay_ps = send.delay_ps + host_ps,
                                                 .chunks = send.chunks,
                                                 .from = send.from,
                                                 .to = send.to,
                                                 .node = node});
}

struct vb_tasks vb_add_send(struct vb_program *program, struct vb_send send)
{
    const struct vb_cluster *cluster = program->cluster;
    const struct vb_rank *from = &cluster->ranks[send.from];
    const struct vb_rank *to = &cluster->ranks[send.to];
    if (from->domain == to->domain) {
        const bool moves = from != to;
        const struct vb_task copy = {.kind = VB_LOCAL,
                                     .bytes = send.bytes,
                                     .delay_ps = send.delay_ps + (moves ? vb_nvlink_ps : 0),
                                     .chunks = send.chunks,
                                     .from = moves ? vb_nvlink_out(send.from) : VB_NONE,
                                     .to = moves ? vb_nvlink_in(send.to) : VB_NONE,
                                     .node = from->node};
        return vb_one(vb_add_task(program, copy));
    }
    return vb_add_network_send(program, send);
}

struct vb_tasks vb_add_network_send(struct vb_program *program, struct vb_send send)
{
    const struct vb_cluster *cluster = program->cluster;
    const uint64_t planes =
        vb_min(cluster->ranks[send.from].planes, cluster->ranks[send.to].planes);
    const struct vb_tasks tasks = {(uint32_t)program->task_count, (uint32_t)planes};
    for (uint32_t plane = 0; plane < tasks.count; plane++) {
        struct vb_send part = send;
        part.from = vb_rank_port(cluster, send.from, plane);
        part.to = vb_rank_port(cluster, send.to, plane);
        part.bytes = vb_part_bytes(send.bytes, tasks.count, plane);
        vb_add_transfer(program, part);
    }
    return tasks;
}

uint32_t vb_add_join(struct vb_program *program, uint32_t rank, uint32_t chunks)
{
    return vb_add_task(program, (struct vb_task){.kind = VB_JOIN,
                                                 .chunks = chunks,
                                                 .node = program->cluster->ranks[rank].node});
}

uint32_t vb_add_compute(struct vb_program *program, uint32_t rank, uint64_t time_ps,
                        uint32_t chunks)
{
    return vb_add_task(program, (struct vb_task){.kind = VB_LOCAL,
                                                 .bytes = time_ps,

                                                 .chunks = chunks,
                                                 .from = vb_processor(rank),
                                                 .to = VB_NONE,
                                                 .node = program->cluster->ranks[rank].node});
}

void vb_add_edges(struct vb_program *program, struct vb_tasks earlier, struct vb_tasks later,
                  enum vb_edge_kind kind)
{
    for (uint32_t from = 0; from < earlier.count; from++) {
        for (uint32_t to = 0; to < later.count; to++) {
            vb_add_edge(program, earlier.first + from, later.first + to, kind);
        }
    }
}
