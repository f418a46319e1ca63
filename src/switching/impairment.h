/* A faulty link. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Chances for each packet, from 0 to 1. */
struct vb_impairment {
    float loss;
    float corruption;
    float duplication;
    float reordering;
    uint32_t seed;
};

static inline bool vb_link_is_impaired(const struct vb_impairment *link)
{
    return link->loss > 0 || link->corruption > 0 || link->duplication > 0 || link->reordering > 0;
}
