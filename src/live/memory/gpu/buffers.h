/* This process's registered GPU memory and dma-bufs. */
#pragma once

#include "live/memory/gpu/address.h"
#include "live/memory/gpu/share.h"

#include <stddef.h>

/* The GPU on which a range of the program's begins; otherwise VB_NO_GPU. */
int vb_gpu_holding(uint64_t start, uint64_t length);

/* Each gives 0 or an errno value, and sets `*address` to the GPU address of the first byte. */
int vb_gpu_adopt(struct vb_pointer start, uint64_t length, uint64_t *address);
int vb_gpu_adopt_file(int descriptor, uint64_t offset, uint64_t length, uint64_t *address);

/* Its key is closed. Returns once no peer's errand is using it. */
void vb_gpu_disown(uint64_t address);

/* For an address that a key has just led to. */
struct vb_pointer vb_gpu_own_pointer(uint64_t address);

/* For addresses that a peer names. Between these two no buffer is disowned. */
void vb_gpu_lock_buffers(void);
void vb_gpu_unlock_buffers(void);
bool vb_gpu_owns(uint64_t address, uint64_t length);
struct vb_share vb_gpu_share_of(uint64_t address);

void vb_gpu_buffers_forget(void);
