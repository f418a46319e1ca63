/* Where a ConnectX's driver is stricter, or more lenient, than the manual pages say. */
#include "fixture/traffic.h"

#include <stdlib.h>
#include <sys/mman.h>

static void queue_that_insists_on_huge_pages_needs_one(void)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_HUGETLB;
    if (mmap(NULL, 2 * MIB, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED) {
        skip_because("this machine has huge pages to give");
    }
    assert_int_equal(setenv("MLX_CQ_ALLOC_TYPE", "PREFER_HUGE", 1), 0);
    assert_non_null(ibv_create_cq(device(), 1, NULL, NULL, 0));
    assert_int_equal(setenv("MLX_CQ_ALLOC_TYPE", "huge", 1), 0);
    expect_errno(ibv_create_cq(device(), 1, NULL, NULL, 0), ENOMEM);
}

static void advertised_number_of_completion_queues_can_be_made(void)
{
    if (getenv("CONFORMANCE_EXHAUSTIVE") == NULL) {
        skip_because("it takes a gigabyte, so only CONFORMANCE_EXHAUSTIVE asks for it");
    }
    for (int left = device_attr().orig_attr.max_cq; left > 0; left--) {
        assert_non_null(ibv_create_cq(device(), 1, NULL, NULL, 0));
    }
}

static void shared_receive_queue_of_no_size_is_rounded_up(void)
{
    struct ibv_srq_init_attr init = {0};
    assert_non_null(ibv_create_srq(ibv_alloc_pd(device()), &init));
    assert_int_equal(init.attr.max_wr, 1);
}

static void device_memory_is_copied_in_words_and_may_have_an_empty_region(void)
{
    uint8_t bytes[8] = {0};
    struct ibv_dm *dm = ibv_alloc_dm(device(), &(struct ibv_alloc_dm_attr){.length = KIB});
    assert_int_equal(ibv_memcpy_to_dm(dm, 2, bytes, 4), EINVAL);
    assert_int_equal(ibv_memcpy_to_dm(dm, 4, bytes, 3), EINVAL);
    assert_int_equal(ibv_memcpy_from_dm(bytes, dm, 4, 7), EINVAL);
    assert_non_null(ibv_reg_dm_mr(ibv_alloc_pd(device()), dm, 0, 0, IBV_ACCESS_ZERO_BASED));
}

static void empty_region_serves_only_empty_requests(void)
{
    struct end *end = start_loopback((struct shape){0});
    expose(end->peer, end->peer->buffer, 0, FULL_ACCESS);
    transfer(end, IBV_WR_RDMA_WRITE, 0, 0);
    complete(end, request(end, IBV_WR_RDMA_WRITE, 0, 1), IBV_WC_REM_ACCESS_ERR);
}

static void type_2_window_cannot_be_bound_to_nothing(void)
{
    struct end *end = start_loopback((struct shape){0});
    expose(end, end->buffer, end->length, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
    struct ibv_send_wr *bind = request(end, IBV_WR_BIND_MW, 0, 0);
    bind->bind_mw.mw = ibv_alloc_mw(end->pd, IBV_MW_TYPE_2);
    bind->bind_mw.rkey = ibv_inc_rkey(bind->bind_mw.mw->rkey);
    bind->bind_mw.bind_info = (struct ibv_mw_bind_info){.mr = end->mr, .addr = end->iova};
    complete(end, bind, IBV_WC_MW_BIND_ERR);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(queue_that_insists_on_huge_pages_needs_one)},
        {TEST(advertised_number_of_completion_queues_can_be_made)},
        {TEST(shared_receive_queue_of_no_size_is_rounded_up)},
        {TEST(device_memory_is_copied_in_words_and_may_have_an_empty_region)},
        {TEST(empty_region_serves_only_empty_requests)},
        {TEST(type_2_window_cannot_be_bound_to_nothing)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
