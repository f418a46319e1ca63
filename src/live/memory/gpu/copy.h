/* Copies within this process, of which either end may be on a GPU. */
#pragma once

#include "live/memory/gpu/address.h"

#include <stddef.h>

/* From `near` to `far`, the last word last; or without `write` the other way. False when the
 * driver refuses an address. */
bool vb_gpu_copy(struct vb_pointer far, struct vb_pointer near, size_t length, bool write);

/* The same, between one of our own buffers and plain memory. */
bool vb_gpu_copy_own(uint64_t address, void *bytes, size_t length, bool write);
