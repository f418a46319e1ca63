#include "live/process/heap.h"

#include "live/process/visit.h"

#include <stdlib.h>
#include <string.h>

enum {
    SMALLEST_ORDER = 7,
    /* From here up, blocks are whole pages on any machine, and give their memory back. */
    PAGED_ORDER = 16,
    ORDERS = 32,
};

struct spare {
    struct spare *next;
    struct vb_block block;
};

static struct {
    uint64_t used;
    struct spare *free[ORDERS];
    struct spare *released;
} heap;

struct vb_block vb_heap_take(size_t bytes)
{
    const unsigned order = (unsigned)vb_max(vb_log2_up(bytes), SMALLEST_ORDER);
    if (order >= ORDERS) {
        return (struct vb_block){0};
    }
    struct spare *spare = heap.free[order];
    if (spare != NULL) {
        const struct vb_block block = spare->block;
        heap.free[order] = spare->next;
        free(spare);
        return block;
    }

    const uint64_t alignment = UINT64_C(1) << (order >= PAGED_ORDER ? PAGED_ORDER : SMALLEST_ORDER);
    const uint64_t start = vb_round_up(vb_max(heap.used, sizeof(struct vb_slice)), alignment);
    if (start + (UINT64_C(1) << order) > VB_SLICE_BYTES) {
        return (struct vb_block){0};
    }
    heap.used = start + (UINT64_C(1) << order);
    return (struct vb_block){.offset = (uint32_t)start, .order = (uint8_t)order};
}

void vb_heap_release(struct vb_block block)
{
    struct spare *spare = block.offset != 0 ? malloc(sizeof *spare) : NULL;
    if (spare != NULL) {
        *spare = (struct spare){.next = heap.released, .block = block};
        heap.released = spare;
    }
}

void vb_heap_collect(void)
{
    if (heap.released == NULL || !vb_visits_drain()) {
        return;
    }
    while (heap.released != NULL) {
        struct spare *spare = heap.released;
        const struct vb_block block = spare->block;
        const size_t bytes = (size_t)1 << block.order;
        if (block.order >= PAGED_ORDER) {
            vb_arena_discard(vb_self.arena_file, vb_area_offset(vb_self.id) + block.offset, bytes);
        } else {
            memset(vb_block_memory(block), 0, bytes);
        }
        heap.released = spare->next;
        spare->next = heap.free[block.order];
        heap.free[block.order] = spare;
    }
}

void vb_heap_forget(void)
{
    memset(&heap, 0, sizeof heap);
}
