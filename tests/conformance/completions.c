/* Completion queues: events, resizing, overrun and the extended interface. */
#include "fixture/traffic.h"

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

static const struct shape notified = {.with_channel = true};

static void arm(const struct end *end, bool solicited_only)
{
    assert_int_equal(ibv_req_notify_cq(end->cq, solicited_only), 0);
}

static void fetch_cq_event(const struct end *end)
{
    struct ibv_cq *cq = NULL;
    void *context = NULL;
    assert_int_equal(ibv_get_cq_event(end->cq->channel, &cq, &context), 0);
    assert_ptr_equal(cq, end->cq);
    assert_ptr_equal(context, end);
}

static void expect_cq_event(const struct end *end)
{
    for (const uint64_t start = now_ns(); !is_readable(end->cq->channel->fd);) {
        keep_waiting(start, "a completion event");
    }
    fetch_cq_event(end);
    ibv_ack_cq_events(end->cq, 1);
}

static void expect_no_cq_event(const struct end *end)
{
    assert_false(is_readable(end->cq->channel->fd));
}

/* For all ranks. Returns in the receiver's turn. */
static bool after_message_to(struct end *receiver, unsigned flags)
{
    if (turn_of(receiver)) {
        post_receive(receiver, 1, 0, 8);
    }
    if (turn_of(receiver->peer)) {
        struct ibv_send_wr *wr = request(receiver->peer, IBV_WR_SEND, 0, 8);
        wr->send_flags |= flags;
        complete(receiver->peer, wr, IBV_WC_SUCCESS);
    }
    return turn_of(receiver);
}

static void each_arming_yields_one_event_for_a_new_completion(void)
{
    struct end *end = start_pair(notified);
    if (after_message_to(end, 0)) {
        expect_no_cq_event(end);
        arm(end, false);
        arm(end, false);
        expect_no_cq_event(end);
    }
    if (after_message_to(end, 0)) {
        expect_cq_event(end);
    }
    if (after_message_to(end, 0)) {
        expect_no_cq_event(end);
        arm(end, false);
        post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        expect_cq_event(end);
    }
}

static void solicited_arming_waits_for_a_solicited_message_or_an_error(void)
{
    struct end *end = start_pair(notified);
    if (turn_of(end)) {
        arm(end, true);
        transfer(end, IBV_WR_RDMA_WRITE, 0, 8);
    }
    if (after_message_to(end, 0)) {
        expect_no_cq_event(end);
    }
    if (after_message_to(end, IBV_SEND_SOLICITED)) {
        expect_cq_event(end);
        arm(end, true);
        post_receive(end, 2, 0, 8);
        step_to(end, IBV_QPS_ERR);
        expect_cq_event(end);
    }
}

static void sleeper_that_polls_one_entry_for_each_waking_misses_none(void)
{
    struct end *end = start_pair(notified);
    if (turn_of(end)) {
        for (uint64_t id = 0; id < DEFAULT_DEPTH; id++) {
            post_receive(end, id, 0, 8);
        }
    }
    const bool sleeps = turn_of(end);
    for (uint64_t id = 0; id < DEFAULT_DEPTH; id++) {
        if (sleeps) {
            struct ibv_wc wc;
            do {
                arm(end, false);
                fetch_cq_event(end);
                ibv_ack_cq_events(end->cq, 1);
            } while (!poll_wc(end, &wc));
            assert_int_equal(wc.wr_id, id);
        } else {
            transfer(end->peer, IBV_WR_SEND, 0, 8);
        }
    }
}

/* Arms, polls, and only then sleeps, as ibv_get_cq_event(3) advises. */
static void sleep_for_receive(struct end *end)
{
    struct ibv_wc wc;
    for (arm(end, false); !poll_wc(end, &wc); arm(end, false)) {
        expect_cq_event(end);
    }
    expect_status(&wc, IBV_WC_SUCCESS);
}

static void no_waking_is_lost_between_arming_and_polling(void)
{
    struct end *first = start_pair((struct shape){.with_channel = true, .depth = 1024});
    struct end *end = own_end(first);
    for (int round = 0; round < 500; round++) {
        post_receive(end, 0, 0, 8);
        if (end != first) {
            sleep_for_receive(end);
        }
        request(end, IBV_WR_SEND, 0, 8)->send_flags = 0;
        post(end, &end->wr);
        if (end == first) {
            sleep_for_receive(end);
        }
    }
}

static void nonblocking_channel_without_events_says_so(void)
{
    const struct end *end = new_end(0, notified);
    struct ibv_cq *cq = NULL;
    void *context = NULL;
    arm(end, false);
    assert_int_equal(fcntl(end->cq->channel->fd, F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(ibv_get_cq_event(end->cq->channel, &cq, &context), -1);
    assert_int_equal(errno, EAGAIN);
}

static atomic_bool acknowledged;

static void *acknowledge_late(void *cq)
{
    usleep(20000); /* Gives a destroy that does not wait the time to return. */
    acknowledged = true;
    ibv_ack_cq_events(cq, 1);
    return NULL;
}

static void destroy_waits_until_events_are_acknowledged(void)
{
    struct end *end = start_loopback(notified);
    pthread_t thread;
    arm(end, false);
    transfer(end, IBV_WR_RDMA_WRITE, 0, 8);
    fetch_cq_event(end);
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
    assert_int_equal(pthread_create(&thread, NULL, acknowledge_late, end->cq), 0);
    assert_int_equal(ibv_destroy_cq(end->cq), 0);
    assert_true(acknowledged);
    pthread_join(thread, NULL);
}

static void unfetched_event_of_a_destroyed_queue_is_never_delivered(void)
{
    struct end *doomed = start_loopback(notified);
    struct ibv_comp_channel *channel = doomed->cq->channel;
    arm(doomed, false);
    transfer(doomed, IBV_WR_RDMA_WRITE, 0, 8);
    assert_int_equal(ibv_destroy_qp(doomed->qp), 0);
    assert_int_equal(ibv_destroy_cq(doomed->cq), 0);

    struct ibv_cq *cq = NULL;
    void *context = NULL;
    assert_int_equal(fcntl(channel->fd, F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(ibv_get_cq_event(channel, &cq, &context), -1);
}

/* A receiver with a small completion queue, many receives, and a peer in another process. */
static struct end *start_small_receiver(void)
{
    start_team(2);
    struct end *end = new_end(0, (struct shape){.cq = ibv_create_cq(device(), 7, NULL, NULL, 0)});
    connect_ends(end, new_end(1, (struct shape){.timeout = SHORT_TIMEOUT}));
    for (uint32_t id = 0; is_mine(end) && id < DEFAULT_DEPTH; id++) {
        post_receive(end, id, id * KIB, KIB);
    }
    return end;
}

static void send_numbered(struct end *sender, uint32_t first, uint32_t count)
{
    for (uint32_t id = first; id < first + count; id++) {
        fill_pattern(sender->buffer, 1 + 20 * id, id);
        transfer(sender, IBV_WR_SEND, 0, 1 + 20 * id);
    }
}

static void resizing_keeps_the_entries(void)
{
    struct end *end = start_small_receiver();
    if (turn_of(end->peer)) {
        send_numbered(end->peer, 0, 6);
    }
    if (turn_of(end)) {
        assert_int_equal(ibv_resize_cq(end->cq, device_attr().orig_attr.max_cqe + 1), EINVAL);
        assert_int_equal(ibv_resize_cq(end->cq, 100), 0);
        assert_true(end->cq->cqe >= 100);
    }
    if (turn_of(end->peer)) {
        send_numbered(end->peer, 6, 40);
    }
    if (turn_of(end)) {
        assert_int_not_equal(ibv_resize_cq(end->cq, 2), 0);
        for (uint32_t id = 0; id < 46; id++) {
            expect_wc(end, id, IBV_WC_SUCCESS);
            expect_pattern(end->buffer + id * KIB, 1 + 20 * id, id);
        }
        assert_int_equal(ibv_resize_cq(end->cq, 2), 0);
        expect_no_event();
    }
}

static void one_entry_too_many_overruns_the_queue(void)
{
    struct end *end = start_small_receiver();
    int *capacity = shared_zeros(sizeof *capacity);
    if (turn_of(end)) {
        *capacity = end->cq->cqe + 1;
    }
    if (turn_of(end->peer)) {
        send_numbered(end->peer, 0, *capacity);
    }
    if (turn_of(end)) {
        expect_no_event();
    }
    if (turn_of(end->peer)) {
        post(end->peer, request(end->peer, IBV_WR_SEND, 0, 8));
        next_wc(end->peer);
    }
    if (turn_of(end)) {
        expect_event(IBV_EVENT_CQ_ERR, end->cq);
    }
}

static void send_completions_overrun_the_queue_too(void)
{
    struct end *end = new_end(0, (struct shape){.cq = ibv_create_cq(device(), 3, NULL, NULL, 0)});
    connect_ends(end, new_end(0, (struct shape){0}));
    for (int i = 0; i < end->cq->cqe + 2; i++) {
        expect_no_event();
        post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
    }
    expect_event(IBV_EVENT_CQ_ERR, end->cq);
}

static uint64_t adapter_clock(void)
{
    struct ibv_values_ex values = {.comp_mask = IBV_VALUES_MASK_RAW_CLOCK};
    assert_int_equal(ibv_query_rt_values_ex(device(), &values), 0);
    return values.raw_clock.tv_sec * UINT64_C(1000000000) + values.raw_clock.tv_nsec;
}

static void extended_queue_gives_each_field_and_the_time_of_completion(void)
{
    struct ibv_cq_init_attr_ex init = {
        .cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP};
    struct ibv_cq_ex *cq = ibv_create_cq_ex(device(), &init);
    struct ibv_poll_cq_attr poll = {0};
    assert_non_null(cq);
    struct end *end = new_end(0, (struct shape){.cq = ibv_cq_ex_to_cq(cq)});
    connect_ends(end, new_end(0, (struct shape){0}));
    assert_int_equal(ibv_start_poll(cq, &poll), ENOENT);

    uint64_t times[3] = {adapter_clock()};
    for (uint32_t id = 0; id < 2; id++) {
        post_receive(end, id, 0, KIB);
        request(end->peer, IBV_WR_SEND_WITH_IMM, 0, 10 + id)->imm_data = 20 + id;
        complete(end->peer, &end->peer->wr, IBV_WC_SUCCESS);
        times[id + 1] = adapter_clock();
    }
    for (uint32_t id = 0; id < 2; id++) {
        assert_int_equal(id == 0 ? ibv_start_poll(cq, &poll) : ibv_next_poll(cq), 0);
        assert_int_equal(cq->wr_id, id);
        assert_int_equal(cq->status, IBV_WC_SUCCESS);
        assert_int_equal(ibv_wc_read_opcode(cq), IBV_WC_RECV);
        assert_int_equal(ibv_wc_read_byte_len(cq), 10 + id);
        assert_int_equal(ibv_wc_read_imm_data(cq), 20 + id);
        assert_int_equal(ibv_wc_read_qp_num(cq), end->qp_num);
        assert_true(ibv_wc_read_wc_flags(cq) & IBV_WC_WITH_IMM);
        assert_in_range(ibv_wc_read_completion_ts(cq), times[id], times[id + 1]);
    }
    assert_int_equal(ibv_next_poll(cq), ENOENT);
    ibv_end_poll(cq);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(each_arming_yields_one_event_for_a_new_completion)},
        {TEST(solicited_arming_waits_for_a_solicited_message_or_an_error)},
        {TEST(sleeper_that_polls_one_entry_for_each_waking_misses_none)},
        {TEST(no_waking_is_lost_between_arming_and_polling)},
        {TEST(nonblocking_channel_without_events_says_so)},
        {TEST(destroy_waits_until_events_are_acknowledged)},
        {TEST(unfetched_event_of_a_destroyed_queue_is_never_delivered)},
        {TEST(resizing_keeps_the_entries)},
        {TEST(one_entry_too_many_overruns_the_queue)},
        {TEST(send_completions_overrun_the_queue_too)},
        {TEST(extended_queue_gives_each_field_and_the_time_of_completion)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
