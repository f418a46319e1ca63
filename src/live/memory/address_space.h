/* What the program does to its own address space, as far as registered memory must know. */
#pragma once

#include "live/process/self.h"

/* Counts unmappings, from 1. A region is checked again only after this has moved. */
extern _Atomic uint32_t vb_unmappings;

bool vb_region_check_intact(struct vb_key_record *region);

/* Whether plain loads and stores in one of our own regions are safe. A real adapter keeps the pages
 * of a region that the program has unmapped, so reaching them must not crash. */
static inline bool vb_region_is_intact(struct vb_key_record *region)
{
    return VB_LIKELY(atomic_load_explicit(&region->intact_at, memory_order_relaxed) ==
                     atomic_load(&vb_unmappings)) ||
           vb_region_check_intact(region);
}

/* Around a call that unmaps. Meanwhile no region counts as intact, in any thread's visit. */
void vb_unmapping_begin(void);
void vb_unmapping_end(void);

/* To be called before madvise. Gives the advice to pass on. */
int vb_prepare_advice(void *address, size_t length, int advice);

/* To be called before mremap. True when it has done the whole job itself and set `*result`, because
 * the kernel would see several mappings where the program made one. */
bool vb_prepare_remap(void *old, size_t old_length, size_t new_length, int flags, void *wanted,
                      void **result);
