/* Registration: its rules, iova, re-registration, on-demand paging and device memory. */
#include "fixture/traffic.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <unistd.h>

static void remote_write_and_atomic_rights_need_local_write(void)
{
    const struct end *end = new_end(0, (struct shape){0});
    expect_errno(ibv_reg_mr(end->pd, end->buffer, KIB, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    expect_errno(ibv_reg_mr(end->pd, end->buffer, KIB, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
    expect_errno(ibv_reg_mr(end->pd, end->buffer, KIB, 1 << 15), EINVAL);
    const struct ibv_mr *mr =
        register_region(end->pd, end->buffer + 1, KIB, IBV_ACCESS_REMOTE_READ);
    assert_ptr_equal(mr->addr, end->buffer + 1);
    assert_int_equal(mr->length, KIB);
    assert_ptr_equal(mr->pd, end->pd);
    assert_int_not_equal(mr->rkey, end->rkey);
}

static void memory_that_is_not_there_cannot_be_registered(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    const size_t page = page_size();
    uint8_t *pages = map_pages(5 * page);
    assert_int_equal(mprotect(pages + 3 * page, page, PROT_NONE), 0);
    assert_int_equal(munmap(pages + page, page), 0);
    expect_errno(ibv_reg_mr(pd, pages, 3 * page, FULL_ACCESS), EFAULT);
    expect_errno(ibv_reg_mr(pd, pages + 2 * page, 3 * page, 0), EFAULT);
    expect_errno(ibv_reg_mr(pd, NULL, page, 0), EFAULT);
    expect_errno(ibv_reg_mr(pd, pages, SIZE_MAX, 0), EINVAL);
}

static void constant_data_can_only_be_a_source(void)
{
    static const char text[16 * KIB] = "constant";
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end->peer)) {
        expect_errno(ibv_reg_mr(end->peer->pd, (void *)text, sizeof text, IBV_ACCESS_LOCAL_WRITE),
                     EFAULT);
        expose(end->peer, (void *)text, sizeof text, IBV_ACCESS_REMOTE_READ);
    } else {
        post_receive(end, 1, sizeof text, sizeof text);
    }
    if (turn_of(end->peer)) {
        transfer(end->peer, IBV_WR_SEND, 0, sizeof text);
    }
    if (turn_of(end)) {
        expect_wc(end, 1, IBV_WC_SUCCESS);
        transfer(end, IBV_WR_RDMA_READ, 0, sizeof text);
        assert_memory_equal(end->buffer, text, sizeof text);
        assert_memory_equal(end->buffer + sizeof text, text, sizeof text);
    }
}

static void locked_memory_limit_is_not_enforced(void)
{
    const struct rlimit small = {64 * KIB, 64 * KIB};
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &small), 0);
    assert_non_null(ibv_reg_mr(ibv_alloc_pd(device()), map_pages(16 * MIB), 16 * MIB, FULL_ACCESS));
}

static const struct addressing {
    const char *name;
    uint64_t iova;
    unsigned flags;
} addressings[] = {
    {"from zero", 0, 0},
    {"high", UINT64_C(0xabc) << 48, 0},
    {"relaxed ordering", 1 << 20, IBV_ACCESS_RELAXED_ORDERING},
};

static void iova_replaces_the_address_at_both_ends(void)
{
    const struct addressing *row = current_row();
    struct end *end = start_pair((struct shape){0});
    struct end *own = own_end(end);
    adopt_region(own, ibv_reg_mr_iova2(own->pd, own->buffer + 64 * KIB, 64 * KIB, row->iova,
                                       FULL_ACCESS | row->flags));
    own->iova = row->iova;
    expect_write_lands(end);
    expect_read_fetches(end);
    expect_send_arrives(end, 8);
    expect_send_arrives(end, 64 * KIB);
}

static void reregister(struct end *end, int flags, struct ibv_pd *pd, void *start, int access)
{
    assert_int_equal(ibv_rereg_mr(end->mr, flags, pd, start, 64 * KIB, access), 0);
    adopt_region(end, end->mr);
}

static void reregistration_moves_a_region(void)
{
    struct end *end = start_pair((struct shape){0});
    uint8_t *former = end->peer->buffer;
    expect_write_lands(end);
    if (turn_of(end->peer)) {
        reregister(end->peer, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, map_pages(64 * KIB), 0);
        assert_ptr_not_equal(end->peer->buffer, former);
        memset(former, 0, DEFAULT_LENGTH);
    }
    expect_write_lands(end);
    if (turn_of(end)) {
        request(end, IBV_WR_RDMA_WRITE, 0, KIB)->wr.rdma.remote_addr = (uintptr_t)former;
        complete(end, &end->wr, IBV_WC_REM_ACCESS_ERR);
    }
    if (turn_of(end->peer)) {
        expect_bytes(former, DEFAULT_LENGTH, 0);
    }
}

static const struct change {
    const char *name;
    int flag;
} changes[] = {{"rights", IBV_REREG_MR_CHANGE_ACCESS}, {"domain", IBV_REREG_MR_CHANGE_PD}};

static void reregistration_takes_access_away_and_gives_it_back(void)
{
    const struct change *row = current_row();
    const bool rights = row->flag == IBV_REREG_MR_CHANGE_ACCESS;
    struct end *end = start_pair((struct shape){0});
    struct end *target = end->peer;
    expect_write_lands(end);
    if (turn_of(target)) {
        reregister(target, row->flag, ibv_alloc_pd(device()), NULL,
                   rights ? IBV_ACCESS_REMOTE_READ : 0);
    }
    if (turn_of(end)) {
        complete(end, request(end, IBV_WR_RDMA_WRITE, 0, 8), IBV_WC_REM_ACCESS_ERR);
        reconnect(end);
    }
    if (turn_of(target)) {
        reregister(target, row->flag, target->pd, NULL, rights ? FULL_ACCESS : 0);
        reconnect(target);
    }
    expect_write_lands(end);
}

static void on_demand_region_follows_the_mapping(void)
{
    struct end *end = start_pair((struct shape){0});
    struct end *own = own_end(end);
    expose(own, map_pages(DEFAULT_LENGTH), DEFAULT_LENGTH, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    for (int round = 0; round < 2; round++) {
        expect_write_lands(end);
        expect_read_fetches(end);
        expect_send_arrives(end, 4 * KIB);
        meet();
        replace_pages(own->buffer, DEFAULT_LENGTH);
    }
}

static const struct operation faulting[] = {
    {"small write", IBV_WR_RDMA_WRITE, 8},
    {"large write", IBV_WR_RDMA_WRITE, DEFAULT_LENGTH},
    {"read", IBV_WR_RDMA_READ, 8},
    {"atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8},
};

static void expect_on_demand_pages_to_fault(uint8_t *pages)
{
    const struct operation *row = current_row();
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end->peer)) {
        expose(end->peer, pages, DEFAULT_LENGTH, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    }
    if (turn_of(end)) {
        complete(end, request(end, row->opcode, 0, row->length), IBV_WC_REM_ACCESS_ERR);
    }
}

static void on_demand_page_that_is_protected_is_an_access_error(void)
{
    if (process_vm_readv(getpid(), NULL, 0, NULL, 0, 0) != 0) {
        skip_because("process_vm_readv is forbidden, and /proc/self/mem overrides protections");
    }
    uint8_t *pages = map_pages(DEFAULT_LENGTH);
    assert_int_equal(mprotect(pages, DEFAULT_LENGTH, PROT_NONE), 0);
    expect_on_demand_pages_to_fault(pages);
}

static void on_demand_page_past_the_end_of_its_file_is_an_access_error(void)
{
    const int file = memfd_create("empty", 0);
    uint8_t *pages = mmap(NULL, DEFAULT_LENGTH, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    assert_ptr_not_equal(pages, MAP_FAILED);
    expect_on_demand_pages_to_fault(pages);
}

static void implicit_region_covers_all_memory(void)
{
    struct end *end = start_pair((struct shape){0});
    struct end *own = own_end(end);
    own->mr = register_region(own->pd, NULL, SIZE_MAX, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    own->rkey = own->mr->rkey;
    own->buffer = map_pages(DEFAULT_LENGTH);
    own->iova = (uintptr_t)own->buffer;
    expect_write_lands(end);
    expect_read_fetches(end);
}

static void only_on_demand_regions_take_advice(void)
{
    struct end *end = new_end(0, (struct shape){0});
    const enum ibv_advise_mr_advice advice = IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE;
    struct ibv_sge sge = span(end, 0, KIB);
    assert_int_not_equal(ibv_advise_mr(end->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), 0);
    expose(end, end->buffer, KIB, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
    sge = span(end, 0, KIB);
    assert_int_equal(ibv_advise_mr(end->pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), 0);
}

static struct ibv_dm *allocate_device_memory(size_t length)
{
    struct ibv_alloc_dm_attr attr = {.length = length, .log_align_req = 3};
    return ibv_alloc_dm(device(), &attr);
}

static void device_memory_is_reached_by_offset(void)
{
    struct end *end = start_pair((struct shape){0});
    struct end *target = end->peer;
    struct ibv_dm *dm = allocate_device_memory(3 * KIB);
    uint8_t copy[KIB];
    assert_non_null(dm);
    if (turn_of(target)) {
        fill_pattern(copy, KIB, 1);
        assert_int_equal(ibv_memcpy_to_dm(dm, KIB, copy, KIB), 0);
        adopt_region(target, ibv_reg_dm_mr(target->pd, dm, KIB, 2 * KIB,
                                           FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
        target->iova = 0;
    }
    if (turn_of(end)) {
        transfer(end, IBV_WR_RDMA_READ, 0, KIB);
        expect_pattern(end->buffer, KIB, 1);
        fill_pattern(end->buffer + KIB, KIB, 2);
        transfer(end, IBV_WR_RDMA_WRITE, KIB, KIB);
        post_receive(end, 1, 0, KIB);
    }
    if (turn_of(target)) {
        assert_int_equal(ibv_memcpy_from_dm(copy, dm, 2 * KIB, KIB), 0);
        expect_pattern(copy, KIB, 2);
        transfer(target, IBV_WR_SEND, KIB, KIB);
    }
    if (turn_of(end)) {
        expect_wc(end, 1, IBV_WC_SUCCESS);
        expect_pattern(end->buffer, KIB, 2);
    }
}

static void device_memory_has_bounds(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    uint8_t bytes[8] = {0};
    assert_null(allocate_device_memory(device_attr().max_dm_size + 1));
    struct ibv_dm *dm = allocate_device_memory(KIB);
    assert_non_null(dm);
    assert_int_not_equal(ibv_memcpy_to_dm(dm, KIB - 4, bytes, sizeof bytes), 0);
    assert_int_not_equal(ibv_memcpy_from_dm(bytes, dm, KIB - 4, sizeof bytes), 0);
    assert_null(ibv_reg_dm_mr(pd, dm, 0, KIB, FULL_ACCESS));
    assert_null(ibv_reg_dm_mr(pd, dm, 4, KIB, FULL_ACCESS | IBV_ACCESS_ZERO_BASED));
    struct ibv_mr *mr = ibv_reg_dm_mr(pd, dm, 0, KIB, FULL_ACCESS | IBV_ACCESS_ZERO_BASED);
    assert_non_null(mr);
    assert_int_equal(ibv_free_dm(dm), EBUSY);
    assert_int_equal(ibv_dereg_mr(mr), 0);
    assert_int_equal(ibv_free_dm(dm), 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(remote_write_and_atomic_rights_need_local_write)},
        {TEST(memory_that_is_not_there_cannot_be_registered)},
        {TEST(constant_data_can_only_be_a_source)},
        {TEST(locked_memory_limit_is_not_enforced)},
        {TEST(iova_replaces_the_address_at_both_ends), ROWS(addressings)},
        {TEST(reregistration_moves_a_region)},
        {TEST(reregistration_takes_access_away_and_gives_it_back), ROWS(changes)},
        {TEST(on_demand_region_follows_the_mapping)},
        {TEST(on_demand_page_that_is_protected_is_an_access_error), ROWS(faulting)},
        {TEST(on_demand_page_past_the_end_of_its_file_is_an_access_error), ROWS(faulting)},
        {TEST(implicit_region_covers_all_memory)},
        {TEST(only_on_demand_regions_take_advice)},
        {TEST(device_memory_is_reached_by_offset)},
        {TEST(device_memory_has_bounds)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
