/* Address vectors: whether one is well formed, and which adapter it leads to. */
#pragma once

#include "live/adapter/context.h"
#include "live/adapter/domains.h"

/* Gives 0 or an errno value. */
int vb_path_check(const struct vb_context *context, const struct ibv_ah_attr *path);

/* The adapter that has the address, or VB_NO_ADAPTER. */
uint32_t vb_path_addressee(const struct vb_context *context, const struct ibv_ah_attr *path);
/* The same, provided that packets can get there. It holds for one fabric epoch. */
uint32_t vb_path_destination(const struct vb_context *context, const struct ibv_ah_attr *path);

bool vb_path_is_multicast(const struct vb_context *context, const struct ibv_ah_attr *path);

struct vb_ah {
    struct vb_object object;
    struct ibv_ah verbs;
    struct vb_pd *pd;
    struct ibv_ah_attr path;
    _Atomic uint64_t cached; /* The epoch, above the destination in it. */
};

static inline struct vb_ah *vb_ah_of(struct ibv_ah *ah)
{
    return VB_CONTAINER(ah, struct vb_ah, verbs);
}

struct ibv_ah *vb_ah_create(struct ibv_pd *pd, const struct ibv_ah_attr *path);
int vb_ah_destroy(struct ibv_ah *ah);
uint32_t vb_ah_destination(struct vb_ah *ah);
