/* What another process needs in order to map one allocation. */
#pragma once

#include <stdint.h>

enum vb_share_kind {
    VB_SHARE_NONE, /* Only its owner can reach it. */
    VB_SHARE_FILE, /* A dma-buf that the processor can map, or a memfd. */
    VB_SHARE_CUDA_IPC,
    VB_SHARE_CUDA_FILE, /* From cuMemCreate. */
};

struct vb_cuda_ipc_handle {
    char bytes[64];
};

struct vb_share {
    uint32_t kind;
    int32_t descriptor; /* For the kinds that are files; otherwise -1. */
    uint64_t start;     /* In its owner. */
    uint64_t length;
    struct vb_cuda_ipc_handle handle;
};
