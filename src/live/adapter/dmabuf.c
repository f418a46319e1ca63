/* Regions in a dma-buf. A memfd may stand in for one. */
#include "live/adapter/region.h"

#include "live/adapter/explain.h"
#include "live/memory/gpu/buffers.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

enum {
    DMABUF_ACCESS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                    IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_RELAXED_ORDERING,
};

static int adopt(int descriptor, uint64_t offset, struct vb_region_range range, uint64_t *address)
{
    struct statfs home;
    if (fstatfs(descriptor, &home) != 0) {
        return vb_reject(EBADF, "descriptor %d is not open", descriptor);
    }
    const bool is_dmabuf = home.f_type == DMA_BUF_MAGIC;
    if (!is_dmabuf && fcntl(descriptor, F_GET_SEALS) < 0) {
        return vb_reject(EINVAL, "descriptor %d is neither a dma-buf nor a memfd", descriptor);
    }
    if (range.length == 0) {
        return vb_reject(EINVAL, "the length is 0");
    }
    if (vb_check_bits(EINVAL, "access", range.access, DMABUF_ACCESS) != 0) {
        return EINVAL;
    }
    /* Only the kernel can follow CUDA's descriptors to their pages. Its users give the memory's own
     * address as the iova, so that they can post pointers. */
    const int gpu = is_dmabuf ? vb_gpu_holding(range.iova, range.length) : VB_NO_GPU;
    return gpu != VB_NO_GPU
               ? vb_gpu_adopt((struct vb_pointer){range.iova, gpu}, range.length, address)
               : vb_gpu_adopt_file(descriptor, offset, range.length, address);
}

struct ibv_mr *vb_region_register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t length,
                                         uint64_t iova, int descriptor, unsigned access)
{
    const struct vb_region_range range = {(void *)offset, length, iova, access};
    uint64_t address = 0;
    return vb_verb_end("ibv_reg_dmabuf_mr", adopt(descriptor, offset, range, &address)) == 0
               ? vb_region_register_adopted(pd, range, address)
               : NULL;
}
