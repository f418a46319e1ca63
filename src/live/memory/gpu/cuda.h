/* Sharing and copying CUDA memory. */
#pragma once

#include "live/memory/gpu/address.h"
#include "live/memory/gpu/share.h"

#include <stddef.h>

/* The GPU that has an address of this process's; otherwise VB_NO_GPU. */
int vb_cuda_locate(uint64_t address);

/* Makes ready to copy on a GPU, which is slow the first time. The calls below need this. */
bool vb_cuda_prepare(int gpu);
/* A GPU that is ready; otherwise VB_NO_GPU. */
int vb_cuda_any_gpu(void);

/* Describes the whole allocation around an address. False when there is none. */
bool vb_cuda_share(struct vb_pointer within, struct vb_share *share);

/* Gives where another process's allocation now lies for `gpu`, or 0. */
uint64_t vb_cuda_map(int gpu, const struct vb_share *share);
void vb_cuda_unmap(struct vb_pointer start, const struct vb_share *share);

/* At least one end is on a GPU. The final `last` bytes land after the others, and all have landed
 * when this returns. */
bool vb_cuda_copy(struct vb_pointer to, struct vb_pointer from, size_t length, size_t last);

void vb_cuda_forget(void);
