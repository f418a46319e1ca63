/* Protection domains, with their parent and thread domains, and XRC domains. */
#pragma once

#include "live/adapter/object.h"

struct vb_pd {
    struct vb_object object;
    struct ibv_pd verbs;
    uint32_t id;                /* A parent domain has its protection domain's. */
    struct vb_object *parts[2]; /* What a parent domain was made of. */
};

static inline struct vb_pd *vb_pd_of(struct ibv_pd *pd)
{
    return VB_CONTAINER(pd, struct vb_pd, verbs);
}

/* Counts a user of a domain, in `*held`. Gives 0 or EINVAL. Needs the control lock. */
int vb_pd_hold(struct ibv_pd *pd, struct vb_pd **held);
/* Accepts NULL. */
void vb_pd_drop(struct vb_pd *pd);

struct ibv_pd *vb_pd_alloc(struct ibv_context *context);
struct ibv_pd *vb_parent_domain_alloc(struct ibv_context *context,
                                      struct ibv_parent_domain_init_attr *attr);
int vb_pd_dealloc(struct ibv_pd *pd);

struct ibv_td *vb_thread_domain_alloc(struct ibv_context *context, struct ibv_td_init_attr *attr);
int vb_thread_domain_dealloc(struct ibv_td *td);

struct vb_xrc_domain {
    struct vb_object object;
    struct ibv_xrcd verbs;
    uint64_t id; /* The same in every process that opened the same file on this adapter. */
    struct vb_claim *claim;
    int file; /* Held so that the inode cannot pass to another file. */
};

static inline struct vb_xrc_domain *vb_xrc_domain_of(struct ibv_xrcd *xrcd)
{
    return VB_CONTAINER(xrcd, struct vb_xrc_domain, verbs);
}

struct ibv_xrcd *vb_xrc_domain_open(struct ibv_context *context, struct ibv_xrcd_init_attr *attr);
int vb_xrc_domain_close(struct ibv_xrcd *xrcd);
