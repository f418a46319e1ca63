/* Tag matching through the rings: commands in a send ring, and what CQEs say of tags. */
#include "by_hand.h"

#include <infiniband/tm_types.h>

/* mlx5dv.h has no names for these. */
enum {
    APPEND = 1 << 4,
    REMOVE = 2 << 4,
    WITH_CQE_AND_COUNT = 0xc0,

    UNEXPECTED = 3,
    APPENDED = 5,
    REMOVED = 6,
    CONSUMED_WITH_DATA = 10,

    LENGTH = 200,
};

struct receiver {
    struct rings rings;
    uint16_t unexpected;
};

/* The end's queue pair is replaced by one with a queue that matches tags. */
static struct receiver start_receiver(void)
{
    if (on_ethernet()) {
        skip_because("tags are matched on InfiniBand only");
    }
    struct end *end = new_loopback((struct shape){0});
    struct ibv_srq_init_attr_ex queue = {.attr = {.max_wr = 4, .max_sge = 1},
                                         .comp_mask = IBV_SRQ_INIT_ATTR_TYPE |
                                                      IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_CQ |
                                                      IBV_SRQ_INIT_ATTR_TM,
                                         .srq_type = IBV_SRQT_TM,
                                         .pd = end->pd,
                                         .cq = end->cq,
                                         .tm_cap = {.max_num_tags = 4, .max_ops = 8}};
    end->srq = ibv_create_srq_ex(device(), &queue);
    assert_non_null(end->srq);
    struct ibv_qp_init_attr shape = {.send_cq = end->cq,
                                     .recv_cq = end->cq,
                                     .srq = end->srq,
                                     .cap = {.max_send_wr = 8},
                                     .qp_type = IBV_QPT_RC};
    end->qp = ibv_create_qp(end->pd, &shape);
    assert_non_null(end->qp);
    end->qp_num = end->qp->qp_num;
    connect_ends(end, end->peer);
    return (struct receiver){.rings = open_rings(end)};
}

/* A tag's buffer lies at that many lengths into the end's. Gives whether the command succeeded. */
static bool command(struct receiver *receiver, uint8_t opcode, uint16_t index, uint64_t tag)
{
    struct rings *rings = &receiver->rings;
    const struct mlx5_wqe_tm_seg segment = {.opcode = opcode,
                                            .flags = WITH_CQE_AND_COUNT,
                                            .index = htobe16(index),
                                            .sw_cnt = htobe16(receiver->unexpected),
                                            .append_tag = htobe64(tag),
                                            .append_mask = UINT64_MAX};
    struct wqe wqe = begin_wqe(rings, MLX5_OPCODE_TAG_MATCHING, 0);
    add_bytes(&wqe, &segment, sizeof segment);
    add_pointer(&wqe, span(rings->end, tag * LENGTH, LENGTH));
    const struct mlx5_cqe64 cqe = expect_cqe(rings, MLX5_CQE_NO_PACKET, post_wqe(rings, &wqe));
    assert_int_equal(cqe.app_op, opcode == APPEND ? APPENDED : REMOVED);
    return (be32toh(cqe.tm_cqe.success) & MLX5_TMC_SUCCESS) != 0;
}

static void send_tagged(struct end *sender, uint64_t tag)
{
    const struct ibv_tmh header = {
        .opcode = IBV_TMH_EAGER, .app_ctx = htobe32(77), .tag = htobe64(tag)};
    memcpy(sender->buffer, &header, sizeof header);
    fill_pattern(sender->buffer + sizeof header, LENGTH, (uint32_t)tag);
    transfer(sender, IBV_WR_SEND, 0, sizeof header + LENGTH);
}

static void expect_match(struct receiver *receiver, uint64_t tag, uint16_t index)
{
    const struct end *end = receiver->rings.end;
    send_tagged(end->peer, tag);
    const struct mlx5_cqe64 cqe = expect_cqe(&receiver->rings, MLX5_CQE_RESP_SEND, index);
    assert_int_equal(cqe.app_op, CONSUMED_WITH_DATA);
    assert_int_equal(be16toh(cqe.app_info), index);
    assert_int_equal(be64toh(cqe.tmh.tag), tag);
    assert_int_equal(be32toh(cqe.tmh.app_ctx), 77);
    assert_int_equal(be32toh(cqe.byte_cnt), LENGTH);
    expect_pattern(end->buffer + tag * LENGTH, LENGTH, (uint32_t)tag);
}

static void a_match_names_the_index_that_the_append_before_gave(void)
{
    struct receiver receiver = start_receiver();
    assert_true(command(&receiver, APPEND, 3, 10));
    assert_true(command(&receiver, APPEND, 1, 11));
    expect_match(&receiver, 11, 3);
    expect_match(&receiver, 10, 0);
}

static void removing_a_tag_that_has_matched_spares_the_next(void)
{
    struct receiver receiver = start_receiver();
    command(&receiver, APPEND, 1, 10);
    expect_match(&receiver, 10, 0);
    command(&receiver, APPEND, 2, 11);
    assert_false(command(&receiver, REMOVE, 0, 0));
    expect_match(&receiver, 11, 1);
}

static void a_message_for_a_removed_tag_is_unexpected(void)
{
    struct receiver receiver = start_receiver();
    struct rings *rings = &receiver.rings;
    const struct ibv_sge sge = span(rings->end, 0, 2 * LENGTH);
    mlx5dv_set_data_seg((void *)((char *)rings->srq.buf + SEGMENT), sge.length, sge.lkey, sge.addr);
    __atomic_store_n(rings->srq.dbrec, htobe32(1), __ATOMIC_RELEASE);

    command(&receiver, APPEND, 1, 10);
    assert_true(command(&receiver, REMOVE, 0, 0));
    send_tagged(rings->end->peer, 10);
    assert_int_equal(expect_cqe(rings, MLX5_CQE_RESP_SEND, 0).app_op, UNEXPECTED);
    expect_pattern(rings->end->buffer + sizeof(struct ibv_tmh), LENGTH, 10);

    receiver.unexpected = 1;
    command(&receiver, APPEND, 2, 11);
    expect_match(&receiver, 11, 1);
}

static void a_command_without_a_tag_list_is_a_bad_wqe(void)
{
    struct rings rings = open_rings(start_loopback((struct shape){0}));
    struct wqe wqe = begin_wqe(&rings, MLX5_OPCODE_TAG_MATCHING, 0);
    add_bytes(&wqe, &(struct mlx5_wqe_tm_seg){0}, sizeof(struct mlx5_wqe_tm_seg));
    expect_error_cqe(&rings, MLX5_CQE_REQ_ERR, post_wqe(&rings, &wqe),
                     MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(a_match_names_the_index_that_the_append_before_gave)},
        {TEST(removing_a_tag_that_has_matched_spares_the_next)},
        {TEST(a_message_for_a_removed_tag_is_unexpected)},
        {TEST(a_command_without_a_tag_list_is_a_bad_wqe)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
