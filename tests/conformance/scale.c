/* Many objects and huge regions, and the memory that they cost. */
#include "fixture/traffic.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

enum {
    QUEUE_PAIRS = 10000,
    REGIONS = 100000,
    BYTES_EACH = 2 * KIB,
    BYTES_PER_SLOT = 256, /* Allowed for each request that a queue can hold. */
};

static long resident_bytes(void)
{
    char text[128];
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(fgets(text, sizeof text, file));
    fclose(file);
    return strtol(strchr(text, ' '), NULL, 10) * (long)page_size();
}

static void expect_growth_below(long before, long limit)
{
#ifdef __SANITIZE_ADDRESS__
    limit *= 4; /* Red zones and shadow memory. */
#endif
    const long growth = resident_bytes() - before;
    if (growth >= limit) {
        fail_msg("the process grew by %ld bytes; the limit is %ld", growth, limit);
    }
}

/* With the usual limit on descriptors, which therefore cannot be spent on each object. */
static struct end *start_modest_pair(void)
{
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){1024, 1024}), 0);
    return start_pair((struct shape){0});
}

static void ten_thousand_queue_pairs_are_cheap_and_all_work(void)
{
    static struct ibv_qp *qps[QUEUE_PAIRS];
    struct end *end = own_end(start_modest_pair());
    uint32_t(*numbers)[QUEUE_PAIRS] = shared_zeros(2 * sizeof *numbers);
    struct ibv_qp_init_attr init = {.send_cq = end->cq, .recv_cq = end->cq, .qp_type = IBV_QPT_RC};
    const long before = resident_bytes();
    for (int i = 0; i < QUEUE_PAIRS; i++) {
        init.cap = (struct ibv_qp_cap){1, 1, 1, 1, 0};
        qps[i] = ibv_create_qp(end->pd, &init);
        assert_non_null(qps[i]);
        numbers[my_rank()][i] = qps[i]->qp_num;
    }
    meet();
    for (int i = 0; i < QUEUE_PAIRS; i++) {
        end->qp = qps[i];
        end->attr.dest_qp_num = numbers[!my_rank()][i];
        bring_up(end);
    }
    const long queue_bytes = (init.cap.max_send_wr + init.cap.max_recv_wr) * BYTES_PER_SLOT;
    expect_growth_below(before, QUEUE_PAIRS * (BYTES_EACH + queue_bytes));
    meet();
    for (int i = 0; i < QUEUE_PAIRS; i++) {
        end->qp = qps[i];
        end->qp_num = qps[i]->qp_num;
        request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8)->sg_list->addr += 8;
        complete(end, &end->wr, IBV_WC_SUCCESS);
    }
    meet();
    assert_int_equal(*(uint64_t *)end->buffer, QUEUE_PAIRS);
    for (int i = 0; i < QUEUE_PAIRS; i++) {
        assert_int_equal(ibv_destroy_qp(qps[i]), 0);
    }
}

static void hundred_thousand_regions_are_cheap_and_all_work(void)
{
    enum {
        SPACING = 128,
    };
    static struct ibv_mr *regions[REGIONS];
    struct end *end = start_modest_pair();
    struct end *owner = end->peer;
    uint32_t *keys = shared_zeros(REGIONS * sizeof *keys);
    if (turn_of(owner)) {
        /* One that starts a page covers it, and so overlaps its neighbours. */
        const size_t length = REGIONS * SPACING + page_size();
        owner->buffer = memset(map_pages(length), 0, length);
        owner->iova = (uintptr_t)owner->buffer;
        const long before = resident_bytes();
        for (size_t i = 0; i < REGIONS; i++) {
            const size_t size = i * SPACING % page_size() == 0 ? page_size() : SPACING;
            regions[i] = register_region(owner->pd, owner->buffer + i * SPACING, size, FULL_ACCESS);
            keys[i] = regions[i]->rkey;
        }
        expect_growth_below(before, REGIONS * BYTES_EACH);
    }
    if (turn_of(end)) {
        for (size_t i = 0; i < REGIONS; i += 7) {
            *(uint64_t *)end->buffer = i;
            aim_request(request(end, IBV_WR_RDMA_WRITE, 0, 8), owner->iova + i * SPACING, keys[i]);
            complete(end, &end->wr, IBV_WC_SUCCESS);
        }
    }
    if (turn_of(owner)) {
        for (size_t i = 0; i < REGIONS; i++) {
            assert_int_equal(ibv_dereg_mr(regions[i]), 0);
            assert_int_equal(*(uint64_t *)(owner->buffer + i * SPACING), i % 7 == 0 ? i : 0);
        }
    }
}

static void untouched_on_demand_region_costs_no_memory(void)
{
    const size_t length = (size_t)8 * KIB * MIB;
    struct end *end = start_modest_pair();
    const long before = resident_bytes();
    if (turn_of(end->peer)) {
        expose(end->peer, map_pages(length), length, FULL_ACCESS | IBV_ACCESS_ON_DEMAND);
        expect_growth_below(before, MIB);
    }
    if (turn_of(end)) {
        fill_pattern(end->buffer, KIB, 0);
        request(end, IBV_WR_RDMA_WRITE, 0, KIB)->wr.rdma.remote_addr += length - KIB;
        complete(end, &end->wr, IBV_WC_SUCCESS);
    }
    if (turn_of(end->peer)) {
        expect_pattern(end->peer->buffer + length - KIB, KIB, 0);
        deregister(end->peer);
    }
    expect_growth_below(before, 8 * MIB);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(ten_thousand_queue_pairs_are_cheap_and_all_work)},
        {TEST(hundred_thousand_regions_are_cheap_and_all_work)},
        {TEST(untouched_on_demand_region_costs_no_memory)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
