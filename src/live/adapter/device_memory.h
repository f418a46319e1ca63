/* The adapter's own memory, which programs reach only by copying and by regions. */
#pragma once

#include "live/adapter/object.h"

struct vb_device_memory {
    struct vb_object object;
    struct ibv_dm verbs;
    char *bytes;
    size_t length;
};

static inline struct vb_device_memory *vb_device_memory_of(struct ibv_dm *dm)
{
    return VB_CONTAINER(dm, struct vb_device_memory, verbs);
}

struct ibv_dm *vb_device_memory_alloc(struct ibv_context *context, struct ibv_alloc_dm_attr *attr);
int vb_device_memory_free(struct ibv_dm *dm);
struct ibv_mr *vb_device_memory_register(struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset,
                                         size_t length, unsigned access);
