/* Compare-and-swap and fetch-and-add on a peer's memory, atomic among all who use the adapter. */
#pragma once

#include "live/memory/move.h"

struct vb_atomic {
    bool compare;     /* Otherwise it adds. */
    uint64_t operand; /* What to compare with, or to add. */
    uint64_t swap;
};

enum vb_moved vb_reach_atomic(const struct vb_visit *visit, struct vb_place place,
                              struct vb_atomic operation, uint64_t *original);
