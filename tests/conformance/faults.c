/* Peers that are stopped or killed, at seeded moments. */
#include "fixture/traffic.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const struct operation operations[] = {
    {"small write", IBV_WR_RDMA_WRITE, 8},
    {"large write", IBV_WR_RDMA_WRITE, DEFAULT_LENGTH},
    {"large read", IBV_WR_RDMA_READ, DEFAULT_LENGTH},
    {"atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8},
};

static void need_a_target_that_serves_while_stopped(void)
{
    if (getenv("CONFORMANCE_PACKETS") != NULL) {
        skip_because("a stopped process cannot answer packets");
    }
}

static void stopped_target_serves_every_operation(void)
{
    need_a_target_that_serves_while_stopped();
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end->peer)) {
        post_receive(end->peer, 1, 0, KIB);
        post_receive(end->peer, 2, 64 * KIB, 64 * KIB);
    }
    if (turn_of(end)) {
        signal_rank(1, SIGSTOP);
        fill_pattern(end->buffer, DEFAULT_LENGTH, 0);
        transfer(end, IBV_WR_RDMA_WRITE, 0, DEFAULT_LENGTH);
        memset(end->buffer, 0, DEFAULT_LENGTH);
        transfer(end, IBV_WR_RDMA_READ, 0, DEFAULT_LENGTH);
        expect_pattern(end->buffer, DEFAULT_LENGTH, 0);
        transfer(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 2 * KIB, 8);
        expect_pattern(end->buffer + 2 * KIB, 8, 2 * KIB);
        fill_pattern(end->buffer, 64 * KIB, 1);
        transfer(end, IBV_WR_SEND, 0, KIB);
        transfer(end, IBV_WR_SEND, 0, 64 * KIB);
        signal_rank(1, SIGCONT);
    }
    if (turn_of(end->peer)) {
        expect_wc(end->peer, 1, IBV_WC_SUCCESS);
        expect_wc(end->peer, 2, IBV_WC_SUCCESS);
        expect_pattern(end->peer->buffer, KIB, 1);
        expect_pattern(end->peer->buffer + 64 * KIB, 64 * KIB, 1);
    }
}

/* Rank 1 is the target and rank 2 streams to it, so that rank 0 can strike in mid-transfer. */
static struct end *start_watched_initiator(void)
{
    start_team(3);
    struct end *initiator = new_end(2, (struct shape){.timeout = SHORT_TIMEOUT});
    connect_ends(initiator, new_end(1, (struct shape){0}));
    return initiator;
}

static void target_stopped_at_any_moment_holds_nobody_up(void)
{
    need_a_target_that_serves_while_stopped();
    const struct operation *row = current_row();
    struct end *initiator = start_watched_initiator();
    atomic_uint *done = shared_zeros(sizeof *done);
    atomic_bool *finished = shared_zeros(sizeof *finished);
    for (int round = 0; my_rank() == 0 && round < 10; round++) {
        await_count(done, *done + 1);
        await_random_moment();
        signal_rank(1, SIGSTOP);
        await_count(done, *done + 3);
        signal_rank(1, SIGCONT);
    }
    if (my_rank() == 0) {
        *finished = true;
    }
    for (; is_mine(initiator) && !*finished; (*done)++) {
        transfer(initiator, row->opcode, 0, row->length);
    }
    if (turn_of(initiator->peer) && row->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        assert_int_equal(*(uint64_t *)initiator->peer->buffer, *done);
    }
}

static void killed_target_exceeds_the_retries_and_the_rest_is_flushed(void)
{
    struct end *initiator = start_watched_initiator();
    atomic_uint *done = shared_zeros(sizeof *done);
    if (turn_of(initiator)) {
        const struct ibv_wc wc = stream_until_error(initiator, current_row(), done);
        expect_status(&wc, IBV_WC_RETRY_EXC_ERR);
        complete(initiator, request(initiator, IBV_WR_SEND, 0, 8), IBV_WC_WR_FLUSH_ERR);
        await_state(initiator, IBV_QPS_ERR);
    } else if (my_rank() == 0) {
        await_count(done, 1);
        await_random_moment();
        signal_rank(1, SIGKILL);
    }
}

static void send_that_waits_for_a_receive_fails_when_the_peer_dies(void)
{
    struct end *end = start_pair((struct shape){.timeout = SHORT_TIMEOUT});
    if (turn_of(end)) {
        for (int i = 0; i < 3; i++) {
            post(end, request(end, IBV_WR_SEND, 0, 8));
        }
        signal_rank(1, SIGKILL);
        expect_wc(end, 1, IBV_WC_RETRY_EXC_ERR);
        expect_wc(end, 2, IBV_WC_WR_FLUSH_ERR);
        expect_wc(end, 3, IBV_WC_WR_FLUSH_ERR);
    }
}

static void child_does_not_keep_its_killed_parents_connection_alive(void)
{
    int lifeline[2];
    assert_int_equal(pipe(lifeline), 0);
    struct end *end = start_pair((struct shape){.timeout = SHORT_TIMEOUT});
    if (turn_of(end->peer) && fork() == 0) {
        close(lifeline[1]);
        _exit(read(lifeline[0], lifeline, 1) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    if (turn_of(end)) {
        atomic_uint done = 0;
        signal_rank(1, SIGKILL);
        const struct ibv_wc wc = stream_until_error(end, &operations[0], &done);
        expect_status(&wc, IBV_WC_RETRY_EXC_ERR);
    }
}

static void initiator_that_halts_leaves_the_target_to_others(int signal_number)
{
    const struct operation *row = current_row();
    struct end *target = start_pair((struct shape){0});
    struct end *second = new_end(0, (struct shape){0});
    atomic_uint *done = shared_zeros(sizeof *done);
    connect_ends(second, new_end(0, (struct shape){.beside = target}));
    if (turn_of(target)) {
        await_count(done, 1);
        await_random_moment();
        signal_rank(1, signal_number);
        for (int i = 0; i < 10; i++) {
            transfer(second, row->opcode, 0, row->length);
        }
        assert_int_equal(ibv_destroy_qp(target->qp), 0);
        if (signal_number == SIGSTOP) {
            signal_rank(1, SIGKILL);
        }
    } else {
        stream_until_error(target->peer, row, done);
    }
}

static void killed_initiator_holds_nobody_up(void)
{
    initiator_that_halts_leaves_the_target_to_others(SIGKILL);
}

static void stopped_initiator_holds_nobody_up(void)
{
    initiator_that_halts_leaves_the_target_to_others(SIGSTOP);
}

static void process_killed_while_it_makes_objects_harms_nobody(void)
{
    struct end *end = start_pair((struct shape){0});
    atomic_uint *done = shared_zeros(sizeof *done);
    struct end *own = own_end(end);
    if (turn_of(end)) {
        await_count(done, 1);
        await_random_moment();
        signal_rank(1, SIGKILL);
        expect_write_lands(start_loopback((struct shape){0}));
        return;
    }
    for (;; (*done)++) {
        struct ibv_mr *mr = register_region(own->pd, own->buffer, KIB, FULL_ACCESS);
        struct ibv_cq *cq = ibv_create_cq(device(), 64, NULL, NULL, 0);
        struct ibv_qp_init_attr init = {
            .send_cq = cq, .recv_cq = cq, .cap = {8, 8, 1, 1, 0}, .qp_type = IBV_QPT_RC};
        assert_int_equal(ibv_destroy_qp(ibv_create_qp(own->pd, &init)), 0);
        assert_int_equal(ibv_destroy_cq(cq), 0);
        assert_int_equal(ibv_dereg_mr(mr), 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(stopped_target_serves_every_operation)},
        {TEST(target_stopped_at_any_moment_holds_nobody_up), ROWS(operations)},
        {TEST(killed_target_exceeds_the_retries_and_the_rest_is_flushed), ROWS(operations),
         .rounds = 3},
        {TEST(send_that_waits_for_a_receive_fails_when_the_peer_dies)},
        {TEST(child_does_not_keep_its_killed_parents_connection_alive)},
        {TEST(killed_initiator_holds_nobody_up), ROWS(operations), .rounds = 3},
        {TEST(stopped_initiator_holds_nobody_up), ROWS(operations), .rounds = 3},
        {TEST(process_killed_while_it_makes_objects_harms_nobody), .rounds = 10},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
