/* Transfers beside running kernels. It needs a real GPU. */
#include "blocks.h"

#include <unistd.h>

/* Spins until the word at `flag` is not 0, and then copies the word at `from` to `to`. */
static const char program[] = ".version 7.0\n"
                              ".target sm_70\n"
                              ".address_size 64\n"
                              ".entry await(.param .u64 flag, .param .u64 from, .param .u64 to) {\n"
                              "  .reg .u64 %address, %word;\n"
                              "  .reg .pred %waits;\n"
                              "  ld.param.u64 %address, [flag];\n"
                              "again:\n"
                              "  ld.acquire.sys.global.u64 %word, [%address];\n"
                              "  setp.eq.u64 %waits, %word, 0;\n"
                              "  @%waits bra again;\n"
                              "  ld.param.u64 %address, [from];\n"
                              "  ld.volatile.global.u64 %word, [%address];\n"
                              "  ld.param.u64 %address, [to];\n"
                              "  st.global.u64 [%address], %word;\n"
                              "  ret;\n"
                              "}\n";

enum {
    HALF = 8 * SEGMENT,
    STREAMS = 16, /* More than the driver has queues for one context. */
};

static const struct row {
    const char *name;
    enum kind kind;
} rows[] = {{"malloc", CUDA_MALLOC}, {"create", CUDA_CREATE}, {"private", CUDA_PRIVATE}};

/* Each stream's second kernel waits behind its first. They save the word before the flag. */
static void start_waiting(const struct block *block)
{
    void *module = NULL;
    void *function = NULL;
    CUDA(cuModuleLoadData, AT(module), AT(program));
    CUDA(cuModuleGetFunction, AT(function), (uint64_t)module, (uint64_t) "await");
    void *streams[STREAMS];
    for (int i = 0; i < STREAMS; i++) {
        CUDA(cuStreamCreate, AT(streams[i]), 1);
    }
    uint64_t flag = block->address + 2 * HALF - 8;
    uint64_t from = flag - 8;
    uint64_t to = block->address;
    void *arguments[] = {&flag, &from, &to};
    for (int i = 0; i < 2 * STREAMS; i++) {
        CUDA(cuLaunchKernel, (uint64_t)function, 1, 1, 1, 1, 1, 1, 0, (uint64_t)streams[i / 2],
             AT(arguments));
    }
}

/* Both ends spin, and each is released only by the other's write, which is also its first. */
static void a_write_releases_spinning_kernels(void)
{
    const struct row *row = current_row();
    struct end *end = own_end(start_pair((struct shape){0}));
    const uint64_t zero = 0;
    const struct block earlier = expose_block(end, row->kind, SEGMENT);
    meet();
    transfer(end, IBV_WR_RDMA_WRITE, 0, earlier.length);
    struct ibv_mr *stale = end->mr;
    meet();

    const struct block block = expose_block(end, row->kind, 2 * HALF);
    fill_block(&block, 0);
    store_in_block(&block, 2 * HALF - 8, &zero, sizeof zero);
    start_waiting(&block);
    /* The peer lets go of it while its own kernels spin; a second is four of its sweeps. */
    assert_int_equal(ibv_dereg_mr(stale), 0);
    sleep(1);
    meet();

    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 8, HALF - 8);
    aim_request(wr, end->peer->iova + HALF + 8, end->peer->rkey);
    complete(end, wr, IBV_WC_SUCCESS);
    meet();
    CUDA(cuCtxSynchronize, 0);
    expect_in_block(&block, HALF + 8, HALF - 8, 8);
    expect_in_block(&block, 0, 8, HALF - 16);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {{TEST(a_write_releases_spinning_kernels), ROWS(rows)}};
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
