/* What releases of mlx5dv.h have added since 44, whose headers this may be built with. */
#pragma once

#include "base/compiler.h"

#include <infiniband/mlx5dv.h>

enum {
    VB_MLX5_CONTEXT_MASK_MAX_DC_RD_ATOM = 1 << 14,
    VB_MLX5_CONTEXT_MASK_OOO_RECV_WRS = 1 << 16,
    VB_MLX5_QP_CREATE_OOO_DP = 1 << 7,
};

/* A caller's struct has only as much of this as its `comp_mask` asks for. */
struct vb_mlx5_later_context {
    uint64_t max_dc_rd_atom;
    uint64_t max_dc_init_rd_atom;
    uint32_t reg_c0[2];
    struct vb_mlx5_ooo_receives {
        uint32_t max_rc;
        uint32_t max_xrc;
        uint32_t max_dct;
        uint32_t max_ud;
        uint32_t max_uc;
    } ooo_recv_wrs_caps;
};

static inline struct vb_mlx5_later_context *vb_mlx5_later_context(struct mlx5dv_context *context)
{
    const size_t end = offsetof(struct mlx5dv_context, crypto_caps) + sizeof context->crypto_caps;
    return (struct vb_mlx5_later_context *)((char *)context + vb_round_up(end, sizeof(uint64_t)));
}
