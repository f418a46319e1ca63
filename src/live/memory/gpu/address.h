/* Addresses in GPU memory and dma-bufs, which the processor must not follow.
 *
 * Keys, windows and messages carry them as they do any other. The bits above a real address mark
 * them, and name the owner's buffer. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    VB_GPU_TAG_SHIFT = 48,
    /* A prime, so that a buffer's slot and its key's tag do not come round again together. */
    VB_GPU_SLOTS = 32749,
};

static inline bool vb_is_gpu_address(uint64_t address)
{
    return address >> 63 != 0;
}

static inline uint64_t vb_gpu_address(uint32_t slot, uint64_t real)
{
    return UINT64_C(1) << 63 | (uint64_t)slot << VB_GPU_TAG_SHIFT | real;
}

static inline uint32_t vb_gpu_slot(uint64_t address)
{
    return (uint32_t)(address << 1 >> (VB_GPU_TAG_SHIFT + 1)) % VB_GPU_SLOTS;
}

/* What the buffer's owner would give to CUDA, or to memcpy. */
static inline uint64_t vb_gpu_real(uint64_t address)
{
    return address & ((UINT64_C(1) << VB_GPU_TAG_SHIFT) - 1);
}

#define VB_NO_GPU (-1)

/* An address that means something in this process. */
struct vb_pointer {
    uint64_t address;
    int gpu; /* CUDA's number for it; VB_NO_GPU where the processor can load and store. */
};

static inline struct vb_pointer vb_host_pointer(const void *bytes)
{
    return (struct vb_pointer){(uint64_t)bytes, VB_NO_GPU};
}

static inline struct vb_pointer vb_pointer_plus(struct vb_pointer pointer, uint64_t offset)
{
    return (struct vb_pointer){pointer.address + offset, pointer.gpu};
}
