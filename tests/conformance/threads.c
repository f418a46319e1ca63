/* Several threads on the same objects. */
#include "fixture/traffic.h"

#include <pthread.h>

enum {
    THREADS = 3,
    MESSAGES_EACH = 1000,
    MESSAGES = THREADS * MESSAGES_EACH,
};

static struct end *common;
static atomic_bool seen[MESSAGES];
static atomic_uint completed;

static void run_threads(void *(*work)(void *))
{
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, work, (void *)i), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
    }
}

/* Each request must complete once, in whichever thread. */
static void poll_some(void)
{
    struct ibv_wc wcs[4];
    const int count = ibv_poll_cq(common->cq, COUNT(wcs), wcs);
    assert_in_range(count, 0, COUNT(wcs));
    for (const struct ibv_wc *wc = wcs; wc < wcs + count; wc++) {
        expect_status(wc, IBV_WC_SUCCESS);
        assert_in_range(wc->wr_id, 0, MESSAGES - 1);
        assert_false(atomic_exchange(&seen[wc->wr_id], true));
        if (wc->opcode == IBV_WC_RECV) {
            assert_int_equal(((uint64_t *)common->buffer)[wc->wr_id], wc->imm_data);
        }
        completed++;
    }
}

static int try_send(uint64_t id)
{
    struct ibv_sge sge = span(common, id * 8, 8);
    struct ibv_send_wr wr = {.wr_id = id,
                             .sg_list = &sge,
                             .num_sge = 1,
                             .opcode = IBV_WR_SEND_WITH_IMM,
                             .send_flags = IBV_SEND_SIGNALED,
                             .imm_data = id};
    struct ibv_send_wr *bad = NULL;
    ((uint64_t *)common->buffer)[id] = id;
    return ibv_post_send(common->qp, &wr, &bad);
}

static int try_post_receive(uint64_t id)
{
    struct ibv_sge sge = span(common, id * 8, 8);
    struct ibv_recv_wr wr = {.wr_id = id, .sg_list = &sge, .num_sge = 1};
    struct ibv_recv_wr *bad = NULL;
    return try_receive(common, &wr, &bad);
}

static void *post_and_poll(void *index)
{
    const uint64_t start = now_ns();
    for (uint64_t id = (uintptr_t)index; id < MESSAGES;) {
        const int error = my_rank() == 0 ? try_send(id) : try_post_receive(id);
        if (error == 0) {
            id += THREADS;
        } else {
            assert_int_equal(error, ENOMEM);
            keep_waiting(start, "a free slot");
        }
        poll_some();
    }
    for (; completed < MESSAGES; keep_waiting(start, "completions")) {
        poll_some();
    }
    return NULL;
}

static const struct receiving {
    const char *name;
    bool with_srq;
} receivings[] = {{"own receives", false}, {"shared receives", true}};

static void threads_post_to_and_poll_the_same_queues(void)
{
    const struct receiving *row = current_row();
    common = own_end(start_pair((struct shape){.with_srq = row->with_srq, .with_channel = true}));
    run_threads(post_and_poll);
}

static void *make_and_use_objects(void *index)
{
    const size_t offset = (uintptr_t)index * 16 * KIB;
    for (uint32_t round = 0; round < 50; round++) {
        struct end end = *common;
        struct ibv_qp_init_attr init = {.cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
        end.cq = init.send_cq = init.recv_cq = ibv_create_cq(device(), 2, NULL, NULL, 0);
        end.qp = ibv_create_qp(end.pd, &init);
        assert_non_null(end.qp);
        end.backlog = NULL;
        end.peer = &end;
        end.qp_num = end.attr.dest_qp_num = end.qp->qp_num;
        bring_up(&end);
        expose(&end, common->buffer + offset, 16 * KIB, FULL_ACCESS);

        fill_pattern(end.buffer, KIB, round);
        request(&end, IBV_WR_RDMA_WRITE, 0, KIB)->wr.rdma.remote_addr += 8 * KIB;
        complete(&end, &end.wr, IBV_WC_SUCCESS);
        expect_pattern(end.buffer + 8 * KIB, KIB, round);

        deregister(&end);
        assert_int_equal(ibv_destroy_qp(end.qp), 0);
        assert_int_equal(ibv_destroy_cq(end.cq), 0);
    }
    return NULL;
}

static void threads_make_use_and_destroy_objects_in_one_domain(void)
{
    common = new_loopback((struct shape){0});
    run_threads(make_and_use_objects);
}

static void *create_end(void *unused)
{
    (void)unused;
    return new_end(1, (struct shape){0});
}

static void objects_outlive_the_thread_that_made_them(void)
{
    start_team(2);
    struct end *end = new_end(0, (struct shape){0});
    pthread_t thread;
    void *peer = NULL;
    assert_int_equal(pthread_create(&thread, NULL, create_end, NULL), 0);
    pthread_join(thread, &peer);
    connect_ends(end, peer);
    expect_write_lands(end);
    expect_send_arrives(end, KIB);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(threads_post_to_and_poll_the_same_queues), ROWS(receivings)},
        {TEST(threads_make_use_and_destroy_objects_in_one_domain)},
        {TEST(objects_outlive_the_thread_that_made_them)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
