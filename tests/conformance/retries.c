/* Peers that are not ready, not there or not matched. */
#include "fixture/traffic.h"

enum {
    RNR_TIMER = 14,
    RNR_TIMER_NS = 1280000,
};

static const struct shape impatient = {.timeout = SHORT_TIMEOUT};

static const struct unready {
    const char *name;
    enum ibv_wr_opcode opcode;
    uint8_t retries;
    bool with_srq;
} unready[] = {
    {"send, no retry", IBV_WR_SEND, 0, false},
    {"send, three retries", IBV_WR_SEND, 3, false},
    {"send to a shared queue", IBV_WR_SEND, 2, true},
    {"write with immediate", IBV_WR_RDMA_WRITE_WITH_IMM, 1, false},
};

static void missing_receive_fails_after_the_receivers_timer_and_the_senders_retries(void)
{
    const struct unready *row = current_row();
    struct end *sender = new_pair((struct shape){.with_srq = row->with_srq});
    if (turn_of(sender)) {
        sender->attr.rnr_retry = row->retries;
    } else {
        sender->peer->attr.min_rnr_timer = RNR_TIMER;
    }
    bring_up(own_end(sender));
    if (turn_of(sender)) {
        const uint64_t start = now_ns();
        const uint64_t first = post(sender, request(sender, row->opcode, 0, 8));
        const uint64_t second = post(sender, request(sender, IBV_WR_RDMA_WRITE, 0, 8));
        expect_wc(sender, first, IBV_WC_RNR_RETRY_EXC_ERR);
        assert_true(now_ns() - start >= (uint64_t)row->retries * RNR_TIMER_NS);
        expect_wc(sender, second, IBV_WC_WR_FLUSH_ERR);
    }
    if (turn_of(sender->peer)) {
        await_state(sender->peer, IBV_QPS_RTS);
    }
}

/* Lets more time pass than any finite number of RNR retries takes. */
static void outlast_finite_retries(void)
{
    struct end *witness = new_loopback((struct shape){0});
    if (is_mine(witness)) {
        witness->attr.rnr_retry = 6;
        witness->peer->attr.min_rnr_timer = RNR_TIMER;
        bring_up(witness);
        bring_up(witness->peer);
        complete(witness, request(witness, IBV_WR_SEND, 0, 8), IBV_WC_RNR_RETRY_EXC_ERR);
    }
}

static void seven_retries_wait_without_limit_even_while_the_sender_sleeps(void)
{
    struct end *sender = start_pair((struct shape){.with_channel = true});
    if (turn_of(sender)) {
        uint8_t data[MAX_INLINE];
        fill_pattern(data, sizeof data, 0);
        fill_pattern(sender->buffer, 2 * KIB, 0);
        struct ibv_send_wr *wr = request(sender, IBV_WR_SEND, 0, sizeof data);
        wr->sg_list->addr = (uintptr_t)data;
        wr->send_flags |= IBV_SEND_INLINE;
        post(sender, wr);
        explicit_bzero(data, sizeof data);
        post(sender, request(sender, IBV_WR_RDMA_WRITE_WITH_IMM, KIB, KIB));
    }
    outlast_finite_retries();
    if (turn_of(sender->peer)) {
        expect_bytes(sender->peer->buffer, 2 * KIB, 0);
        post_receive(sender->peer, 1, 0, KIB);
        post_receive(sender->peer, 2, 0, 0);
        expect_wc(sender->peer, 1, IBV_WC_SUCCESS);
        expect_wc(sender->peer, 2, IBV_WC_SUCCESS);
        expect_pattern(sender->peer->buffer, MAX_INLINE, 0);
        expect_pattern(sender->peer->buffer + KIB, KIB, KIB);
    }
    if (turn_of(sender)) {
        expect_wc(sender, 1, IBV_WC_SUCCESS);
        expect_wc(sender, 2, IBV_WC_SUCCESS);
    }
}

static void waiting_requests_are_flushed_in_order(void)
{
    struct end *sender = start_loopback((struct shape){0});
    for (int i = 0; i < 5; i++) {
        post(sender, request(sender, IBV_WR_SEND, 0, 8));
    }
    step_to(sender, IBV_QPS_ERR);
    for (uint64_t id = 1; id <= 5; id++) {
        expect_wc(sender, id, IBV_WC_WR_FLUSH_ERR);
    }
}

static void wrong_address(struct end *end)
{
    end->attr.ah_attr.dlid += 100;
    end->attr.ah_attr.grh.dgid.raw[14] ^= 0x40;
}

static void wrong_gid(struct end *end)
{
    end->attr.ah_attr.is_global = 1;
    end->attr.ah_attr.grh.dgid.raw[14] ^= 0x40;
}

static void wrong_qpn(struct end *end)
{
    end->attr.dest_qp_num ^= 0x800000;
}

static void psn_ahead(struct end *end)
{
    end->attr.sq_psn = (end->attr.sq_psn + 1000) & 0xffffff;
}

static void enter_reset(struct end *end)
{
    step_to(end, IBV_QPS_RESET);
}

static void enter_init(struct end *end)
{
    step_to(end, IBV_QPS_RESET);
    step_to(end, IBV_QPS_INIT);
}

static void enter_error(struct end *end)
{
    step_to(end, IBV_QPS_ERR);
}

static void destroy(struct end *end)
{
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
}

static const struct mishap {
    const char *name;
    void (*apply)(struct end *end);
} misconnections[] =
    {
        {"LID or IP address", wrong_address},
        {"GID", wrong_gid},
        {"QPN", wrong_qpn},
        {"PSN", psn_ahead},
},
  departures[] = {
      {"reset", enter_reset},
      {"init", enter_init},
      {"error", enter_error},
      {"destroyed", destroy},
};

static void expect_retries_run_out(struct end *end)
{
    if (turn_of(end->peer)) {
        memset(end->peer->buffer, 0, KIB);
    }
    if (turn_of(end)) {
        const uint64_t start = now_ns();
        fill_pattern(end->buffer, KIB, 0);
        const uint64_t oldest = post(end, request(end, IBV_WR_RDMA_WRITE, 0, KIB));
        for (int i = 0; i < 3; i++) {
            post(end, request(end, IBV_WR_RDMA_WRITE, 0, KIB));
        }
        expect_wc(end, oldest, IBV_WC_RETRY_EXC_ERR);
        /* A responder answers a wrong PSN at once, so that alone need not take the timeouts. */
        assert_true(end->attr.sq_psn != end->peer->attr.rq_psn ||
                    now_ns() - start >= end->attr.retry_cnt * (UINT64_C(4096) << SHORT_TIMEOUT));
        for (int i = 1; i <= 3; i++) {
            expect_wc(end, oldest + i, IBV_WC_WR_FLUSH_ERR);
        }
        await_state(end, IBV_QPS_ERR);
    }
    if (turn_of(end->peer)) {
        expect_bytes(end->peer->buffer, KIB, 0);
    }
}

static void misconnection_exceeds_the_retries(void)
{
    const struct mishap *row = current_row();
    struct end *end = new_pair(impatient);
    if (turn_of(end)) {
        row->apply(end);
    }
    bring_up(own_end(end));
    expect_retries_run_out(end);
}

static void departed_peer_exceeds_the_retries(void)
{
    const struct mishap *row = current_row();
    struct end *end = start_pair(impatient);
    expect_write_lands(end);
    if (turn_of(end->peer)) {
        row->apply(end->peer);
    }
    expect_retries_run_out(end);
}

static void peer_that_answers_another_queue_pair_exceeds_the_retries(void)
{
    struct end *end = new_pair(impatient);
    if (turn_of(end->peer)) {
        wrong_qpn(end->peer);
    }
    bring_up(own_end(end));
    if (turn_of(end)) {
        complete(end, request(end, IBV_WR_RDMA_READ, 0, 8), IBV_WC_RETRY_EXC_ERR);
    }
}

static void peer_that_gets_ready_within_the_retries_is_reached(void)
{
    struct end *end = new_pair((struct shape){.timeout = 16});
    if (turn_of(end)) {
        bring_up(end);
        post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        expect_no_wc(end);
    }
    if (turn_of(end->peer)) {
        bring_up(end->peer);
    }
    if (turn_of(end)) {
        expect_wc(end, 1, IBV_WC_SUCCESS);
    }
}

static void timeout_of_zero_waits_for_ever(void)
{
    struct end *end = new_loopback((struct shape){0});
    end->attr.timeout = 0;
    end->attr.retry_cnt = 0;
    bring_up(end);
    const uint64_t id = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
    outlast_finite_retries();
    expect_no_wc(end);
    step_to(end, IBV_QPS_ERR);
    expect_wc(end, id, IBV_WC_WR_FLUSH_ERR);
}

static const struct mismatch {
    const char *name;
    enum ibv_mtu requester;
    enum ibv_mtu responder;
} mismatches[] = {
    {"requester's is larger", IBV_MTU_4096, IBV_MTU_1024},
    {"responder's is larger", IBV_MTU_1024, IBV_MTU_4096},
};

static void unequal_mtus_pass_only_messages_that_fit_both(void)
{
    const struct mismatch *row = current_row();
    struct end *end = new_pair((struct shape){0});
    own_end(end)->attr.path_mtu = is_mine(end) ? row->requester : row->responder;
    bring_up(own_end(end));
    expect_send_arrives(end, KIB);
    if (turn_of(end)) {
        transfer(end, IBV_WR_RDMA_WRITE, 0, KIB);
        complete(end, request(end, IBV_WR_RDMA_WRITE, 0, 8 * KIB), IBV_WC_REM_INV_REQ_ERR);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(missing_receive_fails_after_the_receivers_timer_and_the_senders_retries),
         ROWS(unready)},
        {TEST(seven_retries_wait_without_limit_even_while_the_sender_sleeps)},
        {TEST(waiting_requests_are_flushed_in_order)},
        {TEST(misconnection_exceeds_the_retries), ROWS(misconnections)},
        {TEST(departed_peer_exceeds_the_retries), ROWS(departures)},
        {TEST(peer_that_answers_another_queue_pair_exceeds_the_retries)},
        {TEST(peer_that_gets_ready_within_the_retries_is_reached)},
        {TEST(timeout_of_zero_waits_for_ever)},
        {TEST(unequal_mtus_pass_only_messages_that_fit_both), ROWS(mismatches)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
