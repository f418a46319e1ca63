/* What a workload becomes, and what both levels run: tasks, and what each waits for.
 *
 * A task moves its bytes in equal chunks. A chunk starts `delay_ps` after all that it waits for has
 * happened, and after the chunk before it. */
#pragma once

#include "sim/core/cluster.h"

#define VB_CHUNKS_MAX (1 << 24)
#define VB_PROGRAM_BYTES_MAX (UINT64_C(1) << 60)
#define VB_PROGRAM_PS_MAX (UINT64_C(1) << 62)

enum vb_task_kind {
    VB_JOIN,     /* It only passes on what it waited for. */
    VB_TRANSFER, /* Over the network, on a connection of its own. */
    VB_LOCAL,    /* Within an NVLink domain: a copy, a kernel or a computation. */
};

struct vb_task {
    uint64_t bytes; /* A computation's are picoseconds. */
    uint64_t delay_ps;
    double most_Bps; /* A local task's own limit; 0 for none. */
    uint32_t chunks;
    uint32_t from; /* A transfer's ports, or the servers that a local task uses, or VB_NONE. */
    uint32_t to;
    uint32_t node;  /* Where it starts. */
    uint32_t waits; /* How many of the tasks that it comes after must end first. */
    uint8_t kind;
    uint8_t job;
};

enum vb_edge_kind {
    VB_AFTER,      /* All of the earlier task has arrived. */
    VB_AFTER_SENT, /* And its sender knows. */
    VB_AFTER_LEFT, /* All of it has left its adapter. */
    /* These two join a task to one that ends in its NVLink domain, or on its switch. */
    VB_PIPED,  /* Each chunk needs the same part of the earlier task. */
    VB_RINGED, /* Each chunk but the first needs the chunk before. Such edges form rings. */
};

struct vb_edge {
    uint32_t earlier;
    uint32_t later;
    enum vb_edge_kind kind;
};

/* What local tasks share: one direction of a GPU's NVLink, or a processor. */
struct vb_server {
    double Bps;
    uint32_t rank;
    bool is_nvlink;
};

/* The edges of task t are from first[t] up to first[t + 1]. */
struct vb_edge_index {
    uint32_t *first;
    struct vb_edge *edges;
};

struct vb_program {
    const struct vb_cluster *cluster;
    struct vb_task *tasks;
    struct vb_edge *edges; /* Until it is finished. */
    struct vb_server *servers;
    size_t task_count, edge_count, server_count;
    size_t task_room, edge_room, server_room;
    struct vb_edge_index followers;
    struct vb_edge_index inputs; /* Only the piped and ringed ones. */
    uint8_t job;                 /* Of the tasks being added. */
    /* Once it has outgrown memory, nothing more is added, and this is what it would have needed. */
    double wanted_bytes;
    uint64_t network_bytes;
    uint64_t longest_rtt_ps;
    uint64_t fastest_bps;
    double packet_bound; /* How many packets the fabric may hold at once. */
};

void vb_program_init(struct vb_program *program, const struct vb_cluster *cluster);
void vb_program_free(struct vb_program *program);
/* False when so many more tasks would not fit in memory. */
bool vb_program_expect(struct vb_program *program, double tasks);
/* Indexes the edges, and checks that every transfer has a route. */
bool vb_program_finish(struct vb_program *program, struct vb_error *error);
/* The memory for so many tasks, with their edges and their state in a run. */
double vb_program_bytes(double tasks);

uint32_t vb_add_task(struct vb_program *program, struct vb_task task);
/* `earlier` may be VB_NONE, for the start of time. */
void vb_add_edge(struct vb_program *program, uint32_t earlier, uint32_t later,
                 enum vb_edge_kind kind);
uint32_t vb_add_server(struct vb_program *program, struct vb_server server);

static inline uint32_t vb_nvlink_out(uint32_t rank)
{
    return 3 * rank;
}

static inline uint32_t vb_nvlink_in(uint32_t rank)
{
    return 3 * rank + 1;
}

static inline uint32_t vb_processor(uint32_t rank)
{
    return 3 * rank + 2;
}

/* Part `index` of `bytes`, when they are cut into `parts` as evenly as can be. */
static inline uint64_t vb_part_bytes(uint64_t bytes, uint64_t parts, uint64_t index)
{
    return bytes / parts + (index < bytes % parts);
}

/* A transfer sends each chunk as one message, or as several where it is too large for one. */
static inline uint32_t vb_messages_per_chunk(const struct vb_task *task)
{
    return (uint32_t)(task->bytes / task->chunks / VB_MAX_MESSAGE + 1);
}

/* How many of a task's chunks have their inputs, given each task's chunks that are `done`. It may
 * give less where that is no more than `known`. */
uint32_t vb_chunks_fed(const struct vb_program *program, uint32_t task, const uint32_t *done,
                       uint32_t known);

uint64_t vb_transfer_packets(const struct vb_program *program, const struct vb_task *task);
bool vb_transfer_way(const struct vb_program *program, const struct vb_routing *routing,
                     uint32_t task, struct vb_way *way);
