#include "model/name_index.h"

#include <stdlib.h>
#include <strings.h>

/* FNV-1a, blind to the bit that tells letter case. */
static uint32_t first_slot(const struct vb_name_index *index, const char *name)
{
    uint32_t hash = 2166136261U;
    for (; *name != '\0'; name++) {
        hash = (hash ^ ((uint8_t)*name | 0x20U)) * 16777619U;
    }
    return (hash ^ hash >> 15) & (index->capacity - 1);
}

uint32_t vb_name_index_find(const struct vb_name_index *index, const char *name)
{
    if (index->count == 0) {
        return UINT32_MAX;
    }
    uint32_t slot = first_slot(index, name);
    while (index->slots[slot] != 0 &&
           strcasecmp(index->name(index->owner, index->slots[slot] - 1), name) != 0) {
        slot = (slot + 1) & (index->capacity - 1);
    }
    return index->slots[slot] - 1;
}

static void place(struct vb_name_index *index, uint32_t value)
{
    uint32_t slot = first_slot(index, index->name(index->owner, value));
    while (index->slots[slot] != 0) {
        slot = (slot + 1) & (index->capacity - 1);
    }
    index->slots[slot] = value + 1;
}

bool vb_name_index_add(struct vb_name_index *index, uint32_t value, struct vb_error *error)
{
    if (2 * index->count >= index->capacity) {
        struct vb_name_index larger = *index;
        larger.capacity = (uint32_t)vb_max(64, UINT64_C(4) * index->capacity);
        larger.slots = calloc(larger.capacity, sizeof *larger.slots);
        if (larger.slots == NULL) {
            return vb_fail_errno(error, "cannot hold the fabric's names");
        }
        for (uint32_t slot = 0; slot < index->capacity; slot++) {
            if (index->slots[slot] != 0) {
                place(&larger, index->slots[slot] - 1);
            }
        }
        uint32_t *smaller = index->slots;
        index->slots = larger.slots;
        index->capacity = larger.capacity;
        free(smaller);
    }
    place(index, value);
    index->count++;
    return true;
}

void vb_name_index_free(struct vb_name_index *index)
{
    free(index->slots);
    index->slots = NULL;
    index->capacity = index->count = 0;
}
