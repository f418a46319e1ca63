#include "live/memory/gpu/copy.h"

#include "live/memory/gpu/buffers.h"
#include "live/memory/gpu/cuda.h"
#include "live/memory/reach.h"

bool vb_gpu_copy(struct vb_pointer far, struct vb_pointer near, size_t length,
                 enum vb_direction direction)
{
    if (far.gpu == VB_NO_GPU && near.gpu == VB_NO_GPU) {
        vb_copy_in_order((char *)far.address, (char *)near.address, length, direction != VB_READ);
        return true;
    }
    const size_t last = direction == VB_WRITE && length > VB_LAST_BYTES ? VB_LAST_BYTES : 0;
    return direction == VB_READ ? vb_cuda_copy(near, far, length, 0)
                                : vb_cuda_copy(far, near, length, last);
}

bool vb_gpu_copy_own(uint64_t address, void *bytes, size_t length, bool write)
{
    return vb_gpu_copy(vb_gpu_own_pointer(address), vb_host_pointer(bytes), length,
                       write ? VB_WRITE : VB_READ);
}
