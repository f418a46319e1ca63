/* The adapter lives in libibverbs, and this table is all that libmlx5 sees of it. */
#pragma once

#include "live/adapter/qp.h"

#include <infiniband/mlx5dv.h>

struct vb_provider {
    /* Whether the fabric has --direct-verbs. */
    bool (*offers_rings)(void);
    /* Sets errno, and gives the cause under --explain. Gives `error`. */
    int (*fail)(const char *verb, int error, const char *cause);
    /* These three give NULL and errno on failure. */
    struct ibv_cq_ex *(*create_cq)(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr,
                                   uint32_t cqe_bytes);
    struct ibv_qp *(*create_qp)(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr,
                                const struct vb_qp_extras *extras);
    struct mlx5dv_qp_ex *(*direct_batches)(struct ibv_qp_ex *qp);
    /* Fills in the part of `objects` that `type`, a single bit, names. Gives 0, or sets errno and
     * gives that.
     */
    int (*expose)(struct mlx5dv_obj *objects, uint64_t type);
};

VB_EXPORT extern const struct vb_provider verbena_provider;
