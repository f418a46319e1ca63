/* Memory for queues, in this process's slice. Needs the control lock. */
#pragma once

#include "live/process/self.h"

struct vb_block {
    uint32_t offset; /* 0: none. */
    uint8_t order;   /* It has 2^order bytes. */
};

/* Zeroed, and aligned to two cache lines. */
struct vb_block vb_heap_take(size_t bytes);

/* Nothing may lead new visitors to the block any more. It is reused once the old ones have left. */
void vb_heap_release(struct vb_block block);
/* Makes the released blocks reusable, unless a stopped visitor remains. */
void vb_heap_collect(void);

static inline void *vb_block_memory(struct vb_block block)
{
    return vb_slice_at(vb_self.slice, block.offset);
}

void vb_heap_forget(void);
