/* The inside of struct vb_routing, for the other files of this folder. */
#pragma once

#include "base/random.h"
#include "routing/paths.h"
#include "routing/routing.h"

/* Where an adapter's or router's port is cabled. */
struct vb_attachment {
    uint32_t column;  /* VB_NONE: to no switch, or by a link that is down. */
    uint32_t ordinal; /* Among all such ports, switch by switch. */
    uint8_t number;
};

struct vb_routing {
    struct vb_mesh mesh;
    enum vb_routing_engine engine;
    struct vb_ranks ranks;
    struct vb_paths paths;
    uint32_t *divisors;                /* By column. */
    struct vb_attachment *attachments; /* By port. */
    uint32_t *twins;                   /* By column: the first switch with the same neighbours. */
    /* By the first of each group of twins that has adapters: where each switch's set starts. */
    uint32_t **rows;
    uint32_t *spare_row; /* The same for one other group, whose sets end the pool. */
    uint32_t spare_twin;
    uint8_t *pool; /* Sets: a count, then the port numbers. */
    size_t pool_kept;
    size_t pool_used;
    size_t pool_room;
};

/* Gives every switch its next hops toward switch `target`. They last until the next call. */
bool vb_routing_aim(struct vb_routing *routing, uint32_t target, struct vb_next_hops *by_column);

/* Which of `count` equal ports switch `column` uses for the destination with this ordinal. */
static inline uint32_t vb_routing_pick(const struct vb_routing *routing, uint32_t column,
                                       uint32_t ordinal, uint32_t count)
{
    const uint32_t divisor = routing->divisors[column];
    if (count == 1) {
        return 0;
    }
    if (divisor != 0) {
        return ordinal / divisor % count;
    }
    struct vb_random random = {(uint64_t)column << 32 | ordinal / count};
    return (uint32_t)((vb_random_next(&random) + ordinal) % count);
}
