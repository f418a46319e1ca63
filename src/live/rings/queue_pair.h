/* What direct verbs keep for a queue pair. */
#pragma once

#include "live/adapter/qp.h"

#include <infiniband/mlx5dv.h>

/* These two need the control lock. */

/* Gives 0 or an errno value. */
int vb_qp_rings_open(struct vb_qp *qp, struct mlx5dv_qp *out);
/* What the mlx5dv_wr_* calls take, or NULL. */
struct mlx5dv_qp_ex *vb_qp_direct_batches(struct vb_qp *qp);

/* For each receive completion on its way to a ring, under the completion queue's lock. */
void vb_qp_rings_complete_receive(struct ibv_wc *wc);
