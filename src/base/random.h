/* Seeded random numbers (SplitMix64): the same seed gives the same sequence everywhere. */
#pragma once

#include <stdint.h>

struct vb_random {
    uint64_t state;
};

static inline uint64_t vb_random_next(struct vb_random *random)
{
    uint64_t mixed = random->state += UINT64_C(0x9e3779b97f4a7c15);
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

static inline uint64_t vb_random_below(struct vb_random *random, uint64_t bound)
{
    return vb_random_next(random) % bound;
}
