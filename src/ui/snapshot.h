/* A look at a running fabric, by a process that has not joined it and cannot write to it. */
#pragma once

#include "live/shared/arena.h"

struct vb_snapshot {
    const struct vb_fabric *fabric;
    struct vb_graph graph;
    struct vb_arena *arena; /* Its owners go on changing it, so a record may hold anything. */
    struct vb_usage usage;
    uint64_t time_ns; /* When the counters were settled. */
};

bool vb_snapshot_take(struct vb_snapshot *snapshot, const char *folder, struct vb_error *error);
void vb_snapshot_free(struct vb_snapshot *snapshot);

/* What a port's link now carries in a second of the wall clock, when it is full. */
double vb_snapshot_capacity_bps(const struct vb_snapshot *snapshot, uint32_t port);

/* "active", or what is wrong with the link whose first end is `port`. */
const char *vb_snapshot_link_state(const struct vb_snapshot *snapshot, uint32_t port);

static inline uint64_t vb_lost_packets(const struct vb_port_counters *counters)
{
    return counters->discarded_packets + counters->unroutable_packets + counters->receive_errors;
}

/* Every field of struct vb_port_counters. The list ends with a NULL name. */
extern const struct vb_counter_field {
    const char *name;
    const char *meaning;
    size_t offset;
} vb_counter_fields[];

uint64_t vb_snapshot_counter(const struct vb_snapshot *snapshot, uint32_t port,
                             const struct vb_counter_field *field);
