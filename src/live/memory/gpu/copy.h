/* Copies within this process, of which either end may be on a GPU. */
#pragma once

#include "live/memory/gpu/address.h"

#include <stddef.h>

enum vb_direction {
    VB_READ,
    VB_WRITE, /* The last word lands last, which on a GPU takes a second copy. */
    VB_WRITE_RELAXED,
};

/* A write is from `near` to `far`. False when the driver refuses an address. */
bool vb_gpu_copy(struct vb_pointer far, struct vb_pointer near, size_t length,
                 enum vb_direction direction);

/* The same, between one of our own buffers and plain memory. */
bool vb_gpu_copy_own(uint64_t address, void *bytes, size_t length, bool write);
