/* Sends, writes and reads between two processes. */
#include "fixture/traffic.h"

#include <endian.h>

enum {
    IMMEDIATE = 0x01020304,
    MARGIN = 64,
};

static const struct carrier {
    const char *name;
    enum ibv_qp_type type;
    enum ibv_wr_opcode opcode;
    enum ibv_wc_opcode sent;
    enum ibv_wc_opcode received; /* 0 if it takes no receive. */
} pushes[] = {
    {"RC send", IBV_QPT_RC, IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV},
    {"RC send with immediate", IBV_QPT_RC, IBV_WR_SEND_WITH_IMM, IBV_WC_SEND, IBV_WC_RECV},
    {"RC write", IBV_QPT_RC, IBV_WR_RDMA_WRITE, IBV_WC_RDMA_WRITE, 0},
    {"RC write with immediate", IBV_QPT_RC, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
     IBV_WC_RECV_RDMA_WITH_IMM},
    {"UC send", IBV_QPT_UC, IBV_WR_SEND, IBV_WC_SEND, IBV_WC_RECV},
    {"UC write with immediate", IBV_QPT_UC, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WC_RDMA_WRITE,
     IBV_WC_RECV_RDMA_WITH_IMM},
};

/* Around a cache line, the MTU, a page, and sizes at which a way to memory may change. */
static const uint32_t lengths[] = {0,    1,    7,    8,    31,   33,    64,    65,     200,    1024,
                                   1025, 4095, 4097, 8192, 8193, 65536, 70001, 262144, MIB + 3};

static struct end *start_pair_of_row(void)
{
    const struct carrier *row = current_row();
    return start_pair((struct shape){.type = row->type, .length = 2 * MIB});
}

static void prepare_target(struct end *target, size_t offset, uint32_t length)
{
    const struct carrier *row = current_row();
    memset(target->buffer + offset - MARGIN, 0, length + 2 * MARGIN);
    if (row->received == IBV_WC_RECV) {
        post_receive(target, length, offset, length + MARGIN);
    } else if (row->received != 0) {
        post_receive(target, length, 0, 0);
    }
}

static void check_target(struct end *target, size_t offset, uint32_t length)
{
    const struct carrier *row = current_row();
    if (row->received != 0) {
        const struct ibv_wc wc = expect_wc(target, length, IBV_WC_SUCCESS);
        assert_int_equal(wc.opcode, row->received);
        assert_int_equal(wc.byte_len, length);
        assert_int_equal((wc.wc_flags & IBV_WC_WITH_IMM) != 0, row->opcode != IBV_WR_SEND);
        assert_true(row->opcode == IBV_WR_SEND || be32toh(wc.imm_data) == IMMEDIATE);
    }
    expect_no_wc(target);
    expect_bytes(target->buffer + offset - MARGIN, MARGIN, 0);
    expect_pattern(target->buffer + offset, length, length);
    expect_bytes(target->buffer + offset + length, MARGIN, 0);
}

static struct ibv_send_wr *request_of_row(struct end *end, size_t offset, uint32_t length)
{
    const struct carrier *row = current_row();
    struct ibv_send_wr *wr = request(end, row->opcode, offset, length);
    wr->imm_data = htobe32(IMMEDIATE);
    return wr;
}

static void message_of_any_length_and_alignment_arrives_whole(void)
{
    const struct carrier *row = current_row();
    struct end *end = start_pair_of_row();
    for (size_t i = 0; i < COUNT(lengths); i++) {
        const size_t offset = MARGIN + random_below(8 * KIB);
        if (turn_of(end->peer)) {
            prepare_target(end->peer, offset, lengths[i]);
        }
        if (turn_of(end)) {
            fill_pattern(end->buffer + offset, lengths[i] + MARGIN, lengths[i]);
            struct ibv_send_wr *wr = request_of_row(end, offset, lengths[i]);
            assert_int_equal(complete(end, wr, IBV_WC_SUCCESS).opcode, row->sent);
        }
        if (turn_of(end->peer)) {
            check_target(end->peer, offset, lengths[i]);
        }
    }
}

static void inline_data_needs_no_key_and_may_be_reused_at_once(void)
{
    struct end *end = start_pair_of_row();
    if (turn_of(end->peer)) {
        prepare_target(end->peer, MARGIN, MAX_INLINE);
    }
    if (turn_of(end)) {
        uint8_t data[MAX_INLINE];
        fill_pattern(data, sizeof data, sizeof data);
        struct ibv_send_wr *wr = request_of_row(end, MARGIN, sizeof data);
        wr->sg_list[0] = (struct ibv_sge){.addr = (uintptr_t)data, .length = 5};
        wr->sg_list[1] = (struct ibv_sge){.addr = (uintptr_t)data + 5, .length = sizeof data - 5};
        wr->num_sge = 2;
        wr->send_flags |= IBV_SEND_INLINE;
        post(end, wr);
        explicit_bzero(data, sizeof data);
        expect_wc(end, wr->wr_id, IBV_WC_SUCCESS);
    }
    if (turn_of(end->peer)) {
        check_target(end->peer, MARGIN, MAX_INLINE);
    }
}

static void read_of_any_length_and_alignment_arrives_whole(void)
{
    struct end *end = start_pair((struct shape){.length = 2 * MIB});
    if (turn_of(end->peer)) {
        fill_pattern(end->peer->buffer, end->peer->length, 0);
    }
    if (turn_of(end)) {
        for (size_t i = 0; i < COUNT(lengths); i++) {
            const size_t offset = MARGIN + random_below(8 * KIB);
            memset(end->buffer, 0, offset + lengths[i] + MARGIN);
            const struct ibv_wc wc = transfer(end, IBV_WR_RDMA_READ, offset, lengths[i]);
            assert_int_equal(wc.opcode, IBV_WC_RDMA_READ);
            assert_int_equal(wc.byte_len, lengths[i]);
            expect_bytes(end->buffer, offset, 0);
            expect_pattern(end->buffer + offset, lengths[i], offset);
            expect_bytes(end->buffer + offset + lengths[i], MARGIN, 0);
        }
    }
}

static const struct operation scattered[] = {
    {"tiny send", IBV_WR_SEND, 20},
    {"small send", IBV_WR_SEND, 3000},
    {"large send", IBV_WR_SEND, 200000},
    {"small write", IBV_WR_RDMA_WRITE, 20},
    {"large write", IBV_WR_RDMA_WRITE, 200000},
    {"small read", IBV_WR_RDMA_READ, 20},
    {"large read", IBV_WR_RDMA_READ, 200000},
};

/* Cuts a message into pieces of seeded sizes, in falling order of address and in new regions. */
static void cut(struct end *end, uint32_t length, struct ibv_sge *sges, int count)
{
    for (int i = 0; i < count; i++) {
        const uint32_t size = i == count - 1 ? length : 1 + random_below(length / 2);
        uint8_t *start = end->buffer + (size_t)(count - 1 - i) * DEFAULT_LENGTH + i;
        const struct ibv_mr *mr = register_region(end->pd, start, size, IBV_ACCESS_LOCAL_WRITE);
        sges[i] = (struct ibv_sge){(uintptr_t)start, size, mr->lkey};
        length -= size;
    }
}

static void fill_pieces(const struct ibv_sge *sges, int count)
{
    for (uint32_t position = 0; count-- > 0; position += sges++->length) {
        fill_pattern((void *)(uintptr_t)sges->addr, sges->length, position);
    }
}

static void check_pieces(const struct ibv_sge *sges, int count)
{
    for (uint32_t position = 0; count-- > 0; position += sges++->length) {
        expect_pattern((void *)(uintptr_t)sges->addr, sges->length, position);
        expect_bytes((void *)(uintptr_t)(sges->addr + sges->length), MARGIN, 0);
    }
}

static void lists_gather_and_scatter_in_order(void)
{
    const struct operation *row = current_row();
    const bool reads = row->opcode == IBV_WR_RDMA_READ;
    const int remote_count = row->opcode == IBV_WR_SEND ? MAX_SGE - 1 : 1;
    struct end *end = start_pair((struct shape){.length = MAX_SGE * DEFAULT_LENGTH});
    struct ibv_sge remote[MAX_SGE] = {0};
    if (turn_of(end->peer)) {
        cut(end->peer, row->length, remote, remote_count);
        post_scatter(end->peer, 1, remote, remote_count);
        fill_pieces(remote, reads ? remote_count : 0);
    }
    if (turn_of(end)) {
        struct ibv_send_wr *wr = request(end, row->opcode, 0, row->length);
        wr->num_sge = MAX_SGE;
        cut(end, row->length, wr->sg_list, MAX_SGE);
        fill_pieces(wr->sg_list, reads ? 0 : MAX_SGE);
        complete(end, wr, IBV_WC_SUCCESS);
        check_pieces(wr->sg_list, MAX_SGE);
    }
    if (turn_of(end->peer)) {
        if (row->opcode == IBV_WR_SEND) {
            assert_int_equal(expect_wc(end->peer, 1, IBV_WC_SUCCESS).byte_len, row->length);
        }
        check_pieces(remote, remote_count);
    }
}

static void empty_write_and_read_need_no_key(void)
{
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end)) {
        struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, 0);
        aim_request(wr, 0, 0);
        complete(end, wr, IBV_WC_SUCCESS);
        wr->opcode = IBV_WR_RDMA_READ;
        complete(end, wr, IBV_WC_SUCCESS);
    }
}

static void queue_pair_may_be_connected_to_itself(void)
{
    struct end *end = new_end(0, (struct shape){0});
    introduce(end, end);
    bring_up(end);
    fill_pattern(end->buffer, 64 * KIB, 0);
    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, 64 * KIB);
    wr->wr.rdma.remote_addr += 64 * KIB;
    complete(end, wr, IBV_WC_SUCCESS);
    expect_pattern(end->buffer + 64 * KIB, 64 * KIB, 0);
}

static void global_route_carries_traffic(void)
{
    struct end *end = new_pair((struct shape){0});
    struct end *own = own_end(end);
    own->attr.ah_attr.is_global = 1;
    bring_up(own);
    expect_write_lands(end);
    expect_send_arrives(end->peer, KIB);
}

static void unreliable_connection_drops_what_it_cannot_deliver(void)
{
    struct end *end = start_pair((struct shape){.type = IBV_QPT_UC});
    if (turn_of(end)) {
        fill_pattern(end->buffer, 2 * KIB, 0);
        transfer(end, IBV_WR_SEND, 0, KIB);
        struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, KIB);
        wr->wr.rdma.rkey ^= 1;
        complete(end, wr, IBV_WC_SUCCESS);
        transfer(end, IBV_WR_RDMA_WRITE, KIB, KIB);
    }
    if (turn_of(end->peer)) {
        const volatile uint8_t *last = end->peer->buffer + 2 * KIB - 1;
        for (const uint64_t start = now_ns(); *last == 0; keep_waiting(start, "the last write")) {
            expect_no_wc(end->peer);
        }
        expect_bytes(end->peer->buffer, KIB, 0);
        expect_pattern(end->peer->buffer + KIB, KIB, KIB);
    }
    expect_send_arrives(end, 100);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(message_of_any_length_and_alignment_arrives_whole), ROWS(pushes)},
        {TEST(inline_data_needs_no_key_and_may_be_reused_at_once), ROWS(pushes)},
        {TEST(read_of_any_length_and_alignment_arrives_whole)},
        {TEST(lists_gather_and_scatter_in_order), ROWS(scattered)},
        {TEST(empty_write_and_read_need_no_key)},
        {TEST(queue_pair_may_be_connected_to_itself)},
        {TEST(global_route_carries_traffic)},
        {TEST(unreliable_connection_drops_what_it_cannot_deliver)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
