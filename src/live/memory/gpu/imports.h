/* Peers' GPU memory and dma-bufs, as this process maps them. */
#pragma once

#include "base/list.h"
#include "live/memory/gpu/address.h"
#include "live/memory/gpu/share.h"

/* One allocation under one key. */
struct vb_import {
    struct vb_list link;
    uint32_t owner;
    uint32_t key;
    uint32_t slot;
    uint32_t users;
    int wanted_on;
    struct vb_share share;
    struct vb_pointer start; /* Its address is 0 where we cannot map it. */
};

/* What holds a GPU address of `owner`'s, for copies that `gpu` makes. The first time, the owner is
 * asked: NULL and errno, as for an errand. */
struct vb_import *vb_import_take(uint32_t owner, uint32_t key, uint64_t address, int gpu);
void vb_import_return(struct vb_import *import);

/* Unmaps those whose key has ended, so that their owner's memory can be freed. */
void vb_imports_sweep(void);

void vb_imports_forget(void);
