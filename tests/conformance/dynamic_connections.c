/* DC initiators and targets, for a fabric with --direct-verbs. */
#include "fixture/traffic.h"

#include <infiniband/mlx5dv.h>
#include <stdlib.h>

#define DC_KEY UINT64_C(0x1122334455667788)

enum {
    OPERATIONS = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ |
                 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD,
    TO_INIT = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT,
    TO_RTR = IBV_QP_STATE | IBV_QP_PATH_MTU | IBV_QP_AV,
};

static struct ibv_qp *try_dc(const struct end *end, enum mlx5dv_dc_type type, struct ibv_srq *srq)
{
    struct ibv_qp_init_attr_ex init = {.send_cq = end->cq,
                                       .recv_cq = end->cq,
                                       .srq = srq,
                                       .qp_type = IBV_QPT_DRIVER,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD,
                                       .pd = end->pd};
    struct mlx5dv_qp_init_attr extra = {.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_DC,
                                        .dc_init_attr.dc_type = type};
    if (type == MLX5DV_DCTYPE_DCT) {
        extra.dc_init_attr.dct_access_key = DC_KEY;
    } else {
        init.cap = (struct ibv_qp_cap){.max_send_wr = DEFAULT_DEPTH, .max_send_sge = 1};
        init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
        init.send_ops_flags = OPERATIONS;
    }
    return mlx5dv_create_qp(device(), &init, &extra);
}

static void bring_up_initiator(struct end *end)
{
    assert_int_equal(modify_to(end, IBV_QPS_INIT, TO_INIT), 0);
    assert_int_equal(modify_to(end, IBV_QPS_RTR, TO_RTR), 0);
    assert_int_equal(modify_to(end, IBV_QPS_RTS, required_mask(IBV_QPT_RC, IBV_QPS_RTS)), 0);
}

static struct end *start_dc(int rank, enum mlx5dv_dc_type type)
{
    struct end *end = new_end(rank, (struct shape){.with_srq = true, .timeout = SHORT_TIMEOUT});
    if (is_mine(end)) {
        end->qp = try_dc(end, type, end->srq);
        assert_non_null(end->qp);
        end->attr.ah_attr = end->path_here;
        if (type == MLX5DV_DCTYPE_DCI) {
            bring_up_initiator(end);
        } else {
            assert_int_equal(modify_to(end, IBV_QPS_INIT, TO_INIT | IBV_QP_ACCESS_FLAGS), 0);
            assert_int_equal(modify_to(end, IBV_QPS_RTR, TO_RTR | IBV_QP_MIN_RNR_TIMER), 0);
        }
        end->qp_num = end->qp->qp_num;
    }
    meet();
    return end;
}

struct order {
    enum ibv_wr_opcode opcode;
    const struct end *target;
    uint32_t offset; /* In both buffers. */
    uint32_t length;
    uint64_t key_error; /* Each is added to the right value. */
    uint32_t number_error;
    uint32_t rkey_error;
};

/* The handle is destroyed at once, as it may be. */
static void post_order(struct end *end, struct order order)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
    struct ibv_ah_attr path = order.target->path_here;
    struct ibv_ah *ah = ibv_create_ah(end->pd, &path);
    const uint32_t rkey = order.target->rkey + order.rkey_error;
    const uint64_t address = order.target->iova + order.offset;
    ibv_wr_start(qp);
    qp->wr_id = order.offset;
    qp->wr_flags = IBV_SEND_SIGNALED;
    if (order.opcode == IBV_WR_SEND) {
        ibv_wr_send(qp);
    } else if (order.opcode == IBV_WR_RDMA_WRITE) {
        ibv_wr_rdma_write(qp, rkey, address);
    } else if (order.opcode == IBV_WR_RDMA_READ) {
        ibv_wr_rdma_read(qp, rkey, address);
    } else {
        ibv_wr_atomic_fetch_add(qp, rkey, address, 1);
    }
    mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), ah,
                          order.target->qp_num + order.number_error, DC_KEY + order.key_error);
    ibv_wr_set_sge(qp, end->mr->lkey, end->iova + order.offset, order.length);
    assert_int_equal(ibv_wr_complete(qp), 0);
    assert_int_equal(ibv_destroy_ah(ah), 0);
}

static void carry_out(struct end *end, struct order order, enum ibv_wc_status status)
{
    post_order(end, order);
    expect_wc(end, order.offset, status);
}

static void one_initiator_reaches_several_targets(void)
{
    start_team(3);
    struct end *initiator = start_dc(0, MLX5DV_DCTYPE_DCI);
    struct end *targets[] = {start_dc(1, MLX5DV_DCTYPE_DCT), start_dc(2, MLX5DV_DCTYPE_DCT)};
    if (turn_of(initiator)) {
        fill_pattern(initiator->buffer, 40 * KIB, 0);
        for (uint32_t i = 0; i < 8; i++) {
            post_order(
                initiator,
                (struct order){.opcode = IBV_WR_RDMA_WRITE, targets[i % 2], i * 5 * KIB, 5 * KIB});
        }
        for (uint32_t i = 0; i < 8; i++) {
            expect_wc(initiator, i * 5 * KIB, IBV_WC_SUCCESS);
        }
        carry_out(initiator, (struct order){.opcode = IBV_WR_RDMA_READ, targets[0], 0, 10 * KIB},
                  IBV_WC_SUCCESS);
        expect_pattern(initiator->buffer, 5 * KIB, 0);
        expect_bytes(initiator->buffer + 5 * KIB, 5 * KIB, 0);
    }
    if (turn_of(targets[1])) {
        expect_bytes(targets[1]->buffer + 30 * KIB, 5 * KIB, 0);
        expect_pattern(targets[1]->buffer + 35 * KIB, 5 * KIB, 35 * KIB);
    }
    meet();
}

static void several_initiators_use_one_target_at_once(void)
{
    enum {
        ROUNDS = 500
    };
    start_team(3);
    struct end *target = start_dc(0, MLX5DV_DCTYPE_DCT);
    struct end *initiators[] = {start_dc(1, MLX5DV_DCTYPE_DCI), start_dc(2, MLX5DV_DCTYPE_DCI)};
    for (int round = 0; !is_mine(target) && round < ROUNDS; round++) {
        carry_out(initiators[my_rank() - 1],
                  (struct order){.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, target, 0, 8},
                  IBV_WC_SUCCESS);
    }
    if (turn_of(target)) {
        assert_int_equal(*(uint64_t *)target->buffer, 2 * ROUNDS);
    }
}

static void send_waits_for_a_receive_and_names_its_sender(void)
{
    start_team(2);
    struct end *target = start_dc(0, MLX5DV_DCTYPE_DCT);
    struct end *initiator = start_dc(1, MLX5DV_DCTYPE_DCI);
    static const uint32_t lengths[] = {8, 3 * KIB, 50 * KIB};
    for (size_t i = 0; i < COUNT(lengths); i++) {
        if (turn_of(initiator)) {
            fill_pattern(initiator->buffer, lengths[i], i);
            post_order(initiator, (struct order){.opcode = IBV_WR_SEND, target, 0, lengths[i]});
        }
        if (turn_of(target)) {
            post_receive(target, i, 0, lengths[i]);
            const struct ibv_wc wc = expect_wc(target, i, IBV_WC_SUCCESS);
            assert_int_equal(wc.byte_len, lengths[i]);
            assert_int_equal(wc.src_qp, initiator->qp_num);
            assert_int_equal(wc.slid, initiator->path_here.dlid);
            expect_pattern(target->buffer, lengths[i], i);
            expect_no_event();
        } else {
            expect_wc(initiator, 0, IBV_WC_SUCCESS);
        }
    }
    meet();
}

static const struct mistake {
    const char *name;
    struct order order;
    enum ibv_wc_status status;
} mistakes[] = {
    {"DC key",
     {.opcode = IBV_WR_RDMA_WRITE, .key_error = UINT64_C(1) << 40},
     IBV_WC_REM_ACCESS_ERR},
    {"rkey", {.opcode = IBV_WR_RDMA_WRITE, .rkey_error = 1}, IBV_WC_REM_ACCESS_ERR},
    {"number", {.opcode = IBV_WR_RDMA_WRITE, .number_error = 5000}, IBV_WC_RETRY_EXC_ERR},
    {"alignment", {.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD, .offset = 4}, IBV_WC_REM_INV_REQ_ERR},
    {"short receive", {.opcode = IBV_WR_SEND}, IBV_WC_REM_INV_REQ_ERR},
};

static void mistake_fails_the_initiator_and_spares_the_target(void)
{
    const struct mistake *row = current_row();
    start_team(2);
    struct end *initiator = start_dc(0, MLX5DV_DCTYPE_DCI);
    struct end *target = start_dc(1, MLX5DV_DCTYPE_DCT);
    if (turn_of(target)) {
        post_receive(target, 1, 0, 4);
    }
    if (turn_of(initiator)) {
        const struct order good = {.opcode = IBV_WR_RDMA_WRITE, target, KIB, 8};
        struct order bad = row->order;
        bad.target = target;
        bad.length = 8;
        fill_pattern(initiator->buffer, 2 * KIB, 0);
        carry_out(initiator, bad, row->status);
        carry_out(initiator, good, IBV_WC_WR_FLUSH_ERR);
        step_to(initiator, IBV_QPS_RESET);
        bring_up_initiator(initiator);
        carry_out(initiator, good, IBV_WC_SUCCESS);
    }
    if (turn_of(target)) {
        expect_bytes(target->buffer, KIB, 0);
        expect_pattern(target->buffer + KIB, 8, KIB);
        assert_int_equal(query_qp(target).qp_state, IBV_QPS_RTR);
    }
}

static void each_role_keeps_to_its_own(void)
{
    struct end *initiator = start_dc(0, MLX5DV_DCTYPE_DCI);
    struct end *target = start_dc(0, MLX5DV_DCTYPE_DCT);
    expect_errno(try_dc(target, MLX5DV_DCTYPE_DCT, NULL), EINVAL);
    assert_int_equal(modify_to(target, IBV_QPS_RTS, IBV_QP_STATE), EINVAL);

    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(initiator->qp);
    ibv_wr_start(qp);
    ibv_wr_send(qp);
    assert_int_equal(ibv_wr_complete(qp), EINVAL); /* It has no address. */
    carry_out(initiator, (struct order){.opcode = IBV_WR_SEND, initiator, 0, 8},
              IBV_WC_RETRY_EXC_ERR);

    step_to(initiator, IBV_QPS_RESET);
    assert_int_equal(modify_to(initiator, IBV_QPS_INIT, TO_INIT | IBV_QP_ACCESS_FLAGS), EINVAL);
    bring_up_initiator(initiator);
    carry_out(initiator, (struct order){.opcode = IBV_WR_RDMA_WRITE, target, 0, 8}, IBV_WC_SUCCESS);
    assert_int_equal(ibv_destroy_qp(target->qp), 0);
    carry_out(initiator, (struct order){.opcode = IBV_WR_RDMA_WRITE, target, 0, 8},
              IBV_WC_RETRY_EXC_ERR);
}

static void is_refused_without_the_direct_path(void)
{
    struct end *end = new_end(0, (struct shape){.with_srq = true});
    expect_errno(try_dc(end, MLX5DV_DCTYPE_DCI, NULL), EOPNOTSUPP);
    expect_errno(try_dc(end, MLX5DV_DCTYPE_DCT, end->srq), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(one_initiator_reaches_several_targets)},
        {TEST(several_initiators_use_one_target_at_once)},
        {TEST(send_waits_for_a_receive_and_names_its_sender)},
        {TEST(mistake_fails_the_initiator_and_spares_the_target), ROWS(mistakes)},
        {TEST(each_role_keeps_to_its_own)},
    };
    static const struct test refusal = {TEST(is_refused_without_the_direct_path)};
    return getenv("CONFORMANCE_PACKETS") != NULL ? run_tests_of(&refusal, 1, argc, argv)
                                                 : run_tests_of(tests, COUNT(tests), argc, argv);
}
