/* Out-of-order placement, for a fabric with --direct-verbs whose link reorders packets. */
#include "fixture/traffic.h"

#include <infiniband/mlx5dv.h>
#include <stdlib.h>

enum {
    CREATE_OOO_DP = 1 << 7, /* MLX5DV_QP_CREATE_OOO_DP, which older headers lack. */
    WORDS = 512,
    LONG_AT = 8 * KIB,
    LONG_BYTES = 100 * KIB,
};

static struct ibv_qp *try_out_of_order(const struct end *end, enum ibv_qp_type type)
{
    struct ibv_qp_init_attr_ex init = {.send_cq = end->cq,
                                       .recv_cq = end->cq,
                                       .cap = end->granted,
                                       .qp_type = type,
                                       .comp_mask = IBV_QP_INIT_ATTR_PD,
                                       .pd = end->pd};
    return mlx5dv_create_qp(
        device(), &init,
        &(struct mlx5dv_qp_init_attr){.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_QP_CREATE_FLAGS,
                                      .create_flags = CREATE_OOO_DP});
}

static const struct choice {
    const char *name;
    bool asks[2];
} choices[] = {{"both ends", {true, true}},
               {"sender", {true, false}},
               {"receiver", {false, true}},
               {"neither", {false, false}}};

static struct end *start_as_chosen(const struct choice *row)
{
    start_team(2);
    const struct shape shape = {.depth = 4 * WORDS};
    struct end *ends[] = {new_end(0, shape), new_end(1, shape)};
    struct end *own = ends[my_rank()];
    if (row->asks[my_rank()]) {
        own->qp = try_out_of_order(own, IBV_QPT_RC);
        assert_non_null(own->qp);
        own->qp_num = own->qp->qp_num;
        assert_int_equal(ibv_query_qp_data_in_order(own->qp, IBV_WR_RDMA_WRITE, 0), 0);
    }
    connect_ends(ends[0], ends[1]);
    return ends[0];
}

static void write_word(struct end *end, size_t index, uint64_t value)
{
    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, index * sizeof value, sizeof value);
    wr->sg_list->addr = (uintptr_t)&value;
    wr->send_flags = IBV_SEND_INLINE;
    post(end, wr);
}

static void writes_pass_each_other_only_if_both_ends_ask(void)
{
    const struct choice *row = current_row();
    struct end *end = start_as_chosen(row);
    if (turn_of(end->peer)) {
        post_receive(end->peer, 1, 0, 0);
    }
    if (turn_of(end)) {
        for (size_t index = 0; index < WORDS; index++) {
            write_word(end, index, 1);
            write_word(end, index, 2);
        }
        fill_pattern(end->buffer + LONG_AT, LONG_BYTES, 0);
        transfer(end, IBV_WR_RDMA_WRITE_WITH_IMM, LONG_AT, LONG_BYTES);
    } else {
        /* Whatever their order, all have landed by the time of this completion. */
        assert_int_equal(expect_wc(end->peer, 1, IBV_WC_SUCCESS).byte_len, LONG_BYTES);
        expect_pattern(end->peer->buffer + LONG_AT, LONG_BYTES, 0);
        const uint64_t *words = (const uint64_t *)end->peer->buffer;
        bool was_passed = false;
        for (size_t index = 0; index < WORDS; index++) {
            assert_in_range(words[index], 1, 2);
            was_passed |= words[index] == 1;
        }
        assert_int_equal(was_passed, row->asks[0] && row->asks[1]);
    }
    meet();
}

static void datagrams_cannot_ask(void)
{
    expect_errno(try_out_of_order(new_end(0, (struct shape){0}), IBV_QPT_UD), EOPNOTSUPP);
}

static void older_adapter_refuses(void)
{
    expect_errno(try_out_of_order(new_end(0, (struct shape){0}), IBV_QPT_RC), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(writes_pass_each_other_only_if_both_ends_ask), ROWS(choices)},
        {TEST(datagrams_cannot_ask)},
    };
    static const struct test refusal = {TEST(older_adapter_refuses)};
    return getenv("CONFORMANCE_OLDER_ADAPTER") != NULL
               ? run_tests_of(&refusal, 1, argc, argv)
               : run_tests_of(tests, COUNT(tests), argc, argv);
}
