#include "cache.h"

#include "gpu.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static uint32_t page_count(struct shape shape)
{
    return 2 * shape.blocks;
}

size_t block_size(struct shape shape)
{
    return (size_t)shape.block_kib * 1024;
}

size_t page_offset(struct shape shape, uint32_t layer, uint32_t page)
{
    return ((size_t)layer * page_count(shape) + page) * block_size(shape);
}

void cache_open(struct cache *cache, const struct worker *worker, unsigned order)
{
    /* UCX allocates the memory and registers it, wherever it is to be. */
    const ucp_mem_map_params_t wanted = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_FLAGS |
                      UCP_MEM_MAP_PARAM_FIELD_MEMORY_TYPE,
        .length = page_offset(cache->shape, cache->shape.layers, 0),
        .flags = UCP_MEM_MAP_ALLOCATE,
        .memory_type = cache->memory_type,
    };
    ucp_mem_attr_t given = {.field_mask = UCP_MEM_ATTR_FIELD_ADDRESS};
    require_ok(ucp_mem_map(worker->context, &wanted, &cache->region), "allocating the cache");
    require_ok(ucp_mem_query(cache->region, &given), "ucp_mem_query");
    cache->memory = given.address;

    cache->staging = malloc(block_size(cache->shape));
    cache->pages = calloc(page_count(cache->shape), sizeof *cache->pages);
    if (cache->staging == NULL || cache->pages == NULL) {
        errx(1, "out of memory");
    }
    for (uint32_t page = 0; page < page_count(cache->shape); page++) {
        const uint32_t place = rand_r(&order) % (page + 1);
        cache->pages[page] = cache->pages[place];
        cache->pages[place] = page;
    }
}

void cache_close(struct cache *cache, const struct worker *worker)
{
    require_ok(ucp_mem_unmap(worker->context, cache->region), "ucp_mem_unmap");
    free(cache->pages);
    free(cache->staging);
}

const uint32_t *cache_block_table(const struct cache *cache, uint32_t request)
{
    return cache->pages + request % 2 * cache->shape.blocks;
}

static void copy_block(const struct cache *cache, void *to, const void *from)
{
    if (cache->memory_type == UCS_MEMORY_TYPE_HOST) {
        memcpy(to, from, block_size(cache->shape));
    } else {
        gpu_copy(to, from, block_size(cache->shape));
    }
}

struct block {
    char *page;
    uint64_t first_word;
};

static struct block find_block(const struct cache *cache, uint32_t request, uint32_t layer,
                               uint32_t index)
{
    const uint64_t number = ((uint64_t)request * MAX_LAYERS + layer) * MAX_BLOCKS + index;
    const uint32_t page = cache_block_table(cache, request)[index];
    return (struct block){
        .page = cache->memory + page_offset(cache->shape, layer, page),
        .first_word = (number + 1) * UINT64_C(0x9e3779b97f4a7c15) + ((uint64_t)cache->seed << 32),
    };
}

void cache_fill(struct cache *cache, uint32_t request)
{
    const size_t words = block_size(cache->shape) / sizeof *cache->staging;
    for (uint32_t layer = 0; layer < cache->shape.layers; layer++) {
        for (uint32_t index = 0; index < cache->shape.blocks; index++) {
            const struct block block = find_block(cache, request, layer, index);
            for (size_t i = 0; i < words; i++) {
                cache->staging[i] = block.first_word + i;
            }
            copy_block(cache, block.page, cache->staging);
        }
    }
}

void cache_verify(struct cache *cache, uint32_t request)
{
    const size_t words = block_size(cache->shape) / sizeof *cache->staging;
    for (uint32_t layer = 0; layer < cache->shape.layers; layer++) {
        for (uint32_t index = 0; index < cache->shape.blocks; index++) {
            const struct block block = find_block(cache, request, layer, index);
            copy_block(cache, cache->staging, block.page);
            for (size_t i = 0; i < words; i++) {
                if (cache->staging[i] != block.first_word + i) {
                    errx(1, "request %u, layer %u, block %u: word %zu is wrong", request, layer,
                         index, i);
                }
            }
        }
    }
}
