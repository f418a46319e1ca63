/* Where a ConnectX's driver is stricter, or more lenient, than the manual pages say. */
#include "fixture/traffic.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

static void locked_memory_limit_counts_whole_pages_for_each_region_when_asked(void)
{
    const size_t page = page_size();
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){4 * page, 4 * page}), 0);
    assert_int_equal(setenv("VERBENA_ENFORCE_MEMLOCK", "1", 1), 0);
    struct ibv_pd *pd = ibv_alloc_pd(device());
    uint8_t *pages = map_pages(8 * page);
    expect_errno(ibv_reg_mr(pd, pages, 8 * page, FULL_ACCESS), ENOMEM);

    struct ibv_mr *first = register_region(pd, pages + page - 1, 2, FULL_ACCESS);
    struct ibv_mr *second = register_region(pd, pages + page - 1, 2, FULL_ACCESS);
    expect_errno(ibv_reg_mr(pd, pages, 1, FULL_ACCESS), ENOMEM);
    register_region(pd, pages, 8 * page, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);

    const int moves = IBV_REREG_MR_CHANGE_TRANSLATION;
    assert_int_equal(ibv_rereg_mr(first, moves, NULL, pages, 3 * page, 0), IBV_REREG_MR_ERR_CMD);
    assert_int_equal(ibv_dereg_mr(second), 0);
    assert_int_equal(ibv_rereg_mr(first, moves, NULL, pages, 4 * page, 0), 0);
}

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
        {TEST(locked_memory_limit_counts_whole_pages_for_each_region_when_asked)},
        {TEST(queue_that_insists_on_huge_pages_needs_one)},
        {TEST(shared_receive_queue_of_no_size_is_rounded_up)},
        {TEST(device_memory_is_copied_in_words_and_may_have_an_empty_region)},
        {TEST(empty_region_serves_only_empty_requests)},
        {TEST(type_2_window_cannot_be_bound_to_nothing)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
