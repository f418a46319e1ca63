/* Send rings. */
#include "by_hand.h"

enum {
    IMMEDIATE = 0x01020304,
    LENGTH = 5000,
};

static const struct transfer {
    const char *name;
    uint8_t opcode;
    enum ibv_wc_opcode seen; /* By the peer; 0 if it sees nothing. */
} transfers[] = {
    {"send", MLX5_OPCODE_SEND, IBV_WC_RECV},
    {"send_with_immediate", MLX5_OPCODE_SEND_IMM, IBV_WC_RECV},
    {"write", MLX5_OPCODE_RDMA_WRITE, 0},
    {"write_with_immediate", MLX5_OPCODE_RDMA_WRITE_IMM, IBV_WC_RECV_RDMA_WITH_IMM},
    {"read", MLX5_OPCODE_RDMA_READ, 0},
};

static void a_wqe_reaches_a_peer_that_uses_plain_verbs(void)
{
    const struct transfer *row = current_row();
    struct end *end = start_pair((struct shape){0});
    struct rings rings = open_rings(end);
    struct end *source = row->opcode == MLX5_OPCODE_RDMA_READ ? end->peer : end;
    if (is_mine(source)) {
        fill_pattern(source->buffer, LENGTH, 7);
    }
    if (is_mine(end->peer)) {
        post_receive(end->peer, 1, 0, LENGTH);
    }
    if (turn_of(end)) {
        struct wqe wqe = begin_wqe(&rings, row->opcode, SIGNALLED);
        wqe.control.imm = htobe32(IMMEDIATE);
        if (row->seen != IBV_WC_RECV) {
            add_remote(&wqe, end->peer, 0);
        }
        add_pointer(&wqe, span(end, 0, 100));
        add_pointer(&wqe, span(end, 100, LENGTH - 100));
        const struct mlx5_cqe64 cqe = expect_cqe(&rings, MLX5_CQE_REQ, post_wqe(&rings, &wqe));
        assert_int_equal(be32toh(cqe.sop_drop_qpn) >> 24, row->opcode);
    }
    if (turn_of(end->peer) && row->seen != 0) {
        const struct ibv_wc wc = expect_wc(end->peer, 1, IBV_WC_SUCCESS);
        assert_int_equal(wc.opcode, row->seen);
        assert_int_equal(wc.byte_len, LENGTH);
        assert_int_equal(be32toh(wc.imm_data), row->opcode == MLX5_OPCODE_SEND ? 0 : IMMEDIATE);
    }
    if (turn_of(source->peer)) {
        expect_pattern(source->peer->buffer, LENGTH, 7);
    }
}

static uint64_t atomic(struct rings *rings, uint8_t opcode, uint64_t swap_or_add, uint64_t compare)
{
    const struct mlx5_wqe_atomic_seg operands = {htobe64(swap_or_add), htobe64(compare)};
    struct wqe wqe = begin_wqe(rings, opcode, SIGNALLED);
    add_remote(&wqe, rings->end->peer, 0);
    add_bytes(&wqe, &operands, sizeof operands);
    add_pointer(&wqe, span(rings->end, 0, sizeof(uint64_t)));
    expect_cqe(rings, MLX5_CQE_REQ, post_wqe(rings, &wqe));
    return *(uint64_t *)rings->end->buffer;
}

static void atomics_take_their_operands_from_the_right_places(void)
{
    struct rings rings = open_rings(start_pair((struct shape){0}));
    if (turn_of(rings.end)) {
        assert_int_equal(atomic(&rings, MLX5_OPCODE_ATOMIC_FA, 5, 9), 0);
        assert_int_equal(atomic(&rings, MLX5_OPCODE_ATOMIC_CS, 5, 4), 5);
        assert_int_equal(atomic(&rings, MLX5_OPCODE_ATOMIC_CS, 8, 5), 5);
        assert_int_equal(atomic(&rings, MLX5_OPCODE_ATOMIC_FA, 0, 0), 8);
    }
    meet();
}

/* Writes the buffer's bytes from `offset` in a few pieces of either kind. Gives how many. */
static uint32_t add_random_pieces(struct wqe *wqe, const struct end *end, size_t offset)
{
    uint32_t length = 0;
    for (uint32_t pieces = random_below(4); pieces != 0; pieces--) {
        const uint32_t piece = 1 + random_below(40);
        if (random_below(2) == 0) {
            add_inline(wqe, end->buffer + offset + length, piece);
        } else {
            add_pointer(wqe, span(end, offset + length, piece));
        }
        length += piece;
    }
    return length;
}

/* More WQEs are unsignalled in a row than the queue pair was made for, as the ring has room. */
static void inline_data_and_pointers_mix_while_the_ring_and_its_counter_wrap(void)
{
    const size_t length = (size_t)3 * MIB;
    struct end *end = start_pair((struct shape){.depth = 32, .length = length, .signal_all = true});
    struct rings rings = open_rings(end);
    size_t *written = shared_zeros(sizeof *written);
    if (turn_of(end)) {
        fill_pattern(end->buffer, length, 0);
        uint16_t completed = 0;
        for (uint32_t blocks = 0; blocks <= UINT16_MAX;) {
            const uint16_t unseen = rings.blocks_posted - completed;
            const bool is_last = unseen + 8U > rings.qp.sq.wqe_cnt;
            struct wqe wqe = begin_wqe(&rings, MLX5_OPCODE_RDMA_WRITE, is_last ? SIGNALLED : 0);
            add_remote(&wqe, end->peer, *written);
            *written += add_random_pieces(&wqe, end, *written);
            const uint16_t counter = post_wqe(&rings, &wqe);
            if (is_last) {
                expect_cqe(&rings, MLX5_CQE_REQ, counter);
                blocks += (uint16_t)(rings.blocks_posted - completed);
                completed = rings.blocks_posted;
            }
        }
    }
    if (turn_of(end->peer)) {
        expect_pattern(end->peer->buffer, *written, 0);
    }
}

/* Before it changes a queue pair, the adapter does all that it has been told to. */
static void let_adapter_catch_up(struct end *end)
{
    assert_int_equal(modify_to(end, IBV_QPS_RTS, IBV_QP_STATE), 0);
}

static void nothing_is_sent_until_the_doorbell_rings(void)
{
    struct rings rings = open_rings(start_loopback((struct shape){0}));
    struct wqe wqe = begin_wqe(&rings, MLX5_OPCODE_RDMA_WRITE, SIGNALLED);
    add_remote(&wqe, rings.end->peer, 0);
    add_inline(&wqe, "x", 1);
    const uint16_t counter = write_wqe(&rings, &wqe);
    let_adapter_catch_up(rings.end);
    assert_int_equal(rings.end->peer->buffer[0], 0);
    ring_doorbell(&rings);
    expect_cqe(&rings, MLX5_CQE_REQ, counter);
    assert_int_equal(rings.end->peer->buffer[0], 'x');
}

static void a_nop_waits_behind_a_send_that_has_more_pieces_than_verbs_would_allow(void)
{
    struct end *end = start_loopback((struct shape){0});
    struct rings rings = open_rings(end);
    const uint32_t pieces = 30;
    fill_pattern(end->buffer, pieces, 3);
    struct wqe send = begin_wqe(&rings, MLX5_OPCODE_SEND, SIGNALLED);
    for (uint32_t i = 0; i < pieces; i++) {
        add_pointer(&send, span(end, i, 1));
    }
    const uint16_t first = post_wqe(&rings, &send);
    const struct wqe nop = begin_wqe(&rings, MLX5_OPCODE_NOP, SIGNALLED);
    const uint16_t second = post_wqe(&rings, &nop);
    let_adapter_catch_up(end);

    post_receive(end->peer, 1, 0, pieces);
    expect_cqe(&rings, MLX5_CQE_REQ, first);
    expect_cqe(&rings, MLX5_CQE_REQ, second);
    expect_wc(end->peer, 1, IBV_WC_SUCCESS);
    expect_pattern(end->peer->buffer, pieces, 3);
}

/* Each flips bits in one word of a write: control, remote address, pointer. */
static const struct flaw {
    const char *name;
    size_t word;
    uint32_t flipped;
    uint8_t syndrome;
} flaws[] = {
    {"unknown_opcode", 0, 0x70, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"stale_counter", 0, 0x8000, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"another_queue_pair", 1, 0x100, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"no_segments", 1, 3, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"no_remote_address", 1, 2, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"longer_than_posted", 1, 0x20, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"inline_data_past_the_end", 8, MLX5_INLINE_SEG, MLX5_CQE_SYNDROME_LOCAL_QP_OP_ERR},
    {"length_zero_is_two_gibibytes", 8, 64, MLX5_CQE_SYNDROME_LOCAL_LENGTH_ERR},
    {"wrong_local_key", 9, 1, MLX5_CQE_SYNDROME_LOCAL_PROT_ERR},
    {"wrong_remote_key", 6, 1, MLX5_CQE_SYNDROME_REMOTE_ACCESS_ERR},
};

static struct wqe plain_write(const struct rings *rings, uint8_t flags)
{
    struct wqe wqe = begin_wqe(rings, MLX5_OPCODE_RDMA_WRITE, flags);
    add_remote(&wqe, rings->end->peer, 0);
    add_pointer(&wqe, span(rings->end, 0, 64));
    return wqe;
}

static void a_bad_wqe_fails_in_its_turn_and_a_reset_starts_the_ring_again(void)
{
    const struct flaw *flaw = current_row();
    struct rings rings = open_rings(start_loopback((struct shape){0}));
    for (int i = 0; i < 3; i++) {
        struct wqe wqe = plain_write(&rings, i == 0 ? SIGNALLED : 0);
        ((__be32 *)(void *)wqe.bytes)[flaw->word] ^= htobe32(i == 1 ? flaw->flipped : 0);
        write_wqe(&rings, &wqe);
    }
    ring_doorbell(&rings);
    expect_cqe(&rings, MLX5_CQE_REQ, 0);
    expect_error_cqe(&rings, MLX5_CQE_REQ_ERR, 1, flaw->syndrome);
    expect_error_cqe(&rings, MLX5_CQE_REQ_ERR, 2, MLX5_CQE_SYNDROME_WR_FLUSH_ERR);
    assert_int_equal(query_qp(rings.end).qp_state, IBV_QPS_ERR);

    reconnect(rings.end);
    reconnect(rings.end->peer);
    rings.blocks_posted = 0;
    const struct wqe wqe = plain_write(&rings, SIGNALLED);
    expect_cqe(&rings, MLX5_CQE_REQ, post_wqe(&rings, &wqe));
}

static void a_ring_full_of_noise_fails_its_queue_pair_alone(void)
{
    struct rings noisy = open_rings(start_loopback((struct shape){0}));
    struct rings other = open_rings(start_loopback((struct shape){0}));
    for (size_t i = 0; i < (size_t)noisy.qp.sq.wqe_cnt * noisy.qp.sq.stride; i++) {
        ((uint8_t *)noisy.qp.sq.buf)[i] = (uint8_t)random_below(256);
    }
    noisy.qp.dbrec[MLX5_SND_DBR] = htobe32(1 + random_below(UINT16_MAX));
    ring_doorbell(&noisy);
    await_state(noisy.end, IBV_QPS_ERR);
    const struct wqe wqe = plain_write(&other, SIGNALLED);
    expect_cqe(&other, MLX5_CQE_REQ, post_wqe(&other, &wqe));
    assert_int_equal(ibv_destroy_qp(noisy.end->qp), 0);
}

static void a_forked_child_works_rings_of_its_own(void)
{
    struct rings inherited = open_rings(start_loopback((struct shape){0}));
    struct end *child = start_pair((struct shape){0})->peer;
    struct rings rings = open_rings(child);
    struct rings *own = is_mine(child) ? &rings : &inherited;
    const struct wqe wqe = plain_write(own, SIGNALLED);
    expect_cqe(own, MLX5_CQE_REQ, post_wqe(own, &wqe));
    meet();
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(a_wqe_reaches_a_peer_that_uses_plain_verbs), ROWS(transfers)},
        {TEST(atomics_take_their_operands_from_the_right_places)},
        {TEST(inline_data_and_pointers_mix_while_the_ring_and_its_counter_wrap)},
        {TEST(nothing_is_sent_until_the_doorbell_rings)},
        {TEST(a_nop_waits_behind_a_send_that_has_more_pieces_than_verbs_would_allow)},
        {TEST(a_bad_wqe_fails_in_its_turn_and_a_reset_starts_the_ring_again), ROWS(flaws)},
        {TEST(a_ring_full_of_noise_fails_its_queue_pair_alone), .rounds = 2},
        {TEST(a_forked_child_works_rings_of_its_own)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
