/* What ibv_post_send and ibv_post_recv refuse, and when a slot comes free. */
#include "fixture/traffic.h"

#include <stdlib.h>

static struct ibv_send_wr *small_write(struct end *end, unsigned flags)
{
    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, 8);
    wr->send_flags = flags;
    return wr;
}

static void send_slot_is_free_only_once_its_completion_is_polled(void)
{
    struct end *end = start_loopback((struct shape){.depth = 8});
    for (uint32_t i = 0; i < end->granted.max_send_wr; i++) {
        post(end, small_write(end, IBV_SEND_SIGNALED));
    }
    expect_refused(end, small_write(end, 0), ENOMEM);
    expect_wc(end, 1, IBV_WC_SUCCESS);
    post(end, small_write(end, 0));
    expect_refused(end, small_write(end, 0), ENOMEM);
}

static void later_completion_frees_the_unsignalled_slots_before_it(void)
{
    struct end *end = start_loopback((struct shape){.depth = 8});
    for (int round = 0; round < 3; round++) {
        for (uint32_t i = 1; i < end->granted.max_send_wr; i++) {
            post(end, small_write(end, 0));
        }
        const uint64_t last = post(end, small_write(end, IBV_SEND_SIGNALED));
        expect_refused(end, small_write(end, 0), ENOMEM);
        expect_wc(end, last, IBV_WC_SUCCESS);
        expect_no_wc(end);
    }
}

static void unsignalled_requests_alone_fill_the_queue_for_good(void)
{
    struct end *end = start_loopback((struct shape){.depth = 8});
    for (uint32_t i = 0; i < end->granted.max_send_wr; i++) {
        post(end, small_write(end, 0));
    }
    expect_no_wc(end);
    expect_refused(end, small_write(end, IBV_SEND_SIGNALED), ENOMEM);
}

static void signal_all_completes_unsignalled_requests(void)
{
    struct end *end = start_loopback((struct shape){.signal_all = true});
    complete(end, small_write(end, 0), IBV_WC_SUCCESS);
}

static void overlong_list_stands_up_to_the_first_request_refused(void)
{
    struct end *end = start_loopback((struct shape){.depth = 8});
    const uint32_t room = end->granted.max_send_wr;
    struct ibv_send_wr *list = calloc(room + 2, sizeof *list);
    struct ibv_send_wr *bad = NULL;
    for (uint32_t i = 0; i < room + 2; i++) {
        list[i] = *small_write(end, IBV_SEND_SIGNALED);
        list[i].next = i <= room ? &list[i + 1] : NULL;
    }
    assert_int_equal(ibv_post_send(end->qp, list, &bad), ENOMEM);
    assert_ptr_equal(bad, &list[room]);
    for (uint32_t i = 0; i < room; i++) {
        expect_wc(end, list[i].wr_id, IBV_WC_SUCCESS);
    }
    expect_no_wc(end);
    free(list);
}

static void too_many_entries_or_inline_bytes_are_refused(void)
{
    struct end *end = start_loopback((struct shape){0});
    struct ibv_sge sges[64];
    for (size_t i = 0; i < COUNT(sges); i++) {
        sges[i] = span(end, i, 1);
    }
    struct ibv_send_wr *wr = small_write(end, IBV_SEND_SIGNALED);
    wr->sg_list = sges;
    wr->num_sge = (int)end->granted.max_send_sge + 1;
    expect_refused(end, wr, ENOMEM);
    wr->num_sge--;
    complete(end, wr, IBV_WC_SUCCESS);

    wr = request(end, IBV_WR_RDMA_WRITE, 0, end->granted.max_inline_data + 1);
    wr->send_flags |= IBV_SEND_INLINE;
    expect_refused(end, wr, ENOMEM);
    wr->sg_list->length--;
    complete(end, wr, IBV_WC_SUCCESS);
}

static const struct receive_queue {
    const char *name;
    bool shared;
} receive_queues[] = {{"own", false}, {"shared", true}};

static void full_receive_queue_refuses_more(void)
{
    const struct receive_queue *row = current_row();
    struct end *end = start_loopback((struct shape){.depth = 8, .with_srq = row->shared});
    struct ibv_srq_attr room = {end->granted.max_recv_wr, end->granted.max_recv_sge, 0};
    assert_true(!row->shared || ibv_query_srq(end->srq, &room) == 0);
    struct ibv_sge sges[64] = {0};
    struct ibv_recv_wr second = {.sg_list = sges, .num_sge = (int)room.max_sge + 1};
    struct ibv_recv_wr first = {.next = &second};
    struct ibv_recv_wr *bad = NULL;
    assert_int_equal(try_receive(end, &first, &bad), EINVAL);
    assert_ptr_equal(bad, &second);

    for (uint32_t id = 1; id < room.max_wr; id++) {
        post_receive(end, id, 0, 8);
    }
    assert_int_equal(try_receive(end, &first, &bad), ENOMEM);
    assert_ptr_equal(bad, &first);
    transfer(end->peer, IBV_WR_SEND, 0, 0);
    expect_wc(end, 0, IBV_WC_SUCCESS);
    post_receive(end, room.max_wr, 0, 8);
}

static const struct misfit {
    const char *name;
    enum ibv_qp_type type;
    enum ibv_wr_opcode opcode;
} misfits[] = {
    {"UC read", IBV_QPT_UC, IBV_WR_RDMA_READ},
    {"UC atomic", IBV_QPT_UC, IBV_WR_ATOMIC_FETCH_AND_ADD},
    {"UD write", IBV_QPT_UD, IBV_WR_RDMA_WRITE},
    {"UD read", IBV_QPT_UD, IBV_WR_RDMA_READ},
    {"unknown opcode", IBV_QPT_RC, 99},
};

/* Adapters differ in whether the call or the completion reports it. */
static void operation_that_the_transport_lacks_fails(void)
{
    const struct misfit *row = current_row();
    struct end *end = start_loopback((struct shape){.type = row->type});
    struct ibv_send_wr *bad = NULL;
    fill_pattern(end->buffer, 8, 0);
    if (ibv_post_send(end->qp, request(end, row->opcode, 0, 8), &bad) == 0) {
        expect_wc(end, end->wr.wr_id, IBV_WC_LOC_QP_OP_ERR);
    } else {
        assert_ptr_equal(bad, &end->wr);
    }
    expect_pattern(end->buffer, 8, 0);
    expect_bytes(end->peer->buffer, 8, 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(send_slot_is_free_only_once_its_completion_is_polled)},
        {TEST(later_completion_frees_the_unsignalled_slots_before_it)},
        {TEST(unsignalled_requests_alone_fill_the_queue_for_good)},
        {TEST(signal_all_completes_unsignalled_requests)},
        {TEST(overlong_list_stands_up_to_the_first_request_refused)},
        {TEST(too_many_entries_or_inline_bytes_are_refused)},
        {TEST(full_receive_queue_refuses_more), ROWS(receive_queues)},
        {TEST(operation_that_the_transport_lacks_fails), ROWS(misfits)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
