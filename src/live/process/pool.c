#include "live/process/pool.h"

static void add_chunk(struct vb_pool *pool)
{
    for (uint32_t tried = 1; tried < pool->chunk_count; tried++) {
        const uint32_t chunk = pool->next_chunk++ % (pool->chunk_count - 1) + 1;
        uint32_t nobody = 0;
        vb_raise_mark(pool->chunks_used, chunk + 1);
        if (atomic_compare_exchange_strong(&pool->chunk_owners[chunk], &nobody, vb_self.id)) {
            for (uint32_t i = 0; i < VB_CHUNK_RECORDS; i++) {
                vb_pool_return(pool, chunk * VB_CHUNK_RECORDS + i);
            }
            return;
        }
    }
}

uint32_t vb_pool_take(struct vb_pool *pool)
{
    if (pool->next_free == NULL) {
        pool->next_free =
            vb_sparse_array((size_t)pool->chunk_count * VB_CHUNK_RECORDS * sizeof(uint32_t));
        if (pool->next_free == NULL) {
            return 0;
        }
    }
    if (pool->first_free == 0) {
        add_chunk(pool);
    }
    const uint32_t index = pool->first_free;
    pool->first_free = pool->next_free[index];
    return index;
}

void vb_pool_return(struct vb_pool *pool, uint32_t index)
{
    pool->next_free[index] = 0;
    if (pool->first_free == 0) {
        pool->first_free = index;
    } else {
        pool->next_free[pool->last_free] = index;
    }
    pool->last_free = index;
}
