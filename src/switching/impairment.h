/* A faulty link: seeded loss, corruption, duplication and reordering. */
#pragma once

#include "switching/chance.h"

/* Chances for each packet, from 0 to 1. */
struct vb_impairment {
    double loss;
    double corruption;
    double duplication;
    double reordering;
    uint32_t reorder_depth; /* A late packet is passed by at most this many. */
};

struct vb_fate {
    uint32_t copies;    /* How many arrive: 0, 1 or 2. */
    uint32_t passed_by; /* The first of them arrives after this many later packets. */
    bool is_corrupt;
    uint32_t flipped_bit; /* Counted from the frame's start. */
};

static inline struct vb_fate vb_impair(const struct vb_impairment *link, struct vb_random *random,
                                       uint32_t frame_bytes)
{
    if (vb_chance(random, link->loss)) {
        return (struct vb_fate){.copies = 0};
    }
    struct vb_fate fate = {.copies = vb_chance(random, link->duplication) ? 2 : 1};
    if (link->reorder_depth != 0 && vb_chance(random, link->reordering)) {
        fate.passed_by = 1 + (uint32_t)vb_random_below(random, link->reorder_depth);
    }
    if (frame_bytes != 0 && vb_chance(random, link->corruption)) {
        fate.is_corrupt = true;
        fate.flipped_bit = (uint32_t)vb_random_below(random, 8ULL * frame_bytes);
    }
    return fate;
}
