/* Which of a destination's equally good next hops a packet takes. The choice depends on its
 * arguments alone, so it is the same on any thread. */
#pragma once

#include "base/random.h"

enum vb_forwarding {
    VB_FORWARD_STATIC,   /* The one that the forwarding table names. */
    VB_FORWARD_ECMP,     /* By a hash of the flow. */
    VB_FORWARD_ADAPTIVE, /* The least loaded, for each packet. */
    VB_FORWARD_SPRAY,    /* At random, for each packet. */
};

struct vb_hop_choice {
    uint32_t count; /* Of next hops; at least 1. */
    uint32_t in_table;
    uint64_t flow; /* Stands for the addresses and ports. */
    uint64_t salt; /* Differs among switches, or every tier would choose alike. */
    uint32_t psn;
    /* For adaptive routing: how long a next hop's queue is, in bytes or in time. */
    uint64_t (*backlog)(const void *user, uint32_t index);
    const void *user;
};

static inline uint32_t vb_hop_hash(const struct vb_hop_choice *choice, uint32_t psn)
{
    struct vb_random mixer = {choice->flow};
    mixer.state = vb_random_next(&mixer) ^ choice->salt ^ (uint64_t)psn << 40;
    return (uint32_t)((vb_random_next(&mixer) >> 32) * choice->count >> 32);
}

static inline uint32_t vb_hop_least_loaded(const struct vb_hop_choice *choice)
{
    /* The search starts anywhere, so that ties spread. */
    uint32_t index = vb_hop_hash(choice, choice->psn);
    uint32_t best = index;
    uint64_t least = UINT64_MAX;
    for (uint32_t tried = 0; tried < choice->count && least != 0; tried++) {
        const uint64_t backlog = choice->backlog(choice->user, index);
        if (backlog < least) {
            least = backlog;
            best = index;
        }
        index = index + 1 == choice->count ? 0 : index + 1;
    }
    return best;
}

/* Gives an index below `count`. */
static inline uint32_t vb_hop_choose(enum vb_forwarding forwarding,
                                     const struct vb_hop_choice *choice)
{
    if (choice->count == 1) {
        return 0;
    }
    switch (forwarding) {
    case VB_FORWARD_ECMP:
        return vb_hop_hash(choice, 0);
    case VB_FORWARD_ADAPTIVE:
        return vb_hop_least_loaded(choice);
    case VB_FORWARD_SPRAY:
        return vb_hop_hash(choice, choice->psn);
    default:
        return choice->in_table;
    }
}
