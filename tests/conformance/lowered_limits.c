/* For a fabric with --limit, --memlock ulimit and --fast-timers, as test_conformance.py sets them.
 */
#include "fixture/traffic.h"

#include <sys/resource.h>

static struct ibv_pd *pd;
static struct ibv_cq *cq;

static void *make_qp_with(struct ibv_qp_cap cap)
{
    return ibv_create_qp(pd, &(struct ibv_qp_init_attr){
                                 .send_cq = cq, .recv_cq = cq, .cap = cap, .qp_type = IBV_QPT_RC});
}

static void *make_qp(uint32_t depth)
{
    return make_qp_with((struct ibv_qp_cap){.max_send_wr = depth});
}
static void *make_receiver(uint32_t depth)
{
    return make_qp_with((struct ibv_qp_cap){.max_recv_wr = depth});
}
static void *make_gatherer(uint32_t count)
{
    return make_qp_with((struct ibv_qp_cap){.max_send_sge = count});
}
static void *make_inliner(uint32_t bytes)
{
    return make_qp_with((struct ibv_qp_cap){.max_inline_data = bytes});
}
static void *make_cq(uint32_t entries)
{
    return ibv_create_cq(device(), (int)entries, NULL, NULL, 0);
}
static void *make_srq(uint32_t depth)
{
    return ibv_create_srq(pd, &(struct ibv_srq_init_attr){.attr.max_wr = depth});
}
static void *make_region(uint32_t bytes)
{
    return ibv_reg_mr(pd, map_pages(bytes), bytes, IBV_ACCESS_ON_DEMAND);
}
static void *make_pd(uint32_t unused)
{
    (void)unused;
    return ibv_alloc_pd(device());
}
static void *make_ah(uint32_t unused)
{
    (void)unused;
    struct ibv_ah_attr path = path_here();
    return ibv_create_ah(pd, &path);
}

#define SHOWN_AT(member) offsetof(struct ibv_device_attr, member)
#define NOT_SHOWN 0

static const struct limit {
    const char *name;
    size_t shown_at;
    uint32_t value;
    void *(*make)(uint32_t size);
} counts[] =
    {
        {"max_qp", SHOWN_AT(max_qp), 3, make_qp},     {"max_cq", SHOWN_AT(max_cq), 4, make_cq},
        {"max_mr", SHOWN_AT(max_mr), 5, make_region}, {"max_pd", SHOWN_AT(max_pd), 6, make_pd},
        {"max_ah", SHOWN_AT(max_ah), 7, make_ah},     {"max_srq", SHOWN_AT(max_srq), 2, make_srq},
},
  sizes[] = {
      {"max_send_wr", SHOWN_AT(max_qp_wr), 100, make_qp},
      {"max_recv_wr", SHOWN_AT(max_qp_wr), 100, make_receiver},
      {"max_sge", SHOWN_AT(max_sge), 8, make_gatherer},
      {"max_cqe", SHOWN_AT(max_cqe), 300, make_cq},
      {"max_srq_wr", SHOWN_AT(max_srq_wr), 50, make_srq},
      {"max_mr_size", SHOWN_AT(max_mr_size), MIB, make_region},
      {"max_inline_data", NOT_SHOWN, 200, make_inliner},
};

static const struct limit *advertised_row(void)
{
    const struct limit *row = current_row();
    const struct ibv_device_attr attr = device_attr().orig_attr;
    if (row->shown_at != NOT_SHOWN) {
        assert_memory_equal((const char *)&attr + row->shown_at, &row->value, sizeof row->value);
    }
    pd = make_pd(0);
    cq = make_cq(1);
    return row;
}

static void objects_run_out_at_the_limit(void)
{
    const struct limit *row = advertised_row();
    for (uint32_t made = row->make == make_pd || row->make == make_cq; made < row->value; made++) {
        assert_non_null(row->make(1));
    }
    expect_errno(row->make(1), ENOMEM);
    if (row->make == make_cq) {
        assert_int_equal(ibv_destroy_cq(cq), 0);
        assert_non_null(make_cq(1));
    }
}

static void size_may_reach_the_limit_but_not_pass_it(void)
{
    const struct limit *row = advertised_row();
    expect_errno(row->make(row->value + 1), EINVAL);
    assert_non_null(row->make(row->value));
}

static struct end *start_modest_loopback(struct shape shape)
{
    shape.length = page_size();
    struct end *end = new_loopback(shape);
    for (int i = 0; i < 2; i++, end = end->peer) {
        end->attr.max_rd_atomic = end->attr.max_dest_rd_atomic = 2;
        end->attr.min_rnr_timer = 0; /* The longest. */
        end->attr.rnr_retry = 6;
        bring_up(end);
    }
    return end;
}

static void outstanding_reads_keep_to_the_limit(void)
{
    struct end *end = start_modest_loopback((struct shape){0});
    assert_int_equal(device_attr().orig_attr.max_qp_rd_atom, 2);
    end->attr.max_dest_rd_atomic = 3;
    step_to(end, IBV_QPS_RESET);
    step_to(end, IBV_QPS_INIT);
    assert_int_equal(modify_to(end, IBV_QPS_RTR, required_mask(IBV_QPT_RC, IBV_QPS_RTR)), EINVAL);
}

static void locked_memory_limit_counts_whole_pages_for_each_region(void)
{
    const size_t page = page_size();
    assert_int_equal(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){4 * page, 4 * page}), 0);
    pd = make_pd(0);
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

/* Unshortened, the tries would take 37 minutes. */
static void timeouts_are_shortened(void)
{
    struct end *end = start_modest_loopback((struct shape){.timeout = 26});
    step_to(end->peer, IBV_QPS_ERR);
    complete(end, request(end, IBV_WR_SEND, 0, 8), IBV_WC_RETRY_EXC_ERR);
}

/* Unshortened, each round would take 4 s. */
static void waits_for_a_receive_are_shortened(void)
{
    struct end *end = start_modest_loopback((struct shape){.timeout = 31});
    for (int round = 0; round < 100; round++) {
        complete(end, request(end, IBV_WR_SEND, 0, 8), IBV_WC_RNR_RETRY_EXC_ERR);
        reconnect(end);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(objects_run_out_at_the_limit), ROWS(counts)},
        {TEST(size_may_reach_the_limit_but_not_pass_it), ROWS(sizes)},
        {TEST(outstanding_reads_keep_to_the_limit)},
        {TEST(locked_memory_limit_counts_whole_pages_for_each_region)},
        {TEST(timeouts_are_shortened)},
        {TEST(waits_for_a_receive_are_shortened)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
