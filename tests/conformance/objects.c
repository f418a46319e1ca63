/* Making and destroying objects. */
#include "fixture/traffic.h"

#include <dirent.h>

static void objects_in_use_cannot_be_destroyed(void)
{
    struct end *end = new_end(0, (struct shape){.with_srq = true, .with_channel = true});
    struct ibv_comp_channel *channel = end->cq->channel;
    struct ibv_ah *ah = ibv_create_ah(end->pd, &end->path_here);
    assert_non_null(ah);

    assert_int_equal(ibv_destroy_cq(end->cq), EBUSY);
    assert_int_equal(ibv_destroy_srq(end->srq), EBUSY);
    assert_int_equal(ibv_destroy_qp(end->qp), 0);
    assert_int_equal(ibv_destroy_comp_channel(channel), EBUSY);
    assert_int_equal(ibv_destroy_cq(end->cq), 0);
    assert_int_equal(ibv_destroy_comp_channel(channel), 0);

    assert_int_equal(ibv_dealloc_pd(end->pd), EBUSY);
    assert_int_equal(ibv_destroy_srq(end->srq), 0);
    assert_int_equal(ibv_destroy_ah(ah), 0);
    assert_int_equal(ibv_dealloc_pd(end->pd), EBUSY);
    deregister(end);
    assert_int_equal(ibv_dealloc_pd(end->pd), 0);
}

static void completion_queue_limits_are_enforced(void)
{
    struct ibv_context *context = device();
    const int most = device_attr().orig_attr.max_cqe;
    expect_errno(ibv_create_cq(context, 0, NULL, NULL, 0), EINVAL);
    expect_errno(ibv_create_cq(context, most + 1, NULL, NULL, 0), EINVAL);
    expect_errno(ibv_create_cq(context, 1, NULL, NULL, context->num_comp_vectors), EINVAL);
    struct ibv_cq *cq = ibv_create_cq(context, most, &context, NULL, context->num_comp_vectors - 1);
    assert_non_null(cq);
    assert_true(cq->cqe >= most);
    assert_ptr_equal(cq->cq_context, &context);
}

static void work_queue_limits_are_enforced(void)
{
    const struct end *end = new_end(0, (struct shape){0});
    const struct ibv_device_attr most = device_attr().orig_attr;
    const struct ibv_qp_cap excessive[] = {
        {most.max_qp_wr + 1, 1, 1, 1, 0},
        {1, most.max_qp_wr + 1, 1, 1, 0},
        {1, 1, 1000, 1, 0},
        {1, 1, 1, 1000, 0},
        {1, 1, 1, 1, 64 * KIB},
    };
    struct ibv_qp_init_attr init = {.send_cq = end->cq, .recv_cq = end->cq, .qp_type = IBV_QPT_RC};
    for (size_t i = 0; i < COUNT(excessive); i++) {
        init.cap = excessive[i];
        expect_errno(ibv_create_qp(end->pd, &init), EINVAL);
    }
    init.cap = (struct ibv_qp_cap){1, most.max_qp_wr, most.max_sge, most.max_sge, 0};
    assert_non_null(ibv_create_qp(end->pd, &init));

    struct ibv_srq_init_attr shared = {.attr = {.max_wr = most.max_srq_wr + 1, .max_sge = 1}};
    expect_errno(ibv_create_srq(end->pd, &shared), EINVAL);
    shared.attr = (struct ibv_srq_attr){.max_wr = 1, .max_sge = 1000};
    expect_errno(ibv_create_srq(end->pd, &shared), EINVAL);
}

static void queue_pair_reports_what_it_was_made_with(void)
{
    const struct end *end = new_end(0, (struct shape){.depth = 5, .signal_all = true});
    struct ibv_qp_attr attr;
    struct ibv_qp_init_attr init;
    assert_int_equal(ibv_query_qp(end->qp, &attr, IBV_QP_CAP | IBV_QP_STATE, &init), 0);
    assert_int_equal(attr.qp_state, IBV_QPS_RESET);
    assert_memory_equal(&attr.cap, &end->granted, sizeof attr.cap);
    assert_true(attr.cap.max_send_wr >= 5 && attr.cap.max_recv_wr >= 5);
    assert_true(attr.cap.max_send_sge >= MAX_SGE && attr.cap.max_recv_sge >= MAX_SGE);
    assert_true(attr.cap.max_inline_data >= MAX_INLINE);
    assert_ptr_equal(init.qp_context, end);
    assert_ptr_equal(init.send_cq, end->cq);
    assert_int_equal(init.qp_type, IBV_QPT_RC);
    assert_true(init.sq_sig_all);
    assert_in_range(end->qp_num, 2, 0xfffffe);
}

static void destroying_a_queue_pair_removes_only_its_completions(void)
{
    struct end *doomed = start_loopback((struct shape){0});
    struct end *other = start_loopback((struct shape){.beside = doomed});
    post_receive(doomed, 1, 0, 8);
    post_receive(other, 2, 0, 8);
    step_to(doomed, IBV_QPS_ERR);
    step_to(other, IBV_QPS_ERR);
    assert_int_equal(ibv_destroy_qp(doomed->qp), 0);
    expect_wc(other, 2, IBV_WC_WR_FLUSH_ERR);
    expect_no_wc(other);
}

static int count_descriptors(void)
{
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    assert_non_null(folder);
    while (readdir(folder) != NULL) {
        count++;
    }
    closedir(folder);
    return count;
}

static void open_use_and_close(uint8_t *buffer)
{
    struct ibv_context *context = open_context();
    struct ibv_pd *pd = ibv_alloc_pd(context);
    struct ibv_mr *mr = register_region(pd, buffer, DEFAULT_LENGTH, FULL_ACCESS);
    struct ibv_comp_channel *channel = ibv_create_comp_channel(context);
    struct ibv_cq *cq = ibv_create_cq(context, 16, NULL, channel, 0);
    struct ibv_qp_init_attr init = {
        .send_cq = cq, .recv_cq = cq, .cap = {4, 4, 1, 1, 0}, .qp_type = IBV_QPT_RC};
    struct ibv_qp *qp = ibv_create_qp(pd, &init);
    assert_non_null(qp);
    assert_int_equal(ibv_destroy_qp(qp), 0);
    assert_int_equal(ibv_destroy_cq(cq), 0);
    assert_int_equal(ibv_destroy_comp_channel(channel), 0);
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_int_equal(ibv_dealloc_pd(pd), 0);
    assert_int_equal(ibv_close_device(context), 0);
}

static void contexts_come_and_go_without_leaks_or_harm_to_others(void)
{
    struct end *end = start_loopback((struct shape){0});
    uint8_t *buffer = map_pages(DEFAULT_LENGTH);
    open_use_and_close(buffer);
    const int descriptors = count_descriptors();
    for (int round = 0; round < 20; round++) {
        open_use_and_close(buffer);
    }
    assert_int_equal(count_descriptors(), descriptors);
    expect_write_lands(end);
}

static void closing_a_context_revokes_what_was_left_in_it(void)
{
    struct end *initiator = start_pair((struct shape){.timeout = SHORT_TIMEOUT});
    expect_write_lands(initiator);
    if (turn_of(initiator->peer)) {
        work_while_waiting(NULL);
        assert_int_equal(ibv_close_device(device()), 0);
        memset(initiator->peer->buffer, 0, DEFAULT_LENGTH);
    }
    if (turn_of(initiator)) {
        complete(initiator, request(initiator, IBV_WR_RDMA_WRITE, 0, KIB), IBV_WC_RETRY_EXC_ERR);
    }
    if (turn_of(initiator->peer)) {
        expect_bytes(initiator->peer->buffer, DEFAULT_LENGTH, 0);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(objects_in_use_cannot_be_destroyed)},
        {TEST(completion_queue_limits_are_enforced)},
        {TEST(work_queue_limits_are_enforced)},
        {TEST(queue_pair_reports_what_it_was_made_with)},
        {TEST(destroying_a_queue_pair_removes_only_its_completions)},
        {TEST(contexts_come_and_go_without_leaks_or_harm_to_others)},
        {TEST(closing_a_context_revokes_what_was_left_in_it)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
