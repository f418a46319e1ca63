/* Several processes send into one completion queue, and one of them is stopped or killed. */
#include "fixture/traffic.h"

#include <signal.h>

enum {
    SENDERS = 3,
    VICTIM = 1,
    DEPTH = 16,
    /* Many times the completion queue, so that it wraps past whatever the victim left half done. */
    MESSAGES_AFTER_FAULT = 300,
};

static const struct traffic {
    const char *name;
    bool with_srq;
    uint32_t length;
} traffics[] = {
    {"tiny", false, 8},
    {"small", false, 2 * KIB},
    {"large", false, 32 * KIB},
    {"tiny, shared receives", true, 8},
    {"small, shared receives", true, 2 * KIB},
    {"large, shared receives", true, 32 * KIB},
};

struct incast {
    struct end *receivers[SENDERS + 1]; /* By the sender's rank. */
    uint32_t received[SENDERS + 1];
    atomic_bool *finished;
};

static void post_slot(const struct incast *incast, int rank, uint64_t slot)
{
    const struct traffic *row = current_row();
    post_receive(incast->receivers[rank], slot, slot * row->length, row->length);
}

/* Each sender's messages must come whole, once and in order. */
static void receive_one(struct incast *incast)
{
    const struct traffic *row = current_row();
    const struct ibv_wc wc = next_wc(incast->receivers[1]);
    expect_status(&wc, IBV_WC_SUCCESS);
    const int rank = (int)(wc.imm_data % (SENDERS + 1));
    assert_in_range(rank, 1, SENDERS);
    assert_int_equal(wc.qp_num, incast->receivers[rank]->qp_num);
    assert_int_equal(wc.imm_data / (SENDERS + 1), incast->received[rank]++);
    assert_int_equal(wc.byte_len, row->length);
    const uint8_t *message = incast->receivers[rank]->buffer + wc.wr_id * row->length;
    assert_int_equal(message[0], (uint8_t)wc.imm_data);
    assert_int_equal(memcmp(message, message + 1, row->length - 1), 0);
    post_slot(incast, rank, wc.wr_id);
}

static void send_until_finished(const struct incast *incast)
{
    const struct traffic *row = current_row();
    struct end *end = incast->receivers[my_rank()]->peer;
    const uint64_t start = now_ns();
    for (uint32_t number = 0; !*incast->finished; number++) {
        struct ibv_send_wr *wr = request(end, IBV_WR_SEND_WITH_IMM, 0, row->length);
        wr->imm_data = number * (SENDERS + 1) + my_rank();
        memset(end->buffer, (uint8_t)wr->imm_data, row->length);
        post(end, wr);
        struct ibv_wc wc = {0};
        while (!poll_wc(end, &wc) && !*incast->finished) {
            keep_waiting(start, "a send");
        }
        expect_status(&wc, IBV_WC_SUCCESS);
    }
}

static void receive_from(struct incast *incast, int rank, uint32_t count)
{
    const uint32_t goal = incast->received[rank] + count;
    while (incast->received[rank] < goal) {
        receive_one(incast);
    }
}

static void run_incast(int fault)
{
    const struct traffic *row = current_row();
    start_team(SENDERS + 1);
    struct incast incast = {.finished = shared_zeros(sizeof *incast.finished)};
    for (int rank = 1; rank <= SENDERS; rank++) {
        incast.receivers[rank] = new_end(0, (struct shape){.depth = SENDERS * DEPTH,
                                                           .length = SENDERS * DEPTH * row->length,
                                                           .with_srq = row->with_srq,
                                                           .beside = incast.receivers[1]});
        connect_ends(incast.receivers[rank], new_end(rank, (struct shape){0}));
    }
    if (my_rank() != 0) {
        send_until_finished(&incast);
        return;
    }
    for (int slot = 0; slot < SENDERS * DEPTH; slot++) {
        post_slot(&incast, 1 + slot % SENDERS, slot);
    }
    receive_from(&incast, VICTIM, 1 + random_below(50));
    signal_rank(VICTIM, fault);
    for (int i = 0; i < MESSAGES_AFTER_FAULT; i++) {
        receive_one(&incast);
    }
    if (fault == SIGSTOP) {
        signal_rank(VICTIM, SIGCONT);
        receive_from(&incast, VICTIM, 2 * SENDERS * DEPTH);
    }
    *incast.finished = true;
}

static void others_go_on_when_a_sender_is_killed(void)
{
    run_incast(SIGKILL);
}

static void others_go_on_when_a_sender_is_stopped_and_it_resumes_in_order(void)
{
    run_incast(SIGSTOP);
}

static void bursts_of_long_writes_from_all_land_whole(void)
{
    struct end *senders[SENDERS];
    start_team(SENDERS + 1);
    for (int i = 0; i < SENDERS; i++) {
        senders[i] = new_end(i + 1, (struct shape){0});
        connect_ends(senders[i], new_end(0, (struct shape){0}));
    }
    if (my_rank() != 0) {
        struct end *own = senders[my_rank() - 1];
        fill_pattern(own->buffer, DEFAULT_LENGTH, my_rank());
        for (int i = 0; i < DEFAULT_DEPTH; i++) {
            post(own, request(own, IBV_WR_RDMA_WRITE, 0, DEFAULT_LENGTH));
        }
        for (uint64_t id = 1; id <= DEFAULT_DEPTH; id++) {
            expect_wc(own, id, IBV_WC_SUCCESS);
        }
    }
    for (int i = 0; i < SENDERS; i++) {
        if (turn_of(senders[i]->peer)) {
            expect_pattern(senders[i]->peer->buffer, DEFAULT_LENGTH, i + 1);
        }
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(bursts_of_long_writes_from_all_land_whole)},
        {TEST(others_go_on_when_a_sender_is_killed), ROWS(traffics), .rounds = 2},
        {TEST(others_go_on_when_a_sender_is_stopped_and_it_resumes_in_order), ROWS(traffics),
         .rounds = 2},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
