/* Posting an RDMA write and polling for its completion by loads and stores alone. The same code is
 * compiled for a CUDA kernel and for a CPU thread. */
#pragma once

#include <infiniband/mlx5dv.h>

#ifdef __CUDACC__
#define RING_CODE static __device__ inline
#define ring_barrier() __threadfence_system()
#else
#define RING_CODE static inline
#define ring_barrier() __sync_synchronize()
#endif

/* From mlx5dv_init_obj, with the pointers as whoever runs this code sees them. */
struct rings {
    struct mlx5dv_qp qp;
    struct mlx5dv_cq cq;
    uint32_t qp_number;
    uint32_t posted;
    uint32_t polled;
};

struct write_request {
    uint64_t address;
    uint64_t remote_address;
    uint32_t length;
    uint32_t key;
    uint32_t remote_key;
    bool notifies; /* It carries immediate data, and so completes a receive at the other end. */
};

/* The adapter is big-endian, and a GPU has no htobe32. */
RING_CODE uint32_t swap32(uint32_t x)
{
    return x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24;
}

RING_CODE uint64_t swap64(uint64_t x)
{
    return (uint64_t)swap32((uint32_t)x) << 32 | swap32((uint32_t)(x >> 32));
}

/* Three segments, which fit in one of the ring's 64-byte blocks. */
struct write_wqe {
    struct mlx5_wqe_ctrl_seg control;
    struct mlx5_wqe_raddr_seg remote;
    struct mlx5_wqe_data_seg data;
};

RING_CODE void post_write(struct rings *rings, const struct write_request *request)
{
    const uint32_t counter = rings->posted++ & 0xffff;
    const uint32_t opcode = request->notifies ? MLX5_OPCODE_RDMA_WRITE_IMM : MLX5_OPCODE_RDMA_WRITE;
    char *block = (char *)rings->qp.sq.buf + counter % rings->qp.sq.wqe_cnt * MLX5_SEND_WQE_BB;
    struct write_wqe *wqe = (struct write_wqe *)block;
    const uint32_t first_word = swap32(counter << 8 | opcode);
    const uint32_t second_word = swap32(rings->qp_number << 8 | sizeof *wqe / 16);

    memset(wqe, 0, sizeof *wqe);
    wqe->control.opmod_idx_opcode = first_word;
    wqe->control.qpn_ds = second_word;
    wqe->control.fm_ce_se = MLX5_WQE_CTRL_CQ_UPDATE;
    wqe->remote.raddr = swap64(request->remote_address);
    wqe->remote.rkey = swap32(request->remote_key);
    wqe->data.byte_count = swap32(request->length);
    wqe->data.lkey = swap32(request->key);
    wqe->data.addr = swap64(request->address);

    /* The WQE, then the doorbell record, then the doorbell, which takes the WQE's first 8 bytes. */
    ring_barrier();
    *(volatile uint32_t *)&rings->qp.dbrec[MLX5_SND_DBR] = swap32(rings->posted & 0xffff);
    ring_barrier();
    *(volatile uint64_t *)rings->qp.bf.reg = (uint64_t)second_word << 32 | first_word;
    ring_barrier();
}

enum {
    NO_COMPLETION = -1
};

/* Gives 0 for a success, the syndrome of a failure, or NO_COMPLETION. */
RING_CODE int poll_completion(struct rings *rings)
{
    const struct mlx5dv_cq *cq = &rings->cq;
    const char *end = (const char *)cq->buf + (rings->polled % cq->cqe_cnt + 1) * cq->cqe_size;
    const volatile struct mlx5_err_cqe *cqe = (const volatile struct mlx5_err_cqe *)end - 1;

    /* The owner bit flips with each lap of the ring. */
    const uint8_t op_own = cqe->op_own;
    const bool is_odd_lap = (rings->polled & cq->cqe_cnt) != 0;
    if (op_own >> 4 == MLX5_CQE_INVALID || (op_own & MLX5_CQE_OWNER_MASK) != is_odd_lap) {
        return NO_COMPLETION;
    }
    ring_barrier();
    const int result = op_own >> 4 == MLX5_CQE_REQ ? 0 : cqe->syndrome;
    *(volatile uint32_t *)cq->dbrec = swap32(++rings->polled & 0xffffff);
    return result;
}
