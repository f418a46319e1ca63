/* One member's side of a group. Functions that give an int give 0 or an errno value. */
#pragma once

#include "base/clock.h"
#include "live/shared/arena.h"
#include "sharp/board.h"

struct vb_operation {
    struct vb_collective_call call;
    const char *input; /* NULL when the member sends no data. */
    char *output;
    bool abstains;
};

/* A place in the stream of operations. */
struct vb_stream_mark {
    uint64_t operation;
    uint64_t offset;
    uint64_t piece;
};

struct vb_sharp_group {
    struct vb_placement placement;
    struct vb_graph graph;
    struct vb_arena *arena;
    uint32_t rank;
    uint32_t size;

    int file;
    struct vb_board *board;
    size_t board_bytes;
    struct vb_merge *merges;
    uint32_t *ups; /* As in struct vb_aggregation, but 0 for a port that came before. */
    char *stages;

    uint64_t timeout_ns;
    uint64_t moved_ns;   /* When this member last saw progress. */
    uint64_t watched_ns; /* When it last looked for the dead. */
    uint32_t watched_rank;
    uint32_t epoch; /* In which the tree's links last worked. */

    struct vb_operation operations[VB_SHARP_MAX_STARTED];
    uint64_t started;
    struct vb_stream_mark given;
    struct vb_stream_mark taken;
    bool was_void; /* Some member abstained from the last operation that finished. */
};

static inline size_t vb_stage_bytes(uint32_t members)
{
    return sizeof(struct vb_stage) + members * sizeof(struct vb_part);
}

static inline struct vb_stage *vb_stage_of(const struct vb_sharp_group *group, uint64_t piece)
{
    return (struct vb_stage *)(group->stages + piece % VB_STAGES * vb_stage_bytes(group->size));
}

static inline uint64_t vb_span_ns(int64_t microseconds)
{
    return (uint64_t)microseconds > VB_NEVER / VB_NS_PER_US ? VB_NEVER
                                                            : (uint64_t)microseconds * VB_NS_PER_US;
}

/* Gives `code`, and leaves the message for vb_sharp_error(). */
int vb_refuse(int code, const char *format, ...) VB_PRINTF(2, 3);

/* Fails unless that adapter of this host, or its first, can join a tree. */
int vb_find_reducing_adapter(const struct vb_placement *placement, const char *name,
                             uint32_t *adapter);
/* The same, for the host that the environment names. The fabric may be open even on failure. */
int vb_locate_member(struct vb_placement *placement, const char *name, uint32_t *adapter);
