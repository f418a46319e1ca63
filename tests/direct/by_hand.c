#include "by_hand.h"

#include <unistd.h>

struct rings open_rings(struct end *end)
{
    struct rings rings = {.end = end};
    struct mlx5dv_obj objects = {
        .qp = {end->qp, &rings.qp}, .cq = {end->cq, &rings.cq}, .srq = {end->srq, &rings.srq}};
    const uint64_t types = MLX5DV_OBJ_QP | MLX5DV_OBJ_CQ | (end->srq != NULL ? MLX5DV_OBJ_SRQ : 0);
    if (is_mine(end)) {
        assert_int_equal(mlx5dv_init_obj(&objects, types), 0);
    }
    return rings;
}

void add_bytes(struct wqe *wqe, const void *segments, size_t length)
{
    memcpy(wqe->bytes + (size_t)wqe->segments * SEGMENT, segments, length);
    wqe->segments += (length + SEGMENT - 1) / SEGMENT;
    wqe->control.qpn_ds = htobe32((be32toh(wqe->control.qpn_ds) & ~0xffU) | wqe->segments);
}

static void add_address(struct wqe *wqe, const struct end *end)
{
    struct mlx5dv_ah ah = {0};
    struct mlx5dv_obj objects = {.ah = {end->ah, &ah}};
    assert_int_equal(mlx5dv_init_obj(&objects, MLX5DV_OBJ_AH), 0);
    struct mlx5_wqe_av av = *ah.av;
    av.key.qkey.qkey = htobe32(QKEY);
    av.dqp_dct = htobe32(end->peer->qp_num | MLX5_EXTENDED_UD_AV);
    add_bytes(wqe, &av, sizeof av);
}

struct wqe begin_wqe(const struct rings *rings, uint8_t opcode, uint8_t flags)
{
    struct wqe wqe = {.bytes = {0}, .segments = 1};
    mlx5dv_set_ctrl_seg(&wqe.control, rings->blocks_posted, opcode, 0, rings->end->qp_num, flags, 1,
                        0, 0);
    if (rings->end->qp->qp_type == IBV_QPT_UD) {
        add_address(&wqe, rings->end);
    }
    return wqe;
}

void add_remote(struct wqe *wqe, const struct end *target, size_t offset)
{
    const struct mlx5_wqe_raddr_seg remote = {.raddr = htobe64(target->iova + offset),
                                              .rkey = htobe32(target->rkey)};
    add_bytes(wqe, &remote, sizeof remote);
}

void add_pointer(struct wqe *wqe, struct ibv_sge sge)
{
    struct mlx5_wqe_data_seg pointer;
    mlx5dv_set_data_seg(&pointer, sge.length, sge.lkey, sge.addr);
    add_bytes(wqe, &pointer, sizeof pointer);
}

void add_inline(struct wqe *wqe, const void *data, uint32_t length)
{
    struct {
        __be32 count;
        uint8_t bytes[KIB];
    } segment = {.count = htobe32(length | MLX5_INLINE_SEG)};
    memcpy(segment.bytes, data, length);
    add_bytes(wqe, &segment, sizeof segment.count + length);
}

uint16_t write_wqe(struct rings *rings, const struct wqe *wqe)
{
    const uint16_t counter = rings->blocks_posted;
    for (size_t done = 0; done < (size_t)wqe->segments * SEGMENT; done += MLX5_SEND_WQE_BB) {
        const size_t block = rings->blocks_posted++ % rings->qp.sq.wqe_cnt;
        memcpy((char *)rings->qp.sq.buf + block * rings->qp.sq.stride, wqe->bytes + done,
               MLX5_SEND_WQE_BB);
    }
    __atomic_store_n(&rings->qp.dbrec[MLX5_SND_DBR], htobe32(rings->blocks_posted),
                     __ATOMIC_RELEASE);
    return counter;
}

void ring_doorbell(struct rings *rings)
{
    const uint64_t value = htobe64((uint64_t)rings->blocks_posted << 40 | rings->end->qp_num << 8);
    __atomic_store_n((uint64_t *)rings->qp.bf.reg, value, __ATOMIC_RELEASE);
}

uint16_t post_wqe(struct rings *rings, const struct wqe *wqe)
{
    const uint16_t counter = write_wqe(rings, wqe);
    ring_doorbell(rings);
    return counter;
}

uint16_t post_send(struct rings *rings, uint8_t flags, size_t offset, uint32_t length)
{
    struct wqe wqe = begin_wqe(rings, MLX5_OPCODE_SEND, flags);
    add_pointer(&wqe, span(rings->end, offset, length));
    return post_wqe(rings, &wqe);
}

uint16_t post_receive_wqe(struct rings *rings, struct ibv_sge sge)
{
    const uint16_t counter = rings->receives_posted++;
    const size_t offset = (size_t)(counter % rings->qp.rq.wqe_cnt) * rings->qp.rq.stride;
    struct mlx5_wqe_data_seg *list = (void *)((char *)rings->qp.rq.buf + offset);
    mlx5dv_set_data_seg(&list[0], sge.length, sge.lkey, sge.addr);
    mlx5dv_set_data_seg(&list[1], 0, MLX5_INVALID_LKEY, 0);
    __atomic_store_n(&rings->qp.dbrec[MLX5_RCV_DBR], htobe32(rings->receives_posted),
                     __ATOMIC_RELEASE);
    return counter;
}

const struct mlx5_cqe64 *peek_cqe(const struct rings *rings, uint32_t ahead)
{
    const uint32_t index = rings->polled + ahead;
    const size_t end = (size_t)(index % rings->cq.cqe_cnt + 1) * rings->cq.cqe_size;
    const struct mlx5_cqe64 *cqe = (const struct mlx5_cqe64 *)((char *)rings->cq.buf + end) - 1;
    const uint8_t op_own = __atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE);
    const bool is_odd_lap = (index & rings->cq.cqe_cnt) != 0;
    return op_own >> 4 != MLX5_CQE_INVALID && (op_own & MLX5_CQE_OWNER_MASK) == is_odd_lap ? cqe
                                                                                           : NULL;
}

void await_cqe(const struct rings *rings, uint32_t ahead)
{
    for (const uint64_t start = now_ns(); peek_cqe(rings, ahead) == NULL;) {
        keep_waiting(start, "a CQE");
    }
}

struct mlx5_cqe64 expect_cqe(struct rings *rings, uint8_t opcode, uint16_t counter)
{
    await_cqe(rings, 0);
    const struct mlx5_cqe64 cqe = *peek_cqe(rings, 0);
    __atomic_store_n(rings->cq.dbrec, htobe32(++rings->polled & 0xffffff), __ATOMIC_RELEASE);
    assert_int_equal(cqe.op_own >> 4, opcode);
    assert_int_equal(be16toh(cqe.wqe_counter), counter);
    assert_int_equal(be32toh(cqe.sop_drop_qpn) & 0xffffff, rings->end->qp_num);
    return cqe;
}

void expect_error_cqe(struct rings *rings, uint8_t opcode, uint16_t counter, uint8_t syndrome)
{
    const struct mlx5_cqe64 cqe = expect_cqe(rings, opcode, counter);
    assert_int_equal(((const uint8_t *)&cqe)[offsetof(struct mlx5_err_cqe, syndrome)], syndrome);
}

void let_adapter_doze(void)
{
    usleep(20 * 1000);
}
