/* Making queues through direct verbs, and showing their rings. */
#include "compat/mlx5/later.h"
#include "live/rings/provider.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    KNOWN_CQ_ATTRIBUTES = MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE | MLX5DV_CQ_INIT_ATTR_MASK_FLAGS |
                          MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
    KNOWN_QP_ATTRIBUTES = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS | MLX5DV_QP_INIT_ATTR_MASK_DC |
                          MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS |
                          MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS,
    /* An adapter may always put data in its buffer rather than in the CQE, and this one does. */
    SCATTER_FLAGS = MLX5DV_QP_CREATE_DISABLE_SCATTER_TO_CQE | MLX5DV_QP_CREATE_ALLOW_SCATTER_TO_CQE,
};

static long cqe_bytes(const struct mlx5dv_cq_init_attr *attr)
{
    if ((attr->comp_mask & MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE) != 0) {
        return attr->cqe_size;
    }
    const char *chosen = getenv("MLX5_CQE_SIZE");
    return chosen != NULL ? strtol(chosen, NULL, 10) : (long)sizeof(struct mlx5_cqe64);
}

static int check_cq(const struct mlx5dv_cq_init_attr *attr, long bytes)
{
    static const char verb[] = "mlx5dv_create_cq";
    if ((attr->comp_mask & ~(uint64_t)KNOWN_CQ_ATTRIBUTES) != 0) {
        return verbena_provider.fail(verb, EINVAL, "comp_mask has an unknown bit");
    }
    if (bytes != 64 && bytes != 128) {
        return verbena_provider.fail(verb, EINVAL, "a CQE has 64 or 128 bytes");
    }
    if ((attr->comp_mask & MLX5DV_CQ_INIT_ATTR_MASK_COMPRESSED_CQE) != 0 ||
        ((attr->comp_mask & MLX5DV_CQ_INIT_ATTR_MASK_FLAGS) != 0 && attr->flags != 0)) {
        return verbena_provider.fail(verb, EOPNOTSUPP, "CQEs are neither compressed nor padded");
    }
    return 0;
}

VB_EXPORT struct ibv_cq_ex *mlx5dv_create_cq(struct ibv_context *context,
                                             struct ibv_cq_init_attr_ex *cq_attr,
                                             struct mlx5dv_cq_init_attr *mlx5_cq_attr)
{
    static const struct mlx5dv_cq_init_attr none;
    const struct mlx5dv_cq_init_attr *attr = mlx5_cq_attr != NULL ? mlx5_cq_attr : &none;
    const long bytes = cqe_bytes(attr);
    return check_cq(attr, bytes) == 0
               ? verbena_provider.create_cq(context, cq_attr, (uint32_t)bytes)
               : NULL;
}

static int choose_extras(const struct mlx5dv_qp_init_attr *attr, struct vb_qp_extras *extras)
{
    static const char verb[] = "mlx5dv_create_qp";
    const uint64_t given = attr->comp_mask;
    const uint32_t flags =
        (given & MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS) != 0 ? attr->create_flags : 0;
    if ((given & ~(uint64_t)KNOWN_QP_ATTRIBUTES) != 0 || (flags & SCATTER_FLAGS) == SCATTER_FLAGS) {
        return verbena_provider.fail(
            verb, EINVAL,
            "comp_mask has an unknown bit, or scatter to CQE is both allowed and disabled");
    }
    if ((flags & ~(uint32_t)(SCATTER_FLAGS | VB_MLX5_QP_CREATE_OOO_DP)) != 0 ||
        (given & MLX5DV_QP_INIT_ATTR_MASK_DCI_STREAMS) != 0 ||
        ((given & MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS) != 0 && attr->send_ops_flags != 0)) {
        return verbena_provider.fail(verb, EOPNOTSUPP,
                                     "there are no DCI streams or send_ops_flags, and no "
                                     "create_flags but OOO_DP and those for scatter to CQE");
    }
    extras->out_of_order = (flags & VB_MLX5_QP_CREATE_OOO_DP) != 0;
    if ((given & MLX5DV_QP_INIT_ATTR_MASK_DC) == 0) {
        return 0;
    }
    switch (attr->dc_init_attr.dc_type) {
    case MLX5DV_DCTYPE_DCI:
        extras->dc = VB_DC_INITIATOR;
        return 0;
    case MLX5DV_DCTYPE_DCT:
        extras->dc = VB_DC_TARGET;
        extras->dc_key = attr->dc_init_attr.dct_access_key;
        return 0;
    default:
        return verbena_provider.fail(verb, EINVAL, "dc_type is neither DCI nor DCT");
    }
}

VB_EXPORT struct ibv_qp *mlx5dv_create_qp(struct ibv_context *context,
                                          struct ibv_qp_init_attr_ex *qp_attr,
                                          struct mlx5dv_qp_init_attr *mlx5_qp_attr)
{
    struct vb_qp_extras extras = {0};
    if (mlx5_qp_attr != NULL && choose_extras(mlx5_qp_attr, &extras) != 0) {
        return NULL;
    }
    return verbena_provider.create_qp(context, qp_attr, &extras);
}

VB_EXPORT struct mlx5dv_qp_ex *mlx5dv_qp_ex_from_ibv_qp_ex(struct ibv_qp_ex *qp)
{
    /* perftest passes on the NULL that ibv_qp_to_qp_ex gives for a DC target. */
    return qp != NULL ? verbena_provider.direct_batches(qp) : NULL;
}

static int refuse_without_option(void)
{
    static atomic_flag has_said = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_said)) {
        fputs("verbena: mlx5dv_init_obj needs a fabric that was started with --direct-verbs\n",
              stderr);
    }
    errno = EOPNOTSUPP;
    return EOPNOTSUPP;
}

VB_EXPORT int mlx5dv_init_obj(struct mlx5dv_obj *obj, uint64_t obj_type)
{
    int error = verbena_provider.offers_rings() ? 0 : refuse_without_option();
    for (uint64_t left = obj_type; error == 0 && left != 0; left &= left - 1) {
        error = verbena_provider.expose(obj, left & -left);
    }
    return error;
}
