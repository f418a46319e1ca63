/* Completion queue entries in the mlx5 layout. */
#pragma once

#include <infiniband/mlx5dv.h>

struct vb_cqe_facts {
    struct ibv_wc wc; /* Its `wr_id` is as vb_wqe_id makes it. */
    struct ibv_wc_tm_info tag;
    uint64_t time_ns;
    bool is_tagged; /* It comes from a queue that matches tags. */
    bool is_receive;
    bool is_solicited;
};

/* All but the owner bit. */
struct mlx5_cqe64 vb_cqe_encode(const struct vb_cqe_facts *facts);
