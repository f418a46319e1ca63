/* Seeded decisions by probability. */
#pragma once

#include "base/random.h"

#include <stdbool.h>

/* A chance of 0 draws no number. */
static inline bool vb_chance(struct vb_random *random, double chance)
{
    return chance > 0 && (double)(vb_random_next(random) >> 11) * 0x1p-53 < chance;
}
