/* The ibv_wr_* interface. */
#include "fixture/traffic.h"

static const struct shape reliable = {
    .send_ops = IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM | IBV_QP_EX_WITH_RDMA_WRITE |
                IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_RDMA_READ |
                IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD |
                IBV_QP_EX_WITH_BIND_MW | IBV_QP_EX_WITH_LOCAL_INV | IBV_QP_EX_WITH_SEND_WITH_INV};

static struct ibv_qp_ex *start_batch(const struct end *end)
{
    struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);
    assert_non_null(qp);
    ibv_wr_start(qp);
    qp->wr_id = 0;
    qp->wr_flags = IBV_SEND_SIGNALED;
    return qp;
}

/* Gives the request its data, and the next one a new id. */
static void set_span(const struct end *end, struct ibv_qp_ex *qp, size_t offset, uint32_t length)
{
    ibv_wr_set_sge(qp, end->mr->lkey, end->iova + offset, length);
    qp->wr_id++;
}

static void add_write(const struct end *end, struct ibv_qp_ex *qp)
{
    ibv_wr_rdma_write(qp, end->peer->rkey, end->peer->iova);
    set_span(end, qp, 0, 8);
}

static void finish_batch(struct end *end, const enum ibv_wc_opcode *opcodes, size_t count)
{
    assert_int_equal(ibv_wr_complete(ibv_qp_to_qp_ex(end->qp)), 0);
    for (size_t id = 0; id < count; id++) {
        assert_int_equal(expect_wc(end, id, IBV_WC_SUCCESS).opcode, opcodes[id]);
    }
    expect_no_wc(end);
}

static void batch_of_one_sided_operations_runs_in_order(void)
{
    static const enum ibv_wc_opcode opcodes[] = {IBV_WC_RDMA_WRITE, IBV_WC_FETCH_ADD,
                                                 IBV_WC_COMP_SWAP, IBV_WC_RDMA_READ};
    struct end *end = start_pair(reliable);
    if (turn_of(end)) {
        uint64_t *words = (uint64_t *)end->buffer;
        words[0] = 10;
        struct ibv_qp_ex *qp = start_batch(end);
        add_write(end, qp);
        ibv_wr_atomic_fetch_add(qp, end->peer->rkey, end->peer->iova, 5);
        set_span(end, qp, 8, 8);
        ibv_wr_atomic_cmp_swp(qp, end->peer->rkey, end->peer->iova, 15, 99);
        set_span(end, qp, 16, 8);
        ibv_wr_rdma_read(qp, end->peer->rkey, end->peer->iova);
        set_span(end, qp, 24, 8);
        finish_batch(end, opcodes, COUNT(opcodes));
        assert_memory_equal(words, ((uint64_t[]){10, 10, 15, 99}), 4 * sizeof *words);
    }
}

static void each_way_to_give_data_delivers_it(void)
{
    static const enum ibv_wc_opcode opcodes[] = {IBV_WC_SEND, IBV_WC_SEND, IBV_WC_RDMA_WRITE};
    struct end *end = start_pair(reliable);
    for (uint32_t id = 0; is_mine(end->peer) && id < COUNT(opcodes); id++) {
        post_receive(end->peer, id, id * KIB, KIB);
    }
    if (turn_of(end)) {
        uint8_t data[100];
        fill_pattern(data, sizeof data, 0);
        fill_pattern(end->buffer, sizeof data, 0);
        struct ibv_qp_ex *qp = start_batch(end);
        ibv_wr_send(qp);
        ibv_wr_set_inline_data(qp, data, sizeof data);
        qp->wr_id++;
        ibv_wr_send_imm(qp, 1);
        ibv_wr_set_inline_data_list(qp, 2, (struct ibv_data_buf[]){{data, 30}, {data + 30, 70}});
        explicit_bzero(data, sizeof data);
        qp->wr_id++;
        ibv_wr_rdma_write_imm(qp, end->peer->rkey, end->peer->iova + 2 * KIB, 2);
        ibv_wr_set_sge_list(qp, 2, (struct ibv_sge[]){span(end, 0, 60), span(end, 60, 40)});
        finish_batch(end, opcodes, COUNT(opcodes));
    }
    for (uint32_t id = 0; is_mine(end->peer) && id < COUNT(opcodes); id++) {
        const struct ibv_wc wc = expect_wc(end->peer, id, IBV_WC_SUCCESS);
        assert_int_equal(wc.byte_len, 100);
        assert_int_equal(wc.wc_flags & IBV_WC_WITH_IMM ? wc.imm_data : 0, id);
        expect_pattern(end->peer->buffer + id * KIB, 100, 0);
    }
}

static void datagram_takes_an_address(void)
{
    struct end *end =
        start_loopback((struct shape){.type = IBV_QPT_UD, .send_ops = IBV_QP_EX_WITH_SEND});
    post_receive(end->peer, 1, 0, KIB);
    struct ibv_qp_ex *qp = start_batch(end);
    ibv_wr_send(qp);
    ibv_wr_set_ud_addr(qp, end->ah, end->peer->qp_num, QKEY);
    set_span(end, qp, 0, 8);
    finish_batch(end, (enum ibv_wc_opcode[]){IBV_WC_SEND}, 1);
    assert_int_equal(expect_wc(end->peer, 1, IBV_WC_SUCCESS).byte_len, GRH_BYTES + 8);
}

static void windows_are_bound_and_invalidated(void)
{
    static const enum ibv_wc_opcode opcodes[] = {IBV_WC_BIND_MW, IBV_WC_LOCAL_INV, IBV_WC_BIND_MW};
    struct end *end = start_loopback(reliable);
    expose(end, end->buffer, KIB, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    const struct ibv_mw_bind_info info = {end->mr, end->iova, KIB, IBV_ACCESS_REMOTE_WRITE};
    struct ibv_mw *mw = ibv_alloc_mw(end->pd, IBV_MW_TYPE_2);
    const uint32_t first = ibv_inc_rkey(mw->rkey);
    end->rkey = ibv_inc_rkey(first);
    struct ibv_qp_ex *qp = start_batch(end);
    ibv_wr_bind_mw(qp, mw, first, &info);
    qp->wr_id++;
    ibv_wr_local_inv(qp, first);
    qp->wr_id++;
    ibv_wr_bind_mw(qp, mw, end->rkey, &info);
    finish_batch(end, opcodes, COUNT(opcodes));
    expect_write_lands(end->peer);

    post_receive(end, 9, 0, KIB);
    qp = start_batch(end->peer);
    ibv_wr_send_inv(qp, end->rkey);
    set_span(end->peer, qp, 0, 8);
    finish_batch(end->peer, (enum ibv_wc_opcode[]){IBV_WC_SEND}, 1);
    assert_int_equal(expect_wc(end, 9, IBV_WC_SUCCESS).invalidated_rkey, end->rkey);
}

static void aborted_or_faulty_batch_posts_nothing(void)
{
    struct end *end = start_loopback(reliable);
    fill_pattern(end->buffer, 8, 0);
    struct ibv_qp_ex *qp = start_batch(end);
    add_write(end, qp);
    ibv_wr_abort(qp);

    start_batch(end);
    for (uint32_t i = 0; i <= end->granted.max_send_wr; i++) {
        add_write(end, qp);
    }
    assert_int_equal(ibv_wr_complete(qp), ENOMEM);

    start_batch(end);
    add_write(end, qp);
    ibv_wr_send(qp);
    ibv_wr_set_inline_data(qp, end->buffer, end->granted.max_inline_data + 1);
    assert_int_equal(ibv_wr_complete(qp), ENOMEM);

    expect_no_wc(end);
    expect_bytes(end->peer->buffer, 8, 0);
    expect_write_lands(end);
}

static void interface_exists_only_for_operations_asked_for_and_possible(void)
{
    const struct end *end = new_end(0, (struct shape){0});
    assert_null(ibv_qp_to_qp_ex(end->qp));
    struct ibv_qp_init_attr_ex init = {
        .send_cq = end->cq,
        .recv_cq = end->cq,
        .cap = {1, 1, 1, 1, 0},
        .qp_type = IBV_QPT_UD,
        .comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        .pd = end->pd,
        .send_ops_flags = IBV_QP_EX_WITH_RDMA_READ,
    };
    expect_errno(ibv_create_qp_ex(device(), &init), EOPNOTSUPP);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(batch_of_one_sided_operations_runs_in_order)},
        {TEST(each_way_to_give_data_delivers_it)},
        {TEST(datagram_takes_an_address)},
        {TEST(windows_are_bound_and_invalidated)},
        {TEST(aborted_or_faulty_batch_posts_nothing)},
        {TEST(interface_exists_only_for_operations_asked_for_and_possible)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
