/* Completion rings. */
#include "by_hand.h"

static void arm(struct rings *rings, uint32_t command)
{
    const uint64_t doorbell = (uint64_t)(command | rings->polled) << 32 | rings->cq.cqn;
    __atomic_store_n((uint64_t *)((char *)rings->cq.cq_uar + MLX5_CQ_DOORBELL), htobe64(doorbell),
                     __ATOMIC_RELEASE);
}

static void expect_completion_event(const struct end *end)
{
    for (const uint64_t start = now_ns(); !is_readable(end->cq->channel->fd);) {
        keep_waiting(start, "a completion event");
    }
    struct ibv_cq *cq = NULL;
    void *context = NULL;
    assert_int_equal(ibv_get_cq_event(end->cq->channel, &cq, &context), 0);
    assert_ptr_equal(cq, end->cq);
    ibv_ack_cq_events(cq, 1);
}

/* Returns once its CQE is in the ring. */
static void send_to(struct rings *rings, unsigned flags)
{
    struct end *sender = rings->end->peer;
    struct ibv_send_wr *wr = request(sender, IBV_WR_SEND, 0, 8);
    wr->send_flags |= flags;
    const uint16_t counter = post_receive_wqe(rings, span(rings->end, 0, 8));
    complete(sender, wr, IBV_WC_SUCCESS);
    await_cqe(rings, counter - rings->polled);
}

static void arming_fires_once_and_also_for_a_cqe_that_was_missed(void)
{
    struct rings rings = open_rings(start_loopback((struct shape){.with_channel = true}));
    arm(&rings, MLX5_CQ_DB_REQ_NOT);
    send_to(&rings, 0);
    expect_completion_event(rings.end);
    expect_cqe(&rings, MLX5_CQE_RESP_SEND, 0);
    send_to(&rings, 0);
    send_to(&rings, 0);
    assert_false(is_readable(rings.end->cq->channel->fd));
    arm(&rings, MLX5_CQ_DB_REQ_NOT);
    expect_completion_event(rings.end);
}

static void arming_for_solicited_cqes_passes_over_others(void)
{
    struct rings rings = open_rings(start_loopback((struct shape){.with_channel = true}));
    arm(&rings, MLX5_CQ_DB_REQ_NOT_SOL);
    send_to(&rings, 0);
    send_to(&rings, 0);
    assert_false(is_readable(rings.end->cq->channel->fd));
    send_to(&rings, IBV_SEND_SOLICITED);
    expect_completion_event(rings.end);
    for (uint16_t i = 0; i < 3; i++) {
        struct mlx5_cqe64 cqe = expect_cqe(&rings, MLX5_CQE_RESP_SEND, i);
        assert_int_equal(mlx5dv_get_cqe_se(&cqe), i == 2);
    }
}

static struct rings rings_with_small_cq(uint32_t flags, uint16_t cqe_size)
{
    struct ibv_cq_init_attr_ex attr = {
        .cqe = 3, .comp_mask = IBV_CQ_INIT_ATTR_MASK_FLAGS, .flags = flags};
    struct mlx5dv_cq_init_attr direct = {.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
                                         .cqe_size = cqe_size};
    struct ibv_cq_ex *cq = mlx5dv_create_cq(device(), &attr, &direct);
    assert_non_null(cq);
    struct rings rings = open_rings(start_loopback((struct shape){.cq = ibv_cq_ex_to_cq(cq)}));
    assert_int_equal(rings.cq.cqe_cnt, 4);
    assert_int_equal(rings.cq.cqe_size, cqe_size);
    return rings;
}

static void post_nop(struct rings *rings)
{
    const struct wqe nop = begin_wqe(rings, MLX5_OPCODE_NOP, SIGNALLED);
    post_wqe(rings, &nop);
}

static void a_ring_that_is_not_read_overruns(void)
{
    struct rings rings = rings_with_small_cq(0, 64);
    for (uint32_t i = 0; i < rings.cq.cqe_cnt; i++) {
        post_nop(&rings);
        await_cqe(&rings, i);
    }
    expect_no_event();
    post_nop(&rings);
    expect_event(IBV_EVENT_CQ_ERR, rings.end->cq);
    expect_cqe(&rings, MLX5_CQE_REQ, 0);
}

static void a_ring_that_ignores_overruns_needs_no_consumer_index(void)
{
    struct rings rings = rings_with_small_cq(IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN, 128);
    for (; rings.polled < 3 * rings.cq.cqe_cnt; rings.polled++) {
        post_nop(&rings);
        await_cqe(&rings, 0);
        assert_int_equal(be16toh(peek_cqe(&rings, 0)->wqe_counter), rings.polled);
    }
    expect_no_event();
}

static void verbs_still_poll_and_arm_a_queue_that_has_a_ring(void)
{
    struct end *end = start_loopback((struct shape){.depth = 2, .with_channel = true});
    const struct rings rings = open_rings(end);
    for (uint32_t i = 0; i < 3 * rings.cq.cqe_cnt; i++) {
        assert_int_equal(ibv_req_notify_cq(end->cq, 0), 0);
        const uint64_t id = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        expect_completion_event(end);
        expect_wc(end, id, IBV_WC_SUCCESS);
    }
    expect_send_arrives(end, 100);
    assert_int_equal(ibv_resize_cq(end->cq, 100), EOPNOTSUPP);
}

static void an_extended_poll_reads_the_ring(void)
{
    const struct rings rings = rings_with_small_cq(0, 64);
    struct ibv_cq_ex *cq = (struct ibv_cq_ex *)rings.end->cq;
    const uint64_t id = post(rings.end, request(rings.end, IBV_WR_RDMA_READ, 0, 24));
    await_cqe(&rings, 0);
    assert_int_equal(ibv_start_poll(cq, &(struct ibv_poll_cq_attr){0}), 0);
    assert_int_equal(cq->wr_id, id);
    assert_int_equal(ibv_wc_read_byte_len(cq), 24);
    assert_int_equal(ibv_next_poll(cq), ENOENT);
    ibv_end_poll(cq);
    assert_int_equal(be32toh(*rings.cq.dbrec), 1);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(arming_fires_once_and_also_for_a_cqe_that_was_missed)},
        {TEST(arming_for_solicited_cqes_passes_over_others)},
        {TEST(a_ring_that_is_not_read_overruns)},
        {TEST(a_ring_that_ignores_overruns_needs_no_consumer_index)},
        {TEST(verbs_still_poll_and_arm_a_queue_that_has_a_ring)},
        {TEST(an_extended_poll_reads_the_ring)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
