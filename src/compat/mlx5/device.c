/* Opening an adapter through direct verbs, and what it offers that way. */
#include "compat/mlx5/later.h"
#include "live/rings/provider.h"

#include <errno.h>

/* Middleware that is told yes goes on to use the rings. */
VB_EXPORT bool mlx5dv_is_supported(VB_UNUSED struct ibv_device *device)
{
    return verbena_provider.offers_rings();
}

VB_EXPORT struct ibv_context *mlx5dv_open_device(struct ibv_device *device,
                                                 struct mlx5dv_context_attr *attr)
{
    if (attr != NULL && attr->comp_mask != 0) {
        verbena_provider.fail(__func__, EINVAL, "comp_mask must be 0");
    } else if (attr != NULL && attr->flags != 0) {
        verbena_provider.fail(__func__, EOPNOTSUPP, "Verbena does not implement DEVX");
    } else if (!verbena_provider.offers_rings()) {
        verbena_provider.fail(__func__, EOPNOTSUPP, "the fabric lacks --direct-verbs");
    } else {
        return ibv_open_device(device);
    }
    return NULL;
}

static uint64_t query_later_features(const struct vb_context *context, uint64_t asked,
                                     struct vb_mlx5_later_context *out)
{
    const bool has_dc = vb_context_offers_dc(context);
    const struct vb_fabric *fabric = context->fabric;
    uint64_t answered = 0;
    if ((asked & VB_MLX5_CONTEXT_MASK_MAX_DC_RD_ATOM) != 0 && has_dc) {
        out->max_dc_rd_atom = vb_limit(fabric, VB_LIMIT_RD_ATOM, VB_MAX_RD_ATOMIC);
        out->max_dc_init_rd_atom = out->max_dc_rd_atom;
        answered |= VB_MLX5_CONTEXT_MASK_MAX_DC_RD_ATOM;
    }
    if ((asked & VB_MLX5_CONTEXT_MASK_OOO_RECV_WRS) != 0 &&
        vb_context_offers_out_of_order(context)) {
        out->ooo_recv_wrs_caps = (struct vb_mlx5_ooo_receives){
            .max_rc = vb_limit(fabric, VB_LIMIT_QP_WR, VB_MAX_OUT_OF_ORDER_RECEIVES),
            .max_dct = has_dc ? vb_limit(fabric, VB_LIMIT_SRQ_WR, VB_MAX_QP_WR) : 0};
        answered |= VB_MLX5_CONTEXT_MASK_OOO_RECV_WRS;
    }
    return answered;
}

/* Whatever is left out of `comp_mask` is absent. */
VB_EXPORT int mlx5dv_query_device(struct ibv_context *ctx_in, struct mlx5dv_context *attrs_out)
{
    attrs_out->version = 0;
    attrs_out->flags = 0;
    attrs_out->comp_mask = query_later_features(vb_context_of(ctx_in), attrs_out->comp_mask,
                                                vb_mlx5_later_context(attrs_out));
    return 0;
}

VB_EXPORT struct ibv_dm *mlx5dv_alloc_dm(struct ibv_context *context,
                                         struct ibv_alloc_dm_attr *dm_attr,
                                         struct mlx5dv_alloc_dm_attr *mlx5_dm_attr)
{
    if (mlx5_dm_attr != NULL &&
        (mlx5_dm_attr->comp_mask != 0 || mlx5_dm_attr->type != MLX5DV_DM_TYPE_MEMIC)) {
        verbena_provider.fail(__func__, EOPNOTSUPP, "the only device memory is MEMIC");
        return NULL;
    }
    return ibv_alloc_dm(context, dm_attr);
}
