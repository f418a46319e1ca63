#include "live/memory/gpu/copy.h"

#include "live/memory/gpu/buffers.h"
#include "live/memory/gpu/cuda.h"
#include "live/memory/reach.h"

bool vb_gpu_copy(struct vb_pointer far, struct vb_pointer near, size_t length, bool write)
{
    if (far.gpu == VB_NO_GPU && near.gpu == VB_NO_GPU) {
        vb_copy_in_order((char *)far.address, (char *)near.address, length, write);
        return true;
    }
    return write ? vb_cuda_copy(far, near, length, length > VB_LAST_BYTES ? VB_LAST_BYTES : 0)
                 : vb_cuda_copy(near, far, length, 0);
}

bool vb_gpu_copy_own(uint64_t address, void *bytes, size_t length, bool write)
{
    return vb_gpu_copy(vb_gpu_own_pointer(address), vb_host_pointer(bytes), length, write);
}
