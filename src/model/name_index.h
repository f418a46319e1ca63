/* Finds things by name, in any letter case. The names stay with their owner. */
#pragma once

#include "base/text.h"

struct vb_name_index {
    vb_choice_name *name; /* Gives the name of a value. */
    const void *owner;
    uint32_t *slots; /* A value plus one, or 0 when empty. */
    uint32_t capacity;
    uint32_t count;
};

/* UINT32_MAX when there is none. */
uint32_t vb_name_index_find(const struct vb_name_index *index, const char *name);
bool vb_name_index_add(struct vb_name_index *index, uint32_t value, struct vb_error *error);
void vb_name_index_free(struct vb_name_index *index);
