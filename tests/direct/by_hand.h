/* Working an end's rings by hand, as a program that uses direct verbs does. */
#pragma once

#include "fixture/traffic.h"

#include <infiniband/mlx5dv.h>

enum {
    SEGMENT = 16,
    SIGNALLED = MLX5_WQE_CTRL_CQ_UPDATE,
};

struct rings {
    struct end *end;
    struct mlx5dv_qp qp;
    struct mlx5dv_cq cq;
    struct mlx5dv_srq srq;
    uint16_t blocks_posted;
    uint16_t receives_posted;
    uint32_t polled;
};

struct wqe {
    union {
        struct mlx5_wqe_ctrl_seg control;
        uint8_t bytes[2 * KIB];
    };
    uint8_t segments;
};

/* For a rank other than the end's own, this gives only `end`. */
struct rings open_rings(struct end *end);

/* The WQE that would come next in the ring. A datagram's is addressed to the peer. */
struct wqe begin_wqe(const struct rings *rings, uint8_t opcode, uint8_t flags);
void add_bytes(struct wqe *wqe, const void *segments, size_t length);
void add_remote(struct wqe *wqe, const struct end *target, size_t offset);
void add_pointer(struct wqe *wqe, struct ibv_sge sge);
void add_inline(struct wqe *wqe, const void *data, uint32_t length);

/* These give the WQE's counter. The first updates the doorbell record, but does not ring. */
uint16_t write_wqe(struct rings *rings, const struct wqe *wqe);
uint16_t post_wqe(struct rings *rings, const struct wqe *wqe);
uint16_t post_send(struct rings *rings, uint8_t flags, size_t offset, uint32_t length);
void ring_doorbell(struct rings *rings);

/* To the queue pair's own receive ring. */
uint16_t post_receive_wqe(struct rings *rings, struct ibv_sge sge);

/* NULL while the next entry is the adapter's. */
const struct mlx5_cqe64 *peek_cqe(const struct rings *rings, uint32_t ahead);
void await_cqe(const struct rings *rings, uint32_t ahead);
struct mlx5_cqe64 expect_cqe(struct rings *rings, uint8_t opcode, uint16_t counter);
void expect_error_cqe(struct rings *rings, uint8_t opcode, uint16_t counter, uint8_t syndrome);

/* Long enough for an idle adapter to nap its longest, so that it does not see a store by luck. */
void let_adapter_doze(void);
