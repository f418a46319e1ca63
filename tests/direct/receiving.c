/* Receive rings, a queue pair's own and shared ones. */
#include "by_hand.h"

#include <signal.h>

enum {
    LENGTH = 600
};

static const struct transport {
    const char *name;
    enum ibv_qp_type type;
    uint32_t header;
} transports[] = {{"rc", IBV_QPT_RC, 0}, {"uc", IBV_QPT_UC, 0}, {"ud", IBV_QPT_UD, GRH_BYTES}};

/* No sender gets a second try, and only a store has told of the receive. */
static void a_receive_counts_from_the_moment_that_it_is_recorded(void)
{
    const struct transport *row = current_row();
    struct end *sender = new_pair((struct shape){.type = row->type});
    struct rings rings = open_rings(sender->peer);
    own_end(sender)->attr.rnr_retry = 0;
    connect_ends(sender, sender->peer);
    for (uint16_t round = 0; round < 3; round++) {
        if (turn_of(sender->peer)) {
            let_adapter_doze();
            post_receive_wqe(&rings, span(rings.end, 0, row->header + LENGTH));
        }
        if (turn_of(sender)) {
            fill_pattern(sender->buffer, LENGTH, round);
            struct ibv_send_wr *wr = request(sender, IBV_WR_SEND_WITH_IMM, 0, LENGTH);
            wr->imm_data = htobe32(round);
            complete(sender, wr, IBV_WC_SUCCESS);
        }
        if (turn_of(sender->peer)) {
            const struct mlx5_cqe64 cqe = expect_cqe(&rings, MLX5_CQE_RESP_SEND_IMM, round);
            assert_int_equal(be32toh(cqe.byte_cnt), row->header + LENGTH);
            assert_int_equal(be32toh(cqe.imm_inval_pkey), round);
            expect_pattern(rings.end->buffer + row->header, LENGTH, round);
        }
    }
}

static void a_datagram_from_a_ring_names_its_sender(void)
{
    struct end *sender = start_pair((struct shape){.type = IBV_QPT_UD});
    struct rings rings = open_rings(own_end(sender));
    if (turn_of(sender->peer)) {
        post_receive_wqe(&rings, span(rings.end, 0, GRH_BYTES + LENGTH));
    }
    if (turn_of(sender)) {
        fill_pattern(sender->buffer, LENGTH, 1);
        expect_cqe(&rings, MLX5_CQE_REQ, post_send(&rings, SIGNALLED, 0, LENGTH));
    }
    if (turn_of(sender->peer)) {
        const struct mlx5_cqe64 cqe = expect_cqe(&rings, MLX5_CQE_RESP_SEND, 0);
        assert_int_equal(be32toh(cqe.flags_rqpn) & 0xffffff, sender->qp_num);
        assert_int_equal(be32toh(cqe.flags_rqpn) >> 28, sender->peer->path_here.is_global);
        assert_int_equal(be16toh(cqe.slid), sender->path_here.dlid);
        expect_pattern(rings.end->buffer + GRH_BYTES, LENGTH, 1);
    }
}

enum {
    CROWD = 4,
    DATAGRAMS_EACH = 500,
    LONG_DATAGRAM = 1000,
};

/* One sender that is slow over a datagram is overtaken by the others. */
static void datagrams_from_a_crowd_complete_in_the_order_of_the_ring(void)
{
    const struct shape shape = {
        .type = IBV_QPT_UD, .depth = CROWD * DATAGRAMS_EACH, .length = (size_t)4 * MIB};
    const size_t room = GRH_BYTES + LONG_DATAGRAM;
    struct end *senders[CROWD];
    start_team(CROWD + 1);
    struct end *receiver = new_end(0, shape);
    struct rings rings = open_rings(receiver);
    for (int i = 0; i < CROWD; i++) {
        senders[i] = new_end(i + 1, shape);
        introduce(senders[i], receiver);
    }
    struct end *own = my_rank() == 0 ? receiver : senders[my_rank() - 1];
    bring_up(own);
    for (uint32_t i = 0; own == receiver && i < shape.depth; i++) {
        post_receive_wqe(&rings, span(receiver, i * room, room));
    }
    meet();
    for (uint32_t i = 0; own != receiver && i < DATAGRAMS_EACH; i++) {
        struct ibv_send_wr *wr = request(own, IBV_WR_SEND_WITH_IMM, 0, LONG_DATAGRAM);
        wr->imm_data = my_rank() * DATAGRAMS_EACH + i;
        fill_pattern(own->buffer, LONG_DATAGRAM, wr->imm_data);
        complete(own, wr, IBV_WC_SUCCESS);
    }
    for (uint32_t i = 0; own == receiver && i < shape.depth; i++) {
        const struct mlx5_cqe64 cqe = expect_cqe(&rings, MLX5_CQE_RESP_SEND_IMM, (uint16_t)i);
        expect_pattern(receiver->buffer + i * room + GRH_BYTES, LONG_DATAGRAM, cqe.imm_inval_pkey);
    }
    meet();
}

static void an_empty_ring_is_not_ready(void)
{
    struct end *sender = new_pair((struct shape){0});
    open_rings(sender->peer);
    own_end(sender)->attr.rnr_retry = 0;
    connect_ends(sender, sender->peer);
    if (turn_of(sender)) {
        complete(sender, request(sender, IBV_WR_SEND, 0, 8), IBV_WC_RNR_RETRY_EXC_ERR);
    }
    meet();
}

static void a_stopped_receiver_holds_up_no_datagrams(void)
{
    struct end *sender = start_pair((struct shape){.type = IBV_QPT_UD});
    struct rings rings = open_rings(sender->peer);
    if (turn_of(sender->peer)) {
        let_adapter_doze();
        post_receive_wqe(&rings, span(rings.end, 0, LENGTH));
    }
    if (turn_of(sender)) {
        signal_rank(1, SIGSTOP);
        for (int i = 0; i < 2000; i++) {
            transfer(sender, IBV_WR_SEND, 0, 8);
        }
        signal_rank(1, SIGCONT);
    }
    meet();
}

static void post_shared(struct rings *rings, uint16_t index, uint16_t next)
{
    struct mlx5_wqe_srq_next_seg *link =
        (void *)((char *)rings->srq.buf + (size_t)index * rings->srq.stride);
    struct mlx5_wqe_data_seg *list = (void *)(link + 1);
    const struct ibv_sge sge = span(rings->end, (size_t)index * LENGTH, LENGTH);
    link->next_wqe_index = htobe16(next);
    mlx5dv_set_data_seg(&list[0], sge.length, sge.lkey, sge.addr);
    mlx5dv_set_data_seg(&list[1], 0, MLX5_INVALID_LKEY, 0);
    __atomic_store_n(rings->srq.dbrec, htobe32(++rings->receives_posted), __ATOMIC_RELEASE);
}

static void shared_receives_are_taken_in_the_order_of_their_list(void)
{
    static const uint16_t order[] = {0, 5, 2, 7, 0, 3};
    struct end *sender = start_loopback((struct shape){.with_srq = true, .depth = 7});
    struct rings rings = open_rings(sender->peer);
    assert_int_equal(rings.srq.tail, 7);
    assert_int_equal(rings.qp.rq.wqe_cnt, 0);
    for (uint32_t i = 0; i + 1 < COUNT(order); i++) {
        post_shared(&rings, order[i], order[i + 1]);
        fill_pattern(sender->buffer, LENGTH, i);
        transfer(sender, IBV_WR_SEND, 0, LENGTH);
        expect_cqe(&rings, MLX5_CQE_RESP_SEND, order[i]);
        expect_pattern(rings.end->buffer + (size_t)order[i] * LENGTH, LENGTH, i);
    }
    assert_int_equal(ibv_destroy_qp(rings.end->qp), 0);
    assert_int_equal(ibv_destroy_srq(rings.end->srq), 0);
}

static void receives_are_flushed_by_the_time_that_the_error_state_is_entered(void)
{
    struct rings rings = open_rings(start_loopback((struct shape){0}));
    let_adapter_doze();
    post_receive_wqe(&rings, span(rings.end, 0, 8));
    step_to(rings.end, IBV_QPS_ERR);
    assert_non_null(peek_cqe(&rings, 0));
    expect_error_cqe(&rings, MLX5_CQE_RESP_ERR, 0, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);

    reconnect(rings.end);
    rings.receives_posted = 0;
    post_receive_wqe(&rings, span(rings.end, 0, 8));
    complete(rings.end->peer, request(rings.end->peer, IBV_WR_SEND, 0, 9), IBV_WC_REM_INV_REQ_ERR);
    expect_error_cqe(&rings, MLX5_CQE_RESP_ERR, 0, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(a_receive_counts_from_the_moment_that_it_is_recorded), ROWS(transports)},
        {TEST(a_datagram_from_a_ring_names_its_sender)},
        {TEST(datagrams_from_a_crowd_complete_in_the_order_of_the_ring), .rounds = 2},
        {TEST(an_empty_ring_is_not_ready)},
        {TEST(a_stopped_receiver_holds_up_no_datagrams)},
        {TEST(shared_receives_are_taken_in_the_order_of_their_list)},
        {TEST(receives_are_flushed_by_the_time_that_the_error_state_is_entered)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
