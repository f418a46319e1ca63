/* A switch's arithmetic. Every processor gives the same bits, whatever the caller's rounding mode.
 */
#pragma once

#include "reduction/aggregation.h"

#include <verbena/sharp.h>

#define VB_SHARP_TYPES (VB_SHARP_FP64 + 1)
#define VB_SHARP_OPS (VB_SHARP_MAX + 1)

struct vb_reduction {
    enum vb_sharp_type type;
    enum vb_sharp_op op;
};

static inline size_t vb_element_bytes(enum vb_sharp_type type)
{
    static const uint8_t bytes[VB_SHARP_TYPES] = {1, 1, 2, 2, 4, 4, 8, 8, 2, 2, 4, 8};
    return bytes[type];
}

/* Combines `a` and `b`, element by element. `out` may be either of them. */
void vb_reduce(struct vb_reduction reduction, void *out, const void *a, const void *b,
               size_t bytes);

/* The members' data, `stride` bytes apart, and the order in which a tree combines them. */
struct vb_contributions {
    char *first;
    size_t stride;
    uint32_t members;
    const struct vb_merge *merges;
};

/* Uses the members' data as room for partial results. */
void vb_reduce_along(struct vb_reduction reduction, const struct vb_contributions *data, void *out,
                     size_t bytes);
