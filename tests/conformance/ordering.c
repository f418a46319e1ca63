/* Order between and within operations, and atomicity. */
#include "fixture/traffic.h"

static const struct operation writes[] = {
    {"two words", IBV_WR_RDMA_WRITE, 16},
    {"three cache lines", IBV_WR_RDMA_WRITE, 190},
    {"a byte over the MTU", IBV_WR_RDMA_WRITE, 1025},
    {"pages", IBV_WR_RDMA_WRITE, 20000},
    {"large", IBV_WR_RDMA_WRITE, DEFAULT_LENGTH - 8},
};

/* Looks from the end backwards, where a copy that is still running has most likely not been. */
static void await_last_byte(struct end *target, uint32_t length, uint8_t value)
{
    const volatile uint8_t *bytes = target->buffer;
    const uint64_t start = now_ns();
    for (unsigned spins = 1; bytes[length - 1] != value; spins++) {
        if (is_busy()) {
            expect_no_wc(target);
        }
        if (spins % 1024 == 0) {
            keep_waiting(start, "the last byte");
        }
    }
    atomic_thread_fence(memory_order_acquire);
    assert_int_equal(bytes[0], value);
    for (uint32_t back = 2; back < length; back += 1 + back / 64) {
        assert_int_equal(bytes[length - back], value);
    }
}

static void expect_data_before_last_byte(uint32_t split)
{
    const struct operation *row = current_row();
    struct end *end = start_pair((struct shape){0});
    atomic_uint *checked = shared_zeros(sizeof *checked);
    for (unsigned round = 1; round <= 60; round++) {
        if (is_mine(end)) {
            memset(end->buffer, (int)round, row->length);
            await_count(checked, round - 1);
            if (split > 0) {
                post(end, request(end, IBV_WR_RDMA_WRITE, 0, split));
            }
            post(end, request(end, IBV_WR_RDMA_WRITE, split, row->length - split));
            while (next_wc(end).wr_id != end->wr.wr_id) {
            }
        } else {
            await_last_byte(end->peer, row->length, round);
            *checked = round;
        }
    }
}

static void last_byte_of_a_write_lands_last(void)
{
    expect_data_before_last_byte(0);
}

static void flag_lands_after_the_write_before_it(void)
{
    const struct operation *row = current_row();
    expect_data_before_last_byte(row->length - 1);
}

static void send_arrives_after_the_write_before_it(void)
{
    const struct operation *row = current_row();
    struct end *end = start_pair((struct shape){0});
    for (int round = 1; round <= 20; round++) {
        if (turn_of(end)) {
            memset(end->buffer, round, row->length);
            request(end, IBV_WR_RDMA_WRITE, 0, row->length)->send_flags = 0;
            post(end, &end->wr);
            transfer(end, IBV_WR_SEND, 0, 0);
        } else {
            post_receive(end->peer, round, 0, 0);
            expect_wc(end->peer, round, IBV_WC_SUCCESS);
            assert_int_equal(end->peer->buffer[row->length - 1], round);
            expect_bytes(end->peer->buffer, row->length, round);
        }
    }
}

static void fenced_write_carries_what_the_read_before_it_fetched(void)
{
    const struct operation *row = current_row();
    struct end *end = start_pair((struct shape){.length = 2 * DEFAULT_LENGTH});
    if (turn_of(end->peer)) {
        fill_pattern(end->peer->buffer, row->length, 0);
    }
    if (turn_of(end)) {
        request(end, IBV_WR_RDMA_READ, 0, row->length)->send_flags = 0;
        post(end, &end->wr);
        struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, row->length);
        wr->wr.rdma.remote_addr += DEFAULT_LENGTH;
        wr->send_flags |= IBV_SEND_FENCE;
        complete(end, wr, IBV_WC_SUCCESS);
    }
    if (turn_of(end->peer)) {
        expect_pattern(end->peer->buffer + DEFAULT_LENGTH, row->length, 0);
    }
}

static uint64_t apply_atomic(struct end *end, enum ibv_wr_opcode opcode, uint64_t compare_add,
                             uint64_t swap)
{
    struct ibv_send_wr *wr = request(end, opcode, 0, 8);
    wr->wr.atomic.compare_add = compare_add;
    wr->wr.atomic.swap = swap;
    const struct ibv_wc wc = complete(end, wr, IBV_WC_SUCCESS);
    assert_int_equal(wc.opcode,
                     opcode == IBV_WR_ATOMIC_CMP_AND_SWP ? IBV_WC_COMP_SWAP : IBV_WC_FETCH_ADD);
    assert_int_equal(wc.byte_len, 8);
    return *(uint64_t *)end->buffer;
}

static void atomics_return_the_former_value_in_host_order(void)
{
    const uint64_t wide = 0x0102030405060708;
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end)) {
        assert_int_equal(apply_atomic(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 5, 0), 0);
        assert_int_equal(apply_atomic(end, IBV_WR_ATOMIC_FETCH_AND_ADD, UINT64_MAX, 0), 5);
        assert_int_equal(apply_atomic(end, IBV_WR_ATOMIC_CMP_AND_SWP, 5, 77), 4);
        assert_int_equal(apply_atomic(end, IBV_WR_ATOMIC_CMP_AND_SWP, 4, wide), 4);
    }
    if (turn_of(end->peer)) {
        assert_int_equal(*(uint64_t *)end->peer->buffer, wide);
        expect_bytes(end->peer->buffer + 8, 8, 0);
    }
}

static const struct contention {
    const char *name;
    enum ibv_wr_opcode opcode;
    bool own_regions;
} contentions[] = {
    {"add, one region", IBV_WR_ATOMIC_FETCH_AND_ADD, false},
    {"add, overlapping regions", IBV_WR_ATOMIC_FETCH_AND_ADD, true},
    {"swap, overlapping regions", IBV_WR_ATOMIC_CMP_AND_SWP, true},
};

static uint64_t draw_ticket(struct end *end, enum ibv_wr_opcode opcode)
{
    if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
        return apply_atomic(end, opcode, 1, 0);
    }
    for (uint64_t guess = 0, found;; guess = found) {
        found = apply_atomic(end, opcode, guess, guess + 1);
        if (found == guess) {
            return found;
        }
    }
}

/* Regions on one word that differ in everything by which a way to memory might be chosen. */
static void expose_differently(struct end *owner, int rank)
{
    const size_t length = rank == 1 ? 8 : rank == 2 ? 64 * KIB : DEFAULT_LENGTH;
    const unsigned access = FULL_ACCESS | (rank == 3 ? IBV_ACCESS_ON_DEMAND : 0);
    const uint64_t iova = rank == 2 ? 0 : owner->iova;
    adopt_region(owner, ibv_reg_mr_iova2(owner->pd, owner->buffer, length, iova, access));
    owner->iova = iova;
}

static void atomics_are_atomic_among_processes(void)
{
    enum {
        RANKS = 4,
        TICKETS_EACH = 2000,
    };
    const struct contention *row = current_row();
    start_team(RANKS);
    struct end *home = new_end(0, (struct shape){0});
    atomic_bool *drawn = shared_zeros(RANKS * TICKETS_EACH * sizeof *drawn);
    struct end *ends[RANKS];
    for (int rank = 0; rank < RANKS; rank++) {
        struct end *owner = new_end(0, (struct shape){.beside = home});
        if (is_mine(owner) && row->own_regions && rank > 0) {
            expose_differently(owner, rank);
        }
        ends[rank] = new_end(rank, (struct shape){0});
        connect_ends(ends[rank], owner);
    }
    for (int i = 0; i < TICKETS_EACH; i++) {
        const uint64_t ticket = draw_ticket(ends[my_rank()], row->opcode);
        assert_in_range(ticket, 0, RANKS * TICKETS_EACH - 1);
        assert_false(atomic_exchange(&drawn[ticket], true));
    }
    if (turn_of(home)) {
        assert_int_equal(*(uint64_t *)home->buffer, RANKS * TICKETS_EACH);
    }
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(last_byte_of_a_write_lands_last), ROWS(writes)},
        {TEST(flag_lands_after_the_write_before_it), ROWS(writes)},
        {TEST(send_arrives_after_the_write_before_it), ROWS(writes)},
        {TEST(fenced_write_carries_what_the_read_before_it_fetched), ROWS(writes)},
        {TEST(atomics_return_the_former_value_in_host_order)},
        {TEST(atomics_are_atomic_among_processes), ROWS(contentions)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
