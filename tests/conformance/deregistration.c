/* Once ibv_dereg_mr has returned, the memory is the program's alone, whatever a peer was doing. */
#include "fixture/traffic.h"

#include <signal.h>

enum {
    SECRET = 0xc4, /* Even, so that no pattern holds it. */
    RECEIVES = 1024,
};

static const struct operation operations[] = {
    {"small write", IBV_WR_RDMA_WRITE, 8},       {"large write", IBV_WR_RDMA_WRITE, DEFAULT_LENGTH},
    {"small read", IBV_WR_RDMA_READ, 8},         {"large read", IBV_WR_RDMA_READ, DEFAULT_LENGTH},
    {"atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8},  {"small send", IBV_WR_SEND, 2 * KIB},
    {"large send", IBV_WR_SEND, DEFAULT_LENGTH},
};

static void stream_into_the_error(struct end *initiator, atomic_uint *done)
{
    const struct operation *row = current_row();
    fill_pattern(initiator->buffer, row->length, 0);
    const struct ibv_wc wc = stream_until_error(initiator, row, done);
    expect_status(&wc, row->opcode == IBV_WR_SEND ? IBV_WC_REM_OP_ERR : IBV_WC_REM_ACCESS_ERR);
    if (row->opcode == IBV_WR_RDMA_READ) {
        assert_null(memchr(initiator->buffer, SECRET, row->length));
    }
}

struct circumstances {
    int interruption;     /* A signal for the initiator. */
    bool overlapped;      /* Another region on the same memory stays. */
    bool registers_again; /* New regions may take over whatever backed the old one. */
};

static void deregister_under_traffic(struct circumstances given)
{
    const struct operation *row = current_row();
    struct end *owner = start_pair((struct shape){.depth = RECEIVES});
    atomic_uint *done = shared_zeros(sizeof *done);
    uint8_t *next = map_pages(DEFAULT_LENGTH);
    if (is_mine(owner) && given.overlapped) {
        register_region(owner->pd, owner->buffer, DEFAULT_LENGTH, FULL_ACCESS);
    }
    for (int i = 1; is_mine(owner) && row->opcode == IBV_WR_SEND && i < RECEIVES; i++) {
        post_receive(owner, 0, 0, row->length);
    }
    if (turn_of(owner)) {
        struct ibv_sge stale = span(owner, 0, row->length);
        await_count(done, 1);
        await_random_moment();
        if (given.interruption != 0) {
            signal_rank(1, given.interruption);
        }
        deregister(owner);
        if (given.registers_again) {
            register_region(owner->pd, next, DEFAULT_LENGTH, FULL_ACCESS);
            register_region(owner->pd, owner->buffer, DEFAULT_LENGTH, FULL_ACCESS);
        }
        memset(owner->buffer, SECRET, DEFAULT_LENGTH);
        post_scatter(owner, 0, &stale, 1); /* In case the sender has used up the others. */
        if (given.interruption == SIGSTOP) {
            signal_rank(1, SIGCONT);
        }
    } else {
        stream_into_the_error(owner->peer, done);
    }
    if (turn_of(owner)) {
        for (struct ibv_wc wc; poll_wc(owner, &wc);) {
            /* Polling may still hold messages to deliver. */
        }
        expect_bytes(owner->buffer, DEFAULT_LENGTH, SECRET);
        expect_bytes(next, DEFAULT_LENGTH, 0);
    }
}

static void no_byte_moves_after_deregistration(void)
{
    deregister_under_traffic((struct circumstances){0});
}

static void stopped_peer_neither_blocks_deregistration_nor_writes_later(void)
{
    deregister_under_traffic((struct circumstances){.interruption = SIGSTOP});
}

static void killed_peer_does_not_block_deregistration(void)
{
    deregister_under_traffic((struct circumstances){.interruption = SIGKILL});
}

static void stopped_peers_late_access_misses_newer_regions(void)
{
    deregister_under_traffic(
        (struct circumstances){.interruption = SIGSTOP, .registers_again = true});
}

static void region_that_stays_does_not_keep_an_overlapping_one_alive(void)
{
    deregister_under_traffic((struct circumstances){.interruption = SIGSTOP, .overlapped = true});
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(no_byte_moves_after_deregistration), ROWS(operations), .rounds = 4},
        {TEST(stopped_peer_neither_blocks_deregistration_nor_writes_later), ROWS(operations),
         .rounds = 4},
        {TEST(killed_peer_does_not_block_deregistration), ROWS(operations), .rounds = 2},
        {TEST(stopped_peers_late_access_misses_newer_regions), ROWS(operations), .rounds = 2},
        {TEST(region_that_stays_does_not_keep_an_overlapping_one_alive), ROWS(operations),
         .rounds = 2},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
