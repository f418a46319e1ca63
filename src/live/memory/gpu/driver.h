/* The part of CUDA's driver interface that we call, so that building needs no CUDA.
 * Source: NVIDIA's CUDA Driver API reference. Each call gives 0 for success. */
#pragma once

#include "live/memory/gpu/share.h"

#include <stddef.h>

enum {
    VB_CU_POINTER_CONTEXT = 1,
    VB_CU_POINTER_MEMORY_TYPE = 2,
    VB_CU_POINTER_DEVICE_ORDINAL = 9,
    VB_CU_MEMORY_TYPE_DEVICE = 2,
    VB_CU_STREAM_NON_BLOCKING = 1,
    VB_CU_CAPTURE_MODE_RELAXED = 2,
    VB_CU_IPC_LAZY_PEER_ACCESS = 1,
    VB_CU_HANDLE_POSIX_FILE = 1,
    VB_CU_LOCATION_DEVICE = 1,
    VB_CU_ACCESS_READ_WRITE = 3,
};

struct vb_cu_access {
    int location_type;
    int location;
    int flags;
};

struct vb_cuda_driver {
    int (*device_count)(int *count);
    int (*device)(int *device, int ordinal);
    int (*create_context)(void **context, unsigned flags, int device);
    int (*push_context)(void *context);
    int (*pop_context)(void **context);
    int (*exchange_capture_mode)(int *mode);
    int (*create_stream)(void **stream, unsigned flags);
    int (*synchronize)(void *stream);
    int (*copy)(uint64_t to, uint64_t from, size_t length, void *stream);
    int (*pointer_attributes)(unsigned count, const int *attributes, void **values,
                              uint64_t address);
    int (*allocation_of)(uint64_t *start, size_t *length, uint64_t address);

    int (*ipc_export)(struct vb_cuda_ipc_handle *handle, uint64_t start);
    int (*ipc_open)(uint64_t *start, struct vb_cuda_ipc_handle handle, unsigned flags);
    int (*ipc_close)(uint64_t start);

    int (*retain_allocation)(uint64_t *allocation, uint64_t address);
    int (*release_allocation)(uint64_t allocation);
    int (*export_allocation)(int *descriptor, uint64_t allocation, int type, uint64_t flags);
    int (*import_allocation)(uint64_t *allocation, intptr_t descriptor, int type);
    int (*reserve)(uint64_t *start, size_t length, size_t alignment, uint64_t hint, uint64_t flags);
    int (*unreserve)(uint64_t start, size_t length);
    int (*map)(uint64_t start, size_t length, size_t offset, uint64_t allocation, uint64_t flags);
    int (*unmap)(uint64_t start, size_t length);
    int (*set_access)(uint64_t start, size_t length, const struct vb_cu_access *access,
                      size_t count);
};

/* NULL unless the program itself has loaded the driver and initialised it. We never do either:
 * that takes a second, and much memory. */
const struct vb_cuda_driver *vb_cuda_driver(void);
