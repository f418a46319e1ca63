/* The queue pair state machine and its attribute masks. */
#include "fixture/traffic.h"

static const struct kind {
    const char *name;
    enum ibv_qp_type type;
    int foreign; /* An attribute that this type never takes. */
} kinds[] = {
    {"RC", IBV_QPT_RC, IBV_QP_QKEY},
    {"UC", IBV_QPT_UC, IBV_QP_RETRY_CNT},
    {"UD", IBV_QPT_UD, IBV_QP_DEST_QPN},
};

static struct end *new_loopback_of_row(void)
{
    const struct kind *kind = current_row();
    return new_loopback((struct shape){.type = kind->type});
}

static void expect_step_refused(struct end *end, enum ibv_qp_state state, int mask)
{
    const struct ibv_qp_attr before = query_qp(end);
    assert_int_equal(modify_to(end, state, mask), EINVAL);
    const struct ibv_qp_attr after = query_qp(end);
    assert_int_equal(after.qp_state, before.qp_state);
    assert_int_equal(after.dest_qp_num, before.dest_qp_num);
    assert_int_equal(after.path_mtu, before.path_mtu);
    assert_int_equal(after.rq_psn, before.rq_psn);
    assert_int_equal(after.qp_access_flags, before.qp_access_flags);
    assert_int_equal(after.timeout, before.timeout);
}

static void each_step_needs_its_attributes_and_refuses_others(void)
{
    const struct kind *kind = current_row();
    struct end *end = new_loopback_of_row();
    for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++) {
        const int mask = required_mask(kind->type, state);
        for (int bit = IBV_QP_STATE << 1; bit <= mask; bit <<= 1) {
            if (mask & bit) {
                expect_step_refused(end, state, mask & ~bit);
            }
        }
        expect_step_refused(end, state, mask | kind->foreign);
        step_to(end, state);
        assert_int_equal(end->qp->state, state);
        assert_int_equal(query_qp(end).qp_state, state);
    }
}

static void states_cannot_be_skipped_or_retraced(void)
{
    static const enum ibv_qp_state forbidden[][4] = {
        /* From, and three that it cannot reach. */
        {IBV_QPS_RESET, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD},
        {IBV_QPS_INIT, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQE},
        {IBV_QPS_RTR, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQD},
        {IBV_QPS_RTS, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_SQE},
        {IBV_QPS_ERR, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS},
    };
    struct end *end = new_loopback_of_row();
    for (size_t from = 0; from < COUNT(forbidden); from++) {
        step_to(end, forbidden[from][0]);
        for (size_t to = 1; to < COUNT(forbidden[from]); to++) {
            const enum ibv_qp_state state = forbidden[from][to];
            expect_step_refused(end, state, required_mask(end->qp->qp_type, state));
        }
    }
}

static void expect_value_refused(struct end *end, enum ibv_qp_state state,
                                 const struct ibv_qp_attr *good)
{
    expect_step_refused(end, state, required_mask(IBV_QPT_RC, state));
    end->attr = *good;
}

static void values_out_of_range_are_refused(void)
{
    struct end *end = new_loopback((struct shape){0});
    const struct ibv_qp_attr good = end->attr;
    end->attr.port_num = PORT + 1;
    expect_value_refused(end, IBV_QPS_INIT, &good);
    end->attr.pkey_index = port_attr().pkey_tbl_len;
    expect_value_refused(end, IBV_QPS_INIT, &good);
    step_to(end, IBV_QPS_INIT);

    end->attr.path_mtu = IBV_MTU_4096 + 1;
    expect_value_refused(end, IBV_QPS_RTR, &good);
    end->attr.max_dest_rd_atomic = device_attr().orig_attr.max_qp_rd_atom + 1;
    expect_value_refused(end, IBV_QPS_RTR, &good);
    end->attr.ah_attr.port_num = PORT + 1;
    expect_value_refused(end, IBV_QPS_RTR, &good);
    step_to(end, IBV_QPS_RTR);

    end->attr.max_rd_atomic = device_attr().orig_attr.max_qp_init_rd_atom + 1;
    expect_value_refused(end, IBV_QPS_RTS, &good);
    step_to(end, IBV_QPS_RTS);
}

static void only_ethernet_needs_a_global_route(void)
{
    struct end *end = new_loopback((struct shape){0});
    step_to(end, IBV_QPS_INIT);
    end->attr.ah_attr.is_global = 0;
    if (on_ethernet()) {
        expect_step_refused(end, IBV_QPS_RTR, required_mask(IBV_QPT_RC, IBV_QPS_RTR));
        expect_errno(ibv_create_ah(end->pd, &end->attr.ah_attr), EINVAL);
    } else {
        step_to(end, IBV_QPS_RTR);
    }
}

static void query_returns_what_was_set(void)
{
    const struct end *end = start_loopback((struct shape){0});
    const struct ibv_qp_attr found = query_qp(end);
    assert_int_equal(found.path_mtu, end->attr.path_mtu);
    assert_int_equal(found.dest_qp_num, end->peer->qp_num);
    assert_int_equal(found.sq_psn, end->attr.sq_psn);
    assert_int_equal(found.rq_psn, end->attr.rq_psn);
    assert_int_equal(found.qp_access_flags & REMOTE_ACCESS, REMOTE_ACCESS);
    assert_int_equal(found.ah_attr.dlid, end->attr.ah_attr.dlid);
    assert_int_equal(found.ah_attr.is_global, on_ethernet());
    assert_int_equal(found.max_rd_atomic, end->attr.max_rd_atomic);
    assert_int_equal(found.max_dest_rd_atomic, end->attr.max_dest_rd_atomic);
    assert_int_equal(found.min_rnr_timer, end->attr.min_rnr_timer);
    assert_int_equal(found.timeout, end->attr.timeout);
    assert_int_equal(found.retry_cnt, end->attr.retry_cnt);
    assert_int_equal(found.rnr_retry, end->attr.rnr_retry);
    assert_int_equal(found.port_num, PORT);
}

static void receives_may_be_posted_in_init_and_arrive_in_rtr(void)
{
    struct end *sender = new_loopback_of_row();
    step_to(sender->peer, IBV_QPS_INIT);
    post_receive(sender->peer, 1, 0, KIB);
    step_to(sender->peer, IBV_QPS_RTR);
    bring_up(sender);
    transfer(sender, IBV_WR_SEND, 0, 8);
    expect_wc(sender->peer, 1, IBV_WC_SUCCESS);
}

static void sends_are_refused_before_rts(void)
{
    struct end *end = new_loopback_of_row();
    for (enum ibv_qp_state state = IBV_QPS_RESET; state < IBV_QPS_RTS; state++) {
        step_to(end, state);
        expect_refused(end, request(end, IBV_WR_SEND, 0, 8), EINVAL);
    }
}

static void error_state_flushes_old_and_new_requests_in_order(void)
{
    struct end *end = new_loopback_of_row();
    bring_up(end);
    for (uint64_t id = 0; id < 10; id++) {
        post_receive(end, id, 0, 8);
        if (id == 5) {
            step_to(end, IBV_QPS_ERR);
        }
    }
    for (uint64_t id = 0; id < 10; id++) {
        expect_wc(end, id, IBV_WC_WR_FLUSH_ERR);
    }
    struct ibv_send_wr *wr = request(end, IBV_WR_SEND, 0, 8);
    wr->send_flags = 0;
    complete(end, wr, IBV_WC_WR_FLUSH_ERR);
    expect_no_event();
}

static void reset_discards_requests_and_allows_a_new_connection(void)
{
    struct end *end = new_loopback_of_row();
    connect_ends(end, end->peer);
    expect_send_arrives(end, 100);
    post_receive(end->peer, 1, 0, KIB);
    post_receive(end, 2, 0, KIB);
    step_to(end, IBV_QPS_ERR);
    reconnect(end);
    reconnect(end->peer);
    expect_no_wc(end);
    expect_no_wc(end->peer);
    expect_send_arrives(end, 100);
}

static void drained_send_queue_holds_requests_until_rts(void)
{
    struct end *end = start_loopback((struct shape){0});
    end->attr.en_sqd_async_notify = 1;
    assert_int_equal(modify_to(end, IBV_QPS_SQD, IBV_QP_STATE | IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
    expect_event(IBV_EVENT_SQ_DRAINED, end->qp);
    const uint64_t held = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
    expect_send_arrives(end->peer, 100);
    expect_no_wc(end);
    assert_int_equal(modify_to(end, IBV_QPS_RTS, IBV_QP_STATE), 0);
    expect_wc(end, held, IBV_WC_SUCCESS);
}

static void first_packet_in_rtr_raises_one_event(void)
{
    struct end *sender = new_loopback((struct shape){0});
    step_to(sender->peer, IBV_QPS_INIT);
    step_to(sender->peer, IBV_QPS_RTR);
    bring_up(sender);
    expect_send_arrives(sender, 8);
    expect_event(IBV_EVENT_COMM_EST, sender->peer->qp);
    expect_send_arrives(sender, 8);
    expect_no_event();
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(each_step_needs_its_attributes_and_refuses_others), ROWS(kinds)},
        {TEST(states_cannot_be_skipped_or_retraced), ROWS(kinds)},
        {TEST(values_out_of_range_are_refused)},
        {TEST(only_ethernet_needs_a_global_route)},
        {TEST(query_returns_what_was_set)},
        {TEST(receives_may_be_posted_in_init_and_arrive_in_rtr), ROWS(kinds)},
        {TEST(sends_are_refused_before_rts), ROWS(kinds)},
        {TEST(error_state_flushes_old_and_new_requests_in_order), ROWS(kinds)},
        {TEST(reset_discards_requests_and_allows_a_new_connection), ROWS(kinds)},
        {TEST(drained_send_queue_holds_requests_until_rts)},
        {TEST(first_packet_in_rtr_raises_one_event)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
