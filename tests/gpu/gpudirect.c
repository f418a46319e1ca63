/* Regions on a GPU and in dma-bufs. */
#include "blocks.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    LENGTH = 2 * SEGMENT,
    THEIRS = 1000003, /* Where the target's pattern begins. */
};

/* The first word says how the bytes should go, which the caller checks by the fabric's counters. */
static const struct pairing {
    const char *name;
    enum kind initiator;
    enum kind target;
} pairings[] = {
    {"shared memfd to memfd", MEMFD, MEMFD},
    {"shared host to memfd", HOST, MEMFD},
    {"staged memfd to host", MEMFD, HOST},
    {"shared malloc to malloc", CUDA_MALLOC, CUDA_MALLOC},
    {"shared create to create", CUDA_CREATE, CUDA_CREATE},
    {"shared private to malloc", CUDA_PRIVATE, CUDA_MALLOC},
    {"shared malloc to memfd", CUDA_MALLOC, MEMFD},
    {"staged malloc to private", CUDA_MALLOC, CUDA_PRIVATE},
    {"staged host to malloc", HOST, CUDA_MALLOC},
    {"staged create to host", CUDA_CREATE, HOST},
    {"exported dmabuf to dmabuf", CUDA_DMABUF, CUDA_DMABUF},
};

/* Each lies across the joint of two allocations. */
static const struct operation operations[] = {
    {"", IBV_WR_RDMA_WRITE, 3},
    {"", IBV_WR_RDMA_WRITE, 300 * KIB + 5},
    {"", IBV_WR_RDMA_WRITE_WITH_IMM, 5000},
    {"", IBV_WR_RDMA_READ, 8},
    {"", IBV_WR_RDMA_READ, 300 * KIB + 5},
    {"", IBV_WR_SEND, 20},
    {"", IBV_WR_SEND, 5000},
    {"", IBV_WR_SEND, 300 * KIB + 5},
};

/* The neighbours on both sides are as they were. */
static void expect_landed(const struct block *block, size_t offset, size_t length, uint32_t own,
                          uint32_t other)
{
    expect_in_block(block, offset - 64, 64, own + offset - 64);
    expect_in_block(block, offset, length, other + offset);
    expect_in_block(block, offset + length, 64, own + offset + length);
}

static void refill(const struct block *block, size_t offset, size_t length, uint32_t position)
{
    static uint8_t bytes[MIB];
    fill_pattern(bytes, length + 128, position + offset - 64);
    store_in_block(block, offset - 64, bytes, length + 128);
}

static void try_operation(struct end *initiator, const struct block *own,
                          const struct operation *operation)
{
    const uint32_t length = operation->length;
    const size_t offset = SEGMENT - 1 - random_below(length - 1);
    const bool is_read = operation->opcode == IBV_WR_RDMA_READ;
    const bool takes_receive = !is_read && operation->opcode != IBV_WR_RDMA_WRITE;
    refill(own, offset, length, is_mine(initiator) ? 0 : THEIRS);
    if (is_mine(initiator->peer) && takes_receive) {
        post_receive(initiator->peer, 7, offset, length);
    }
    if (turn_of(initiator)) {
        transfer(initiator, operation->opcode, offset, length);
        expect_landed(own, offset, length, 0, is_read ? THEIRS : 0);
    }
    if (turn_of(initiator->peer)) {
        if (takes_receive) {
            assert_int_equal(expect_wc(initiator->peer, 7, IBV_WC_SUCCESS).byte_len, length);
        }
        expect_landed(own, offset, length, THEIRS, is_read ? THEIRS : 0);
    }
}

static void try_atomic(struct end *initiator, const struct block *own)
{
    uint64_t word = is_mine(initiator) ? 0 : 41;
    store_in_block(own, 64, &word, sizeof word);
    if (turn_of(initiator)) {
        transfer(initiator, IBV_WR_ATOMIC_FETCH_AND_ADD, 64, sizeof word);
    }
    meet();
    load_from_block(own, 64, &word, sizeof word);
    assert_int_equal(word, is_mine(initiator) ? 41 : 42);
}

static void carries(void)
{
    const struct pairing *row = current_row();
    struct end *initiator = start_pair((struct shape){0});
    const struct block own =
        expose_block(own_end(initiator), is_mine(initiator) ? row->initiator : row->target, LENGTH);
    for (size_t i = 0; i < COUNT(operations); i++) {
        try_operation(initiator, &own, &operations[i]);
    }
    try_atomic(initiator, &own);
}

static void region_serves_a_loopback(void)
{
    struct end *end = start_loopback((struct shape){0});
    const struct block source = expose_block(end, CUDA_PRIVATE, SEGMENT);
    const struct block target = expose_block(end->peer, CUDA_MALLOC, SEGMENT);
    fill_block(&source, 0);
    transfer(end, IBV_WR_RDMA_WRITE, 0, 64 * KIB);
    expect_in_block(&target, 0, 64 * KIB, 0);
}

static void region_may_be_rounded_out_to_pages(void)
{
    struct end *end = start_loopback((struct shape){0});
    struct block small = {.kind = CUDA_MALLOC, .length = 700};
    uint64_t neighbour = 0;
    CUDA(cuMemAlloc_v2, AT(neighbour), small.length);
    CUDA(cuMemAlloc_v2, AT(small.address), small.length);
    CUDA(cuMemFree_v2, neighbour);
    const size_t offset = small.address % page_size();
    expose(end->peer, (void *)(small.address - offset), page_size(), FULL_ACCESS);
    fill_pattern(end->buffer + offset, small.length, 0);
    transfer(end, IBV_WR_RDMA_WRITE, offset, small.length);
    expect_in_block(&small, 0, small.length, 0);

    const struct block block = new_block(CUDA_MALLOC, SEGMENT);
    expect_errno(ibv_reg_mr(end->pd, (void *)block.address, (size_t)1 << 30, FULL_ACCESS), EFAULT);
}

static void region_in_a_dmabuf_goes_by_its_iova(void)
{
    struct end *end = start_loopback((struct shape){0});
    const struct block block = new_block(MEMFD, 64 * KIB);
    const size_t offset = page_size() + 16;
    struct ibv_mr *mr = ibv_reg_dmabuf_mr(end->pd, offset, 100, 16, block.descriptor, FULL_ACCESS);
    assert_non_null(mr);
    assert_ptr_equal(mr->addr, offset);
    assert_int_equal(ibv_dereg_mr(mr), 0);

    mr = ibv_reg_dmabuf_mr(end->peer->pd, offset, 100, 16, block.descriptor, FULL_ACCESS);
    close(block.descriptor);
    fill_pattern(end->buffer, 101, 0);
    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, 100);
    aim_request(wr, 16, mr->rkey);
    complete(end, wr, IBV_WC_SUCCESS);
    expect_in_block(&block, offset, 100, 0);
    wr->sg_list->length = 101;
    complete(end, wr, IBV_WC_REM_ACCESS_ERR);
}

static void region_in_a_bad_dmabuf_is_refused(void)
{
    struct ibv_pd *pd = ibv_alloc_pd(device());
    const int file = new_block(MEMFD, 64 * KIB).descriptor;
    expect_errno(ibv_reg_dmabuf_mr(pd, 0, 0, 0, -1, 0), EBADF);
    expect_errno(ibv_reg_dmabuf_mr(pd, 0, 8, 0, open("/proc/self/stat", O_RDONLY), 0), EINVAL);
    expect_errno(ibv_reg_dmabuf_mr(pd, 0, 0, 0, file, 0), EINVAL);
    expect_errno(ibv_reg_dmabuf_mr(pd, 8, 64 * KIB, 8, file, 0), EINVAL);
    expect_errno(ibv_reg_dmabuf_mr(pd, 8, 8, 0, file, 0), EINVAL);
    expect_errno(ibv_reg_dmabuf_mr(pd, 0, 8, 0, file, IBV_ACCESS_REMOTE_WRITE), EINVAL);
    expect_errno(ibv_reg_dmabuf_mr(pd, 0, 8, 0, file, IBV_ACCESS_ON_DEMAND), EINVAL);
    expect_errno(ibv_reg_mr(pd, (void *)(UINT64_C(1) << 63), 8, FULL_ACCESS), EFAULT);
}

static bool maps_a_dmabuf(void)
{
    char line[512];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    while (fgets(line, sizeof line, maps) != NULL) {
        found |= strstr(line, "/memfd:dmabuf") != NULL;
    }
    fclose(maps);
    return found;
}

static const struct ending {
    const char *name;
    int signal_number;
    enum ibv_wc_status status;
} endings[] = {
    {"deregistered", 0, IBV_WC_REM_ACCESS_ERR},
    {"killed", SIGKILL, IBV_WC_RETRY_EXC_ERR},
};

static void region_is_let_go_by_peers(void)
{
    const struct ending *row = current_row();
    struct end *initiator = start_pair((struct shape){.timeout = SHORT_TIMEOUT});
    if (turn_of(initiator->peer)) {
        expose_block(initiator->peer, MEMFD, 64 * KIB);
    }
    if (turn_of(initiator)) {
        transfer(initiator, IBV_WR_RDMA_WRITE, 0, 64 * KIB);
        assert_true(maps_a_dmabuf());
        /* From now on it needs nothing of the owner. */
        signal_rank(1, SIGSTOP);
        transfer(initiator, IBV_WR_RDMA_WRITE, 0, 64 * KIB);
        signal_rank(1, row->signal_number != 0 ? row->signal_number : SIGCONT);
    }
    if (turn_of(initiator->peer)) {
        deregister(initiator->peer);
    }
    if (turn_of(initiator)) {
        complete(initiator, request(initiator, IBV_WR_RDMA_WRITE, 0, 8), row->status);
        for (uint64_t start = now_ns(); maps_a_dmabuf(); keep_waiting(start, "the unmapping")) {
            usleep(10000);
        }
    }
}

/* A region's first 128 allocations are shared, and this write goes on into the next. */
static void region_of_many_allocations_is_whole(void)
{
    const size_t offset = (size_t)128 * SEGMENT - 5000;
    struct end *initiator = start_pair((struct shape){0});
    const struct block own =
        is_mine(initiator) ? expose_block(initiator, CUDA_MALLOC, SEGMENT)
                           : expose_block(initiator->peer, CUDA_CREATE, offset + 5000 + SEGMENT);
    if (turn_of(initiator)) {
        fill_block(&own, 0);
        struct ibv_send_wr *wr = request(initiator, IBV_WR_RDMA_WRITE, 0, 9000);
        aim_request(wr, initiator->peer->iova + offset, initiator->peer->rkey);
        complete(initiator, wr, IBV_WC_SUCCESS);
    }
    if (turn_of(initiator->peer)) {
        expect_in_block(&own, offset, 9000, 0);
    }
}

static void region_of_a_stopped_owner_is_reached_by_a_retry(void)
{
    struct end *initiator = start_pair((struct shape){0});
    struct block theirs = {0};
    if (turn_of(initiator->peer)) {
        theirs = expose_block(initiator->peer, MEMFD, 64 * KIB);
    }
    if (turn_of(initiator)) {
        fill_pattern(initiator->buffer, 64 * KIB, 0);
        signal_rank(1, SIGSTOP);
        const uint64_t id = post(initiator, request(initiator, IBV_WR_RDMA_WRITE, 0, 64 * KIB));
        signal_rank(1, SIGCONT);
        expect_wc(initiator, id, IBV_WC_SUCCESS);
    }
    if (turn_of(initiator->peer)) {
        expect_in_block(&theirs, 0, 64 * KIB, 0);
    }
}

static void region_support_shows_in_sysfs(void)
{
    assert_int_equal(access("/sys/module/nvidia_peermem/version", R_OK), 0);
    assert_int_equal(access("/sys/kernel/mm/memory_peers/nv_mem/version", R_OK), 0);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        {TEST(carries), ROWS(pairings)},
        {TEST(region_serves_a_loopback)},
        {TEST(region_may_be_rounded_out_to_pages)},
        {TEST(region_in_a_dmabuf_goes_by_its_iova)},
        {TEST(region_in_a_bad_dmabuf_is_refused)},
        {TEST(region_is_let_go_by_peers), ROWS(endings)},
        {TEST(region_of_many_allocations_is_whole)},
        {TEST(region_of_a_stopped_owner_is_reached_by_a_retry)},
        {TEST(region_support_shows_in_sysfs)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
