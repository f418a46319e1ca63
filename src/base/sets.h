/* Disjoint sets of numbers. In the array, each has another of its set, or itself. */
#pragma once

#include "base/compiler.h"

/* The set's least number. */
static inline uint32_t vb_set_of(uint32_t *sets, uint32_t member)
{
    while (sets[member] != member) {
        member = sets[member] = sets[sets[member]];
    }
    return member;
}

static inline void vb_sets_join(uint32_t *sets, uint32_t one, uint32_t other)
{
    one = vb_set_of(sets, one);
    other = vb_set_of(sets, other);
    sets[vb_max(one, other)] = (uint32_t)vb_min(one, other);
}
