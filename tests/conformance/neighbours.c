/* Memory that a region shares with other data, other regions, threads and signal handlers. */
#include "fixture/traffic.h"

#include <pthread.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

enum {
    LENGTH = DEFAULT_LENGTH,
    EDGE = 104,
    ROUNDS = 30,
};

static void bytes_beside_a_region_on_its_pages_are_untouched(void)
{
    struct end *end = start_pair((struct shape){0});
    uint8_t *pages = map_pages(LENGTH);
    if (turn_of(end->peer)) {
        memset(pages, 0xaa, LENGTH);
        expose(end->peer, pages + EDGE, LENGTH - 2 * EDGE, FULL_ACCESS);
        memset(pages, 0xbb, EDGE);
    }
    expect_write_lands(end);
    expect_read_fetches(end);
    if (turn_of(end->peer)) {
        deregister(end->peer);
        expect_bytes(pages, EDGE, 0xbb);
        expect_bytes(pages + LENGTH - EDGE, EDGE, 0xaa);
    }
}

/* Two counters in the pages, one beside the region and one inside it, and the true count. */
static struct {
    volatile uint64_t *beside;
    volatile uint64_t *inside;
    atomic_uint count;
    atomic_bool stop;
} counting;

static uint8_t *map_counters(void)
{
    uint8_t *pages = map_pages(LENGTH);
    counting.beside = (uint64_t *)pages;
    counting.inside = (uint64_t *)(pages + LENGTH / 2);
    return pages + EDGE;
}

static void count_once(int signal_number)
{
    (void)signal_number;
    ++*counting.beside;
    ++*counting.inside;
    counting.count++;
}

static void *count_until_stopped(void *unused)
{
    while (!counting.stop) {
        count_once(0);
    }
    return unused;
}

static void register_repeatedly(struct ibv_pd *pd, uint8_t *start)
{
    await_count(&counting.count, 1);
    for (int round = 0; round < ROUNDS; round++) {
        assert_int_equal(ibv_dereg_mr(register_region(pd, start, LENGTH - EDGE, FULL_ACCESS)), 0);
    }
}

static void expect_no_count_lost(void)
{
    assert_int_equal(*counting.beside, counting.count);
    assert_int_equal(*counting.inside, counting.count);
}

static void thread_started_after_registration_loses_no_store(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    uint8_t *start = map_counters();
    struct ibv_mr *first = register_region(pd, start, LENGTH - EDGE, FULL_ACCESS);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, count_until_stopped, NULL), 0);
    await_count(&counting.count, 1000);
    assert_int_equal(ibv_dereg_mr(first), 0);
    register_repeatedly(pd, start);
    counting.stop = true;
    pthread_join(thread, NULL);
    expect_no_count_lost();
}

static void signal_handler_loses_no_store(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    uint8_t *start = map_counters();
    const struct sigaction action = {.sa_handler = count_once};
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    const struct itimerspec often = {{.tv_nsec = 100000}, {.tv_nsec = 100000}};
    timer_t timer;
    event._sigev_un._tid = gettid();
    sigaction(SIGUSR1, &action, NULL);
    assert_int_equal(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    assert_int_equal(timer_settime(timer, 0, &often, NULL), 0);
    register_repeatedly(pd, start);
    timer_delete(timer);
    expect_no_count_lost();
}

static const struct overlap {
    const char *name;
    size_t start; /* The first region is the middle half of the pages. */
    size_t length;
} overlaps[] = {
    {"same", LENGTH / 4, LENGTH / 2},
    {"inside", LENGTH / 2 - EDGE, 5000},
    {"around", 0, LENGTH},
    {"across the end", LENGTH / 2, LENGTH / 2},
    {"across the start", EDGE, LENGTH / 2},
};

static void overlapping_regions_share_bytes_and_outlive_each_other(void)
{
    const struct overlap *row = current_row();
    struct end *end = start_pair((struct shape){0});
    struct end *owner = end->peer;
    uint8_t *pages = map_pages(LENGTH);
    struct ibv_mr *regions[] = {
        register_region(own_end(end)->pd, pages + LENGTH / 4, LENGTH / 2, FULL_ACCESS),
        register_region(own_end(end)->pd, pages + row->start, row->length, FULL_ACCESS)};
    const int survivor = (int)random_below(2);
    for (int step = 0; step < 3; step++) {
        if (turn_of(owner)) {
            assert_true(step < 2 || ibv_dereg_mr(regions[!survivor]) == 0);
            adopt_region(owner, regions[step < 2 ? step : survivor]);
        }
        expect_write_lands(end);
        expect_read_fetches(end);
    }
}

static void regions_that_come_and_go_lose_no_operation_on_one_that_stays(void)
{
    const struct overlap *row = current_row();
    struct end *owner = start_pair((struct shape){0});
    atomic_uint *additions = shared_zeros(sizeof *additions);
    atomic_bool *finished = shared_zeros(sizeof *finished);
    uint8_t *pages = map_pages(LENGTH);
    if (turn_of(owner)) {
        expose(owner, pages + LENGTH / 2, 8, FULL_ACCESS);
    }
    if (turn_of(owner)) {
        await_count(additions, 1);
        for (int round = 0; round < ROUNDS; round++) {
            struct ibv_mr *mr =
                register_region(owner->pd, pages + row->start, row->length, FULL_ACCESS);
            assert_int_equal(ibv_dereg_mr(mr), 0);
        }
        *finished = true;
    } else {
        add_until(owner->peer, finished, additions);
    }
    if (turn_of(owner)) {
        assert_int_equal(*(uint64_t *)owner->buffer, *additions);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(bytes_beside_a_region_on_its_pages_are_untouched)},
        {TEST(thread_started_after_registration_loses_no_store), .rounds = 3},
        {TEST(signal_handler_loses_no_store)},
        {TEST(overlapping_regions_share_bytes_and_outlive_each_other), ROWS(overlaps), .rounds = 2},
        {TEST(regions_that_come_and_go_lose_no_operation_on_one_that_stays), ROWS(overlaps)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
