/* Memory regions. */
#pragma once

#include "live/adapter/domains.h"

struct vb_region {
    struct vb_object object;
    struct ibv_mr verbs;
    struct vb_pd *pd;
    struct vb_key_record *key;
    struct vb_object *device_memory; /* What it lies in, or NULL. */
    bool is_on_gpu;                  /* Or in a dma-buf. Its key has a GPU address. */
};

static inline struct vb_region *vb_region_of(struct ibv_mr *mr)
{
    return VB_CONTAINER(mr, struct vb_region, verbs);
}

struct vb_region_range {
    void *address;
    size_t length;
    uint64_t iova;
    unsigned access;
};

/* `device_memory` may be NULL. */
struct ibv_mr *vb_region_register(struct ibv_pd *pd, struct vb_region_range range,
                                  struct vb_object *device_memory);
/* For a buffer that memory/gpu has adopted, which is disowned on failure. */
struct ibv_mr *vb_region_register_adopted(struct ibv_pd *pd, struct vb_region_range range,
                                          uint64_t gpu_address);
int vb_region_reregister(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *address,
                         size_t length, int access);
int vb_region_deregister(struct ibv_mr *mr);

/* dmabuf.c */
struct ibv_mr *vb_region_register_dmabuf(struct ibv_pd *pd, uint64_t offset, size_t length,
                                         uint64_t iova, int descriptor, unsigned access);

/* prefetch.c */
int vb_regions_advise(struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,
                      struct ibv_sge *sges, uint32_t count);
