#include "blocks.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef int cuda_function(uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t,
                          uint64_t, uint64_t, uint64_t, uint64_t, uint64_t);

int cuda_call(const char *name, const uint64_t *a)
{
    static void *driver;
    if (driver == NULL) {
        void *context = NULL;
        driver = dlopen("libcuda.so.1", RTLD_NOW);
        assert_non_null(driver);
        CUDA(cuInit, 0);
        CUDA(cuDevicePrimaryCtxRetain, AT(context), 0);
        CUDA(cuCtxPushCurrent_v2, (uint64_t)context);
    }
    cuda_function *function = (cuda_function *)dlsym(driver, name);
    if (function == NULL) {
        fail_msg("the driver lacks %s", name);
        abort();
    }
    return function(a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
}

static uint64_t create_segments(size_t length, bool shareable)
{
    /* Pinned; its handle types; on device 0; and, last, capable of GPUDirect RDMA. */
    const int properties[8] = {1, shareable, 1, 0, 0, 0, 1 << 8};
    const int access[] = {1, 0, 3};
    uint64_t start = 0;
    CUDA(cuMemAddressReserve, AT(start), length);
    for (size_t offset = 0; offset < length; offset += SEGMENT) {
        uint64_t allocation = 0;
        CUDA(cuMemCreate, AT(allocation), SEGMENT, AT(properties));
        CUDA(cuMemMap, start + offset, SEGMENT, 0, allocation);
        CUDA(cuMemRelease, allocation);
    }
    CUDA(cuMemSetAccess, start, length, AT(access), 1);
    return start;
}

struct block new_block(enum kind kind, size_t length)
{
    struct block block = {.kind = kind, .length = length, .descriptor = -1};
    if (kind == HOST) {
        block.address = (uint64_t)map_pages(length);
    } else if (kind == MEMFD) {
        block.descriptor = memfd_create("dmabuf", MFD_CLOEXEC);
        assert_int_equal(ftruncate(block.descriptor, (off_t)length), 0);
        block.address =
            (uint64_t)mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, block.descriptor, 0);
    } else if (kind == CUDA_CREATE || kind == CUDA_PRIVATE) {
        block.address = create_segments(length, kind == CUDA_CREATE);
    } else {
        CUDA(cuMemAlloc_v2, AT(block.address), length);
    }
    if (kind == CUDA_DMABUF) {
        CUDA(cuMemGetHandleForAddressRange, AT(block.descriptor), block.address, length, 1);
    }
    return block;
}

struct ibv_mr *register_block(struct ibv_pd *pd, const struct block *block, unsigned access)
{
    struct ibv_mr *mr = block->descriptor < 0
                            ? register_region(pd, (void *)block->address, block->length, access)
                            : ibv_reg_dmabuf_mr(pd, 0, block->length, block->address,
                                                block->descriptor, (int)access);
    assert_non_null(mr);
    return mr;
}

struct block expose_block(struct end *end, enum kind kind, size_t length)
{
    const struct block block = new_block(kind, length);
    adopt_region(end, register_block(end->pd, &block, FULL_ACCESS));
    end->buffer = (uint8_t *)block.address;
    end->iova = block.address;
    return block;
}

static void copy(const struct block *block, uint64_t to, uint64_t from, size_t length)
{
    if (block->kind < CUDA_MALLOC) {
        memcpy((void *)to, (void *)from, length);
    } else {
        CUDA(cuMemcpyAsync, to, from, length);
        CUDA(cuStreamSynchronize, 0);
    }
}

void store_in_block(const struct block *block, size_t offset, const void *bytes, size_t length)
{
    copy(block, block->address + offset, (uint64_t)bytes, length);
}

void load_from_block(const struct block *block, size_t offset, void *bytes, size_t length)
{
    copy(block, (uint64_t)bytes, block->address + offset, length);
}

void fill_block(const struct block *block, uint32_t position)
{
    void *bytes = malloc(block->length);
    fill_pattern(bytes, block->length, position);
    store_in_block(block, 0, bytes, block->length);
    free(bytes);
}

void expect_in_block(const struct block *block, size_t offset, size_t length, uint32_t position)
{
    void *bytes = malloc(length);
    load_from_block(block, offset, bytes, length);
    expect_pattern(bytes, length, position);
    free(bytes);
}
