/* The processes that share one simulation. Each call is made by all of them, and counts 64-bit
 * words. The library libverbena_mpi.so gives these over MPI, so that `verbena` need not link it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Where the words for, or from, each process lie. */
struct vb_shares {
    void *words;
    int *counts;
    int *offsets;
};

struct vb_peers {
    uint32_t rank;
    uint32_t count;
    void (*swap_evenly)(const void *out, void *in, int words_each);
    void (*swap)(const struct vb_shares *out, const struct vb_shares *in);
    void (*add_up)(uint64_t *words, size_t count);
    void (*leave)(void);
};

__attribute__((visibility("default"))) const struct vb_peers *vb_peers_join(void);
