/* Steps in making a queue pair, in this order. Each gives 0 or an errno value. */
#pragma once

#include "live/adapter/qp.h"

/* It also settles the type of a DC queue pair. */
int vb_qp_check_extras(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr,
                       const struct vb_qp_extras *extras);
int vb_qp_choose_features(struct vb_qp *qp, const struct ibv_qp_init_attr_ex *attr);
/* Once it holds its shared receive queue, if it has one. */
int vb_qp_grant_capacity(struct vb_qp *qp, const struct ibv_qp_cap *asked, bool receives);
