/* For the benchmark: 64 MiB writes between two hosts' GPU buffers, posted as ib_write_bw posts
 * them, and the same copies by cudaMemcpy within one process. ib_write_bw asks for relaxed
 * ordering, and others may not. Prints the rates in GB/s. */
#include "blocks.h"

#include <stdio.h>

enum {
    LENGTH = 64 * MIB,
    ROUNDS = 2000,
};

static double rate_since(uint64_t start_ns)
{
    return (double)LENGTH * ROUNDS / (double)(now_ns() - start_ns);
}

static double write_rate(struct end *end)
{
    transfer(end, IBV_WR_RDMA_WRITE, 0, LENGTH);
    const uint64_t start_ns = now_ns();
    for (int posted = 0, completed = 0; completed < ROUNDS; completed++) {
        for (; posted < ROUNDS && posted - completed < DEFAULT_DEPTH; posted++) {
            post(end, request(end, IBV_WR_RDMA_WRITE, 0, LENGTH));
        }
        assert_int_equal(next_wc(end).status, IBV_WC_SUCCESS);
    }
    return rate_since(start_ns);
}

/* A copy within a GPU returns early. With `waits`, each is finished before the next. */
static double copy_rate(const struct block *source, bool waits)
{
    const struct block target = new_block(CUDA_MALLOC, LENGTH);
    CUDA(cuMemcpyDtoD_v2, target.address, source->address, LENGTH);
    CUDA(cuStreamSynchronize, 0);
    const uint64_t start_ns = now_ns();
    for (int round = 1; round <= ROUNDS; round++) {
        CUDA(cuMemcpyDtoD_v2, target.address, source->address, LENGTH);
        if (waits || round == ROUNDS) {
            CUDA(cuStreamSynchronize, 0);
        }
    }
    return rate_since(start_ns);
}

static void measure(void)
{
    struct end *end = start_pair((struct shape){0});
    const struct block own = expose_block(own_end(end), CUDA_MALLOC, LENGTH);
    fill_block(&own, (uint32_t)my_rank());
    if (turn_of(end)) {
        printf("ordered %.0f\n", write_rate(end));
    }
    if (turn_of(end->peer)) {
        end->peer->rkey =
            register_block(end->peer->pd, &own, FULL_ACCESS | IBV_ACCESS_RELAXED_ORDERING)->rkey;
    }
    if (turn_of(end)) {
        printf("relaxed %.0f\n", write_rate(end));
        printf("queued %.0f\n", copy_rate(&own, false));
        printf("awaited %.0f\n", copy_rate(&own, true));
        fflush(stdout);
    }
    meet();
    expect_in_block(&own, 0, LENGTH, 0);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {{TEST(measure)}};
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
