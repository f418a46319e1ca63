/* Tag-matching shared receive queues, after rdma-core's Documentation/tag_matching.md. */
#include "fixture/traffic.h"

#include <endian.h>
#include <infiniband/tm_types.h>

enum {
    TAGS = 8,
    OPERATIONS = 16,
    CONTEXT = 0x600d,
    BOTH = IBV_WC_TM_MATCH | IBV_WC_TM_DATA_VALID,
    DATA_AT = 4 * KIB, /* In the sender's buffer, for a rendezvous. */
    FIN_AT = 2 * KIB,
};

struct headers {
    struct ibv_tmh tag;
    struct ibv_rvh data;
};

struct outcome {
    uint64_t id;
    enum ibv_wc_status status;
    enum ibv_wc_opcode opcode;
    unsigned flags;
    uint32_t length;
    uint64_t tag;
};

static struct ibv_cq_ex *tag_cq;
static struct end *receiver;
static struct end *sender;

static struct ibv_srq *try_srq(struct ibv_tm_cap size)
{
    return ibv_create_srq_ex(
        device(),
        &(struct ibv_srq_init_attr_ex){.attr = {.max_wr = DEFAULT_DEPTH, .max_sge = MAX_SGE},
                                       .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
                                                    IBV_SRQ_INIT_ATTR_CQ | IBV_SRQ_INIT_ATTR_TM,
                                       .srq_type = IBV_SRQT_TM,
                                       .pd = receiver->pd,
                                       .cq = ibv_cq_ex_to_cq(tag_cq),
                                       .tm_cap = size});
}

/* With no send queue of the program's, the adapter fetches a rendezvous itself. */
static void start_with(uint32_t send_depth)
{
    start_team(2);
    receiver = new_end(0, (struct shape){0});
    sender = new_end(1, (struct shape){0});
    if (is_mine(receiver)) {
        tag_cq = ibv_create_cq_ex(
            device(), &(struct ibv_cq_init_attr_ex){
                          .cqe = 256, .wc_flags = IBV_WC_STANDARD_FLAGS | IBV_WC_EX_WITH_TM_INFO});
        assert_non_null(tag_cq);
        receiver->srq = try_srq((struct ibv_tm_cap){TAGS, OPERATIONS});
        assert_non_null(receiver->srq);
        struct ibv_qp_init_attr init = {.send_cq = receiver->cq,
                                        .recv_cq = receiver->cq,
                                        .srq = receiver->srq,
                                        .cap.max_send_wr = send_depth,
                                        .qp_type = IBV_QPT_RC};
        receiver->qp = ibv_create_qp(receiver->pd, &init);
        assert_non_null(receiver->qp);
        assert_int_equal(init.cap.max_send_wr, send_depth);
        receiver->qp_num = receiver->qp->qp_num;
    }
    connect_ends(receiver, sender);
}

static void expect_outcome(struct outcome wanted)
{
    for (uint64_t start = now_ns(); ibv_start_poll(tag_cq, &(struct ibv_poll_cq_attr){0}) != 0;) {
        keep_waiting(start, "a completion");
    }
    struct ibv_wc_tm_info info;
    ibv_wc_read_tm_info(tag_cq, &info);
    assert_int_equal(tag_cq->wr_id, wanted.id);
    assert_int_equal(tag_cq->status, wanted.status);
    if (wanted.opcode != 0) {
        assert_int_equal(ibv_wc_read_opcode(tag_cq), wanted.opcode);
        assert_int_equal(ibv_wc_read_wc_flags(tag_cq), wanted.flags);
        assert_int_equal(ibv_wc_read_byte_len(tag_cq), wanted.length);
        const bool is_match = (wanted.flags & IBV_WC_TM_MATCH) != 0;
        assert_int_equal(info.tag, is_match ? wanted.tag : 0);
        assert_int_equal(info.priv, is_match ? CONTEXT : 0);
    }
    ibv_end_poll(tag_cq);
}

static void expect_received(uint64_t id, unsigned flags, uint32_t length, uint64_t tag)
{
    expect_outcome((struct outcome){id, IBV_WC_SUCCESS, IBV_WC_TM_RECV, flags, length, tag});
}

static int operate(struct ibv_ops_wr *wr)
{
    struct ibv_ops_wr *bad = NULL;
    const int error = ibv_post_srq_ops(receiver->srq, wr, &bad);
    assert_ptr_equal(bad, error != 0 ? wr : NULL);
    return error;
}

/* Receive `id` has the buffer's bytes from id * 16 KiB on. Gives its handle. */
static uint32_t add_tag(uint64_t id, uint64_t tag, uint64_t mask, uint32_t length)
{
    struct ibv_sge sge = span(receiver, id * 16 * KIB, length);
    struct ibv_ops_wr wr = {.opcode = IBV_WR_TAG_ADD, .tm.add = {id, &sge, 1, tag, mask}};
    assert_int_equal(operate(&wr), 0);
    return wr.tm.handle;
}

static const uint8_t *buffer_of(uint64_t id)
{
    return receiver->buffer + id * 16 * KIB;
}

static void synchronize(uint32_t unexpected, unsigned flags)
{
    struct ibv_ops_wr wr = {.wr_id = 77,
                            .opcode = IBV_WR_TAG_SYNC,
                            .flags = IBV_OPS_SIGNALED | IBV_OPS_TM_SYNC,
                            .tm.unexpected_cnt = unexpected};
    assert_int_equal(operate(&wr), 0);
    expect_outcome((struct outcome){.id = 77, .opcode = IBV_WC_TM_SYNC, .flags = flags});
}

static void delete_tag(uint32_t handle, enum ibv_wc_status status)
{
    struct ibv_ops_wr wr = {
        .wr_id = 88, .opcode = IBV_WR_TAG_DEL, .flags = IBV_OPS_SIGNALED, .tm.handle = handle};
    assert_int_equal(operate(&wr), 0);
    expect_outcome((struct outcome){.id = 88, .status = status, .opcode = IBV_WC_TM_DEL});
}

/* The header is split between two buffers, and the pattern follows it. */
static struct ibv_send_wr *message(enum ibv_tmh_op opcode, uint64_t tag, uint32_t length)
{
    const struct ibv_tmh header = {
        .opcode = opcode, .app_ctx = htobe32(CONTEXT), .tag = htobe64(tag)};
    memcpy(sender->buffer, &header, sizeof header);
    fill_pattern(sender->buffer + sizeof header, length, (uint32_t)tag);
    struct ibv_send_wr *wr = request(sender, IBV_WR_SEND, 0, 10);
    wr->sg_list[wr->num_sge++] = span(sender, 10, sizeof header - 10 + length);
    return wr;
}

/* For all ranks. It ends with the receiver's turn. */
static bool send_eager(uint64_t tag, uint32_t length)
{
    if (turn_of(sender)) {
        complete(sender, message(IBV_TMH_EAGER, tag, length), IBV_WC_SUCCESS);
    }
    return turn_of(receiver);
}

static void ask_for_rendezvous(uint64_t tag, uint32_t length, uint32_t rkey)
{
    const struct ibv_rvh data = {htobe64(sender->iova + DATA_AT), htobe32(rkey), htobe32(length)};
    struct ibv_send_wr *wr = message(IBV_TMH_RNDV, tag, sizeof data);
    memcpy(sender->buffer + sizeof(struct ibv_tmh), &data, sizeof data);
    fill_pattern(sender->buffer + DATA_AT, length, 5);
    complete(sender, wr, IBV_WC_SUCCESS);
}

static const struct size {
    const char *name;
    uint32_t length;
    bool is_one_packet;
} sizes[] = {{"empty", 0, true},
             {"one packet", KIB - 16, true},
             {"two packets", KIB - 15, false},
             {"many packets", 15 * KIB, false}};

static void eager_message_lands_without_its_header(void)
{
    const struct size *row = current_row();
    start_with(0);
    if (turn_of(receiver)) {
        add_tag(1, 42, UINT64_MAX, row->length);
    }
    if (send_eager(42, row->length)) {
        if (!row->is_one_packet) {
            expect_received(1, IBV_WC_TM_MATCH, 0, 42);
        }
        expect_received(1, row->is_one_packet ? BOTH : IBV_WC_TM_DATA_VALID, row->length, 42);
        expect_pattern(buffer_of(1), row->length, 42);
        expect_bytes(buffer_of(1) + row->length, 16, 0);
    }
}

static void unexpected_message_lands_whole_in_a_plain_receive(void)
{
    const struct size *row = current_row();
    start_with(0);
    if (turn_of(receiver)) {
        add_tag(1, 41, UINT64_MAX, 8);
        post_receive(receiver, 100, 0, 16 * KIB);
        post_receive(receiver, 101, 32 * KIB, 16 * KIB);
    }
    if (turn_of(sender)) {
        complete(sender, message(IBV_TMH_EAGER, 42, row->length), IBV_WC_SUCCESS);
        complete(sender, message(IBV_TMH_NO_TAG, 41, row->length), IBV_WC_SUCCESS);
    }
    if (turn_of(receiver)) {
        expect_received(100, 0, 16 + row->length, 0);
        expect_pattern(receiver->buffer + 16, row->length, 42);
        expect_outcome(
            (struct outcome){101, IBV_WC_SUCCESS, IBV_WC_TM_NO_TAG, 0, 16 + row->length, 0});
        synchronize(1, 0);
    }
}

static void oldest_tag_that_matches_under_its_mask_wins(void)
{
    start_with(0);
    if (turn_of(receiver)) {
        const uint32_t deleted = add_tag(0, 0, 0, 8);
        add_tag(1, 0x1200, 0xff00, 8);
        add_tag(2, 0x3456, UINT64_MAX, 8);
        delete_tag(deleted, IBV_WC_SUCCESS);
        add_tag(3, 0, 0, 8); /* It has the deleted one's place, and is the newest all the same. */
    }
    static const uint64_t tags[] = {0x3456, 0x1299, 0x1299};
    static const uint64_t ids[] = {2, 1, 3};
    for (size_t i = 0; i < COUNT(tags); i++) {
        if (send_eager(tags[i], 8)) {
            expect_received(ids[i], BOTH, 8, tags[i]);
        }
    }
}

static void new_tags_wait_until_the_program_has_seen_every_unexpected_message(void)
{
    start_with(0);
    if (turn_of(receiver)) {
        add_tag(1, 1, UINT64_MAX, 8);
        post_receive(receiver, 100, 0, KIB);
        post_receive(receiver, 101, 0, KIB);
    }
    if (send_eager(2, 8)) {
        expect_received(100, 0, 24, 0);
        add_tag(2, 2, UINT64_MAX, 8);
    }
    if (send_eager(2, 8)) {
        expect_received(101, 0, 24, 0);
        synchronize(1, IBV_WC_TM_SYNC_REQ);
    }
    if (send_eager(1, 8)) {
        expect_received(1, BOTH, 8, 1);
        synchronize(2, 0);
    }
    if (send_eager(2, 8)) {
        expect_received(2, BOTH, 8, 2);
    }
}

static void message_that_found_no_receive_is_not_counted(void)
{
    start_with(0);
    uint64_t id = 0;
    if (turn_of(sender)) {
        id = post(sender, message(IBV_TMH_EAGER, 9, 8));
    }
    if (turn_of(receiver)) {
        add_tag(1, 9, UINT64_MAX, 8);
        expect_received(1, BOTH, 8, 9);
        synchronize(0, 0);
    }
    if (turn_of(sender)) {
        expect_wc(sender, id, IBV_WC_SUCCESS);
    }
    meet();
}

static void matched_tag_cannot_be_deleted(void)
{
    start_with(0);
    const uint32_t handle = turn_of(receiver) ? add_tag(1, 5, UINT64_MAX, 8) : 0;
    if (send_eager(5, 8)) {
        expect_received(1, BOTH, 8, 5);
        delete_tag(handle, IBV_WC_TM_ERR);
    }
}

static void eager_message_that_is_too_long_fails_both_ends(void)
{
    start_with(0);
    if (turn_of(receiver)) {
        add_tag(1, 5, UINT64_MAX, 8);
    }
    if (turn_of(sender)) {
        complete(sender, message(IBV_TMH_EAGER, 5, 9), IBV_WC_REM_INV_REQ_ERR);
    }
    if (turn_of(receiver)) {
        expect_outcome((struct outcome){.id = 1, .status = IBV_WC_LOC_LEN_ERR});
    }
}

static void adapter_fetches_a_rendezvous_and_sends_the_fin(void)
{
    start_with(0);
    /* More rounds than there are tags, or slots in the adapter's send queue for them. */
    for (uint64_t tag = 1; tag <= 130; tag++) {
        const uint32_t length = tag == 1 ? 100 * KIB : random_below(4 * KIB);
        if (turn_of(receiver)) {
            add_tag(1, tag, UINT64_MAX, 100 * KIB);
            synchronize(0, 0);
        }
        if (turn_of(sender)) {
            post_receive(sender, 7, FIN_AT, KIB);
            ask_for_rendezvous(tag, length, sender->rkey);
            assert_int_equal(expect_wc(sender, 7, IBV_WC_SUCCESS).byte_len, sizeof(struct headers));
            sender->buffer[0] = IBV_TMH_FIN;
            assert_memory_equal(sender->buffer + FIN_AT, sender->buffer, sizeof(struct headers));
        }
        if (turn_of(receiver)) {
            expect_received(1, IBV_WC_TM_MATCH, 0, tag);
            expect_received(1, IBV_WC_TM_DATA_VALID, length, tag);
            expect_pattern(buffer_of(1), length, 5);
        }
    }
}

static const struct obstacle {
    const char *name;
    uint32_t send_depth;
    uint32_t length;
} obstacles[] = {{"short buffer", 0, KIB + 1}, {"the program's send queue", 4, KIB}};

static void rendezvous_that_the_adapter_cannot_fetch_is_left_to_the_program(void)
{
    const struct obstacle *row = current_row();
    start_with(row->send_depth);
    if (turn_of(receiver)) {
        add_tag(1, 6, UINT64_MAX, KIB);
    }
    if (turn_of(sender)) {
        ask_for_rendezvous(6, row->length, sender->rkey);
    }
    if (turn_of(receiver)) {
        expect_outcome((struct outcome){1, IBV_WC_TM_RNDV_INCOMPLETE, IBV_WC_TM_RECV, BOTH,
                                        sizeof(struct headers), 6});
        assert_int_equal(be32toh(((const struct headers *)buffer_of(1))->data.len), row->length);
        assert_int_equal(query_qp(receiver).qp_state, IBV_QPS_RTS);
    }
}

static void rendezvous_with_a_bad_key_fails_its_receive_once(void)
{
    start_with(0);
    if (turn_of(receiver)) {
        add_tag(1, 6, UINT64_MAX, KIB);
    }
    if (turn_of(sender)) {
        ask_for_rendezvous(6, KIB, sender->rkey + 1);
    }
    if (turn_of(receiver)) {
        expect_received(1, IBV_WC_TM_MATCH, 0, 6);
        expect_outcome((struct outcome){.id = 1, .status = IBV_WC_REM_ACCESS_ERR});
        expect_event(IBV_EVENT_QP_LAST_WQE_REACHED, receiver->qp);
        synchronize(0, 0);
    }
    meet();
}

static void limits_hold(void)
{
    start_with(0);
    if (!turn_of(receiver)) {
        return;
    }
    const struct ibv_tm_caps caps = device_attr().tm_caps;
    expect_errno(try_srq((struct ibv_tm_cap){caps.max_num_tags + 1, 1}), EINVAL);
    expect_errno(try_srq((struct ibv_tm_cap){1, caps.max_ops + 1}), EINVAL);
    assert_int_equal(ibv_destroy_srq(try_srq((struct ibv_tm_cap){caps.max_num_tags, caps.max_ops})),
                     0);
    expect_refused(receiver, request(receiver, IBV_WR_SEND, 0, 0), ENOMEM);

    for (uint64_t id = 0; id < TAGS; id++) {
        add_tag(id, id, UINT64_MAX, 8);
    }
    assert_int_equal(operate(&(struct ibv_ops_wr){.opcode = IBV_WR_TAG_ADD}), ENOMEM);
    assert_int_equal(operate(&(struct ibv_ops_wr){.opcode = IBV_WR_TAG_DEL, .tm.handle = TAGS}),
                     EINVAL);
    for (int posted = TAGS; posted <= OPERATIONS; posted++) {
        assert_int_equal(operate(&(struct ibv_ops_wr){.opcode = IBV_WR_TAG_SYNC}),
                         posted < OPERATIONS ? 0 : ENOMEM);
    }
    assert_int_equal(ibv_destroy_qp(receiver->qp), 0);
    assert_int_equal(ibv_destroy_srq(receiver->srq), 0);
    assert_int_equal(ibv_destroy_cq(ibv_cq_ex_to_cq(tag_cq)), 0);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(eager_message_lands_without_its_header), ROWS(sizes)},
        {TEST(unexpected_message_lands_whole_in_a_plain_receive), ROWS(sizes)},
        {TEST(oldest_tag_that_matches_under_its_mask_wins)},
        {TEST(new_tags_wait_until_the_program_has_seen_every_unexpected_message)},
        {TEST(message_that_found_no_receive_is_not_counted)},
        {TEST(matched_tag_cannot_be_deleted)},
        {TEST(eager_message_that_is_too_long_fails_both_ends)},
        {TEST(adapter_fetches_a_rendezvous_and_sends_the_fin)},
        {TEST(rendezvous_that_the_adapter_cannot_fetch_is_left_to_the_program), ROWS(obstacles)},
        {TEST(rendezvous_with_a_bad_key_fails_its_receive_once)},
        {TEST(limits_hold)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
