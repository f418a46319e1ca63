/* This process's share of one of the arena's record tables. Needs the control lock. */
#pragma once

#include "live/process/self.h"

/* Indexes are reused oldest first, which keeps stale numbers and keys invalid for longest. */
struct vb_pool {
    _Atomic uint32_t *chunk_owners;
    _Atomic uint32_t *chunks_used;
    uint32_t chunk_count;
    uint32_t next_chunk;
    uint32_t *next_free; /* By index. */
    uint32_t first_free; /* 0: none. */
    uint32_t last_free;
};

/* The first chunk is never given out, so 0 means that the table is full. */
uint32_t vb_pool_take(struct vb_pool *pool);
void vb_pool_return(struct vb_pool *pool, uint32_t index);
