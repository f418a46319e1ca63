/* A paged KV cache in host or GPU memory, with room for two requests. In place of attention's keys
 * and values, each word of it is a number that depends on everything that names the word. */
#pragma once

#include "protocol.h"
#include "worker.h"

struct cache {
    struct shape shape;
    ucs_memory_type_t memory_type;
    uint32_t seed;
    ucp_mem_h region;
    char *memory;
    uint32_t *pages;   /* All their numbers, scattered as in a server that has run for a while. */
    uint64_t *staging; /* One block, in host memory. */
};

size_t block_size(struct shape shape);
/* From the start of either side's cache. */
size_t page_offset(struct shape shape, uint32_t layer, uint32_t page);

/* For a cache whose first three fields are set. Each `order` scatters the pages in another way. */
void cache_open(struct cache *cache, const struct worker *worker, unsigned order);
void cache_close(struct cache *cache, const struct worker *worker);

/* A request has the same pages as the one two before it. */
const uint32_t *cache_block_table(const struct cache *cache, uint32_t request);
void cache_fill(struct cache *cache, uint32_t request);
/* A wrong word ends the program. */
void cache_verify(struct cache *cache, uint32_t request);
