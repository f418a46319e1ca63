/* Requests that break a rule, and what each end then sees. */
#include "fixture/traffic.h"

static const struct access {
    const char *name;
    enum ibv_wr_opcode opcode;
    uint32_t length;
    unsigned right;
} accesses[] = {
    {"small write", IBV_WR_RDMA_WRITE, 16, IBV_ACCESS_REMOTE_WRITE},
    {"large write", IBV_WR_RDMA_WRITE, 64 * KIB, IBV_ACCESS_REMOTE_WRITE},
    {"read", IBV_WR_RDMA_READ, 4 * KIB, IBV_ACCESS_REMOTE_READ},
    {"atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8, IBV_ACCESS_REMOTE_ATOMIC},
};

enum {
    REGION_BYTES = DEFAULT_LENGTH / 2,
    INITIATOR_BYTE = 0x11,
    TARGET_BYTE = 0x22,
};

/* Has the initiator use the target's key once, so that whatever it may cache is warm. */
static struct end *start_warm_pair(void)
{
    const struct access *row = current_row();
    struct end *end = start_pair((struct shape){0});
    if (turn_of(end)) {
        transfer(end, row->opcode, 0, row->length);
    }
    return end;
}

/* The unsignalled culprit completes, what follows is flushed, and no byte moves either way. */
static void expect_rejected(struct end *initiator, enum ibv_wc_status status)
{
    const struct access *row = current_row();
    struct end *target = initiator->peer;
    if (turn_of(target)) {
        memset(target->buffer, TARGET_BYTE, DEFAULT_LENGTH);
        post_receive(target, 1, 0, 0);
    }
    if (turn_of(initiator)) {
        memset(initiator->buffer, INITIATOR_BYTE, DEFAULT_LENGTH);
        request(initiator, row->opcode, 0, row->length)->send_flags = 0;
        const uint64_t culprit = post(initiator, &initiator->wr);
        const uint64_t follower = post(initiator, request(initiator, IBV_WR_SEND, 0, 0));
        expect_wc(initiator, culprit, status);
        expect_wc(initiator, follower, IBV_WC_WR_FLUSH_ERR);
        await_state(initiator, IBV_QPS_ERR);
        expect_bytes(initiator->buffer, DEFAULT_LENGTH, INITIATOR_BYTE);
    }
    if (turn_of(target)) {
        const bool invalid = status == IBV_WC_REM_INV_REQ_ERR;
        expect_event(invalid ? IBV_EVENT_QP_REQ_ERR : IBV_EVENT_QP_ACCESS_ERR, target->qp);
        await_state(target, IBV_QPS_ERR);
        expect_wc(target, 1, IBV_WC_WR_FLUSH_ERR);
        expect_bytes(target->buffer, DEFAULT_LENGTH, TARGET_BYTE);
    }
}

static void wrong_key_is_an_access_error(void)
{
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        end->peer->rkey ^= 1U << random_below(32);
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void stale_key_is_an_access_error(void)
{
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        const uint32_t stale = end->peer->rkey;
        deregister(end->peer);
        expose(end->peer, end->peer->buffer, DEFAULT_LENGTH, FULL_ACCESS);
        end->peer->rkey = stale;
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void key_of_another_domain_is_an_access_error(void)
{
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        struct ibv_pd *other = ibv_alloc_pd(device());
        end->peer->rkey =
            register_region(other, end->peer->buffer, REGION_BYTES, FULL_ACCESS)->rkey;
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void region_without_the_right_is_an_access_error(void)
{
    const struct access *row = current_row();
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        expose(end->peer, end->peer->buffer, REGION_BYTES, FULL_ACCESS & ~row->right);
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void one_byte_past_the_end_is_an_access_error(void)
{
    const struct access *row = current_row();
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        expose(end->peer, end->peer->buffer, row->length - 1, FULL_ACCESS);
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void one_byte_before_the_start_is_an_access_error(void)
{
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        end->peer->rkey =
            register_region(end->peer->pd, end->peer->buffer + 1, REGION_BYTES, FULL_ACCESS)->rkey;
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void address_that_wraps_around_is_an_access_error(void)
{
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        end->peer->iova = UINT64_MAX - 7;
    }
    expect_rejected(end, IBV_WC_REM_ACCESS_ERR);
}

static void operation_that_the_responder_disables_is_an_invalid_request(void)
{
    const struct access *row = current_row();
    struct end *end = start_warm_pair();
    if (turn_of(end->peer)) {
        end->peer->attr.qp_access_flags &= ~row->right;
        assert_int_equal(modify_to(end->peer, IBV_QPS_RTS, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS), 0);
    }
    expect_rejected(end, IBV_WC_REM_INV_REQ_ERR);
}

static void misaligned_atomic_is_an_invalid_request(void)
{
    struct end *end = start_loopback((struct shape){0});
    complete(end, request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 4, 8), IBV_WC_REM_INV_REQ_ERR);
    expect_bytes(end->peer->buffer, 16, 0);
}

enum flaw {
    WRONG_KEY,
    STALE_KEY,
    OTHER_DOMAIN,
    TOO_SHORT,
    READ_ONLY,
};

static const struct local_flaw {
    const char *name;
    enum flaw flaw;
    enum ibv_wr_opcode opcode;
    uint32_t length;
} request_flaws[] =
    {
        {"send, wrong key", WRONG_KEY, IBV_WR_SEND, 8},
        {"send, other domain", OTHER_DOMAIN, IBV_WR_SEND, 8},
        {"write, stale key", STALE_KEY, IBV_WR_RDMA_WRITE, 8},
        {"write, short region", TOO_SHORT, IBV_WR_RDMA_WRITE, 64 * KIB},
        {"read, read-only region", READ_ONLY, IBV_WR_RDMA_READ, 64},
        {"atomic, read-only region", READ_ONLY, IBV_WR_ATOMIC_CMP_AND_SWP, 8},
},
  receive_flaws[] = {
      {"tiny, wrong key", WRONG_KEY, IBV_WR_SEND, 8},
      {"small, stale key", STALE_KEY, IBV_WR_SEND, 2 * KIB},
      {"small, read-only region", READ_ONLY, IBV_WR_SEND, 2 * KIB},
      {"large, other domain", OTHER_DOMAIN, IBV_WR_SEND, 64 * KIB},
      {"large, short region", TOO_SHORT, IBV_WR_SEND, 64 * KIB},
};

static struct ibv_sge flawed_span(const struct end *end, const struct local_flaw *row)
{
    struct ibv_pd *pd = row->flaw == OTHER_DOMAIN ? ibv_alloc_pd(device()) : end->pd;
    struct ibv_mr *mr = register_region(pd, end->buffer, row->length - (row->flaw == TOO_SHORT),
                                        row->flaw == READ_ONLY ? 0 : IBV_ACCESS_LOCAL_WRITE);
    const struct ibv_sge sge = {end->iova, row->length, mr->lkey ^ (row->flaw == WRONG_KEY)};
    assert_true(row->flaw != STALE_KEY || ibv_dereg_mr(mr) == 0);
    return sge;
}

static void bad_local_buffer_is_a_protection_error(void)
{
    const struct local_flaw *row = current_row();
    struct end *end = start_loopback((struct shape){0});
    fill_pattern(end->buffer, row->length, 0);
    post_receive(end, 100, 0, 0);
    post_receive(end->peer, 1, 0, row->length);
    struct ibv_send_wr *wr = request(end, row->opcode, 0, row->length);
    *wr->sg_list = flawed_span(end, row);
    post(end, wr);

    /* The two work queues keep no order between them. */
    const struct ibv_wc both[] = {next_wc(end), next_wc(end)};
    const bool receive_first = both[0].wr_id == 100;
    expect_status(&both[receive_first], IBV_WC_LOC_PROT_ERR);
    expect_status(&both[!receive_first], IBV_WC_WR_FLUSH_ERR);
    await_state(end, IBV_QPS_ERR);
    expect_pattern(end->buffer, row->length, 0);
    expect_no_wc(end->peer);
    await_state(end->peer, IBV_QPS_RTS);
}

static const struct operation answered[] = {{"read", IBV_WR_RDMA_READ, 64},
                                            {"atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, 8}};

static void responders_refusal_comes_before_a_bad_local_key(void)
{
    const struct operation *row = current_row();
    struct end *end = start_loopback((struct shape){0});
    struct ibv_send_wr *wr = request(end, row->opcode, 0, row->length);
    wr->sg_list->lkey ^= 1;
    aim_request(wr, end->peer->iova, end->peer->rkey ^ 1);
    complete(end, wr, IBV_WC_REM_ACCESS_ERR);
}

static void atomic_with_a_bad_local_key_is_still_carried_out(void)
{
    struct end *end = start_loopback((struct shape){0});
    uint64_t word = 0;
    memcpy(end->peer->buffer, &word, sizeof word);
    request(end, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, sizeof word)->sg_list->lkey ^= 1;
    complete(end, &end->wr, IBV_WC_LOC_PROT_ERR);
    memcpy(&word, end->peer->buffer, sizeof word);
    assert_int_equal(word, 1);
}

static void expect_send_fails(struct end *sender, uint32_t length, enum ibv_wc_status sent,
                              enum ibv_wc_status received)
{
    if (turn_of(sender->peer)) {
        post_receive(sender->peer, 2, 0, length);
    }
    if (turn_of(sender)) {
        fill_pattern(sender->buffer, length, 0);
        complete(sender, request(sender, IBV_WR_SEND, 0, length), sent);
        await_state(sender, IBV_QPS_ERR);
    }
    if (turn_of(sender->peer)) {
        expect_wc(sender->peer, 1, received);
        expect_wc(sender->peer, 2, IBV_WC_WR_FLUSH_ERR);
        await_state(sender->peer, IBV_QPS_ERR);
        expect_bytes(sender->peer->buffer + length - 1, KIB, 0);
    }
}

static void bad_receive_buffer_fails_at_both_ends(void)
{
    const struct local_flaw *row = current_row();
    struct end *sender = start_pair((struct shape){0});
    if (turn_of(sender->peer)) {
        struct ibv_sge sge = flawed_span(sender->peer, row);
        post_scatter(sender->peer, 1, &sge, 1);
    }
    expect_send_fails(sender, row->length, IBV_WC_REM_OP_ERR, IBV_WC_LOC_PROT_ERR);
}

static const struct operation sends[] = {
    {"tiny", IBV_WR_SEND, 8}, {"small", IBV_WR_SEND, 2 * KIB}, {"large", IBV_WR_SEND, 64 * KIB}};

static void short_receive_buffer_fails_at_both_ends(void)
{
    const struct operation *row = current_row();
    struct end *sender = start_pair((struct shape){0});
    if (turn_of(sender->peer)) {
        post_receive(sender->peer, 1, 0, row->length - 1);
    }
    expect_send_fails(sender, row->length, IBV_WC_REM_INV_REQ_ERR, IBV_WC_LOC_LEN_ERR);
}

static const struct unreliable {
    const char *name;
    enum ibv_qp_type type;
} unreliable[] = {{"UC", IBV_QPT_UC}, {"UD", IBV_QPT_UD}};

static void local_error_halts_only_the_send_queue_until_rts(void)
{
    const struct unreliable *row = current_row();
    struct end *end = start_loopback((struct shape){.type = row->type});
    request(end, IBV_WR_SEND, 0, 8)->sg_list->lkey ^= 1;
    complete(end, &end->wr, IBV_WC_LOC_PROT_ERR);
    await_state(end, IBV_QPS_SQE);
    complete(end, request(end, IBV_WR_SEND, 0, 8), IBV_WC_WR_FLUSH_ERR);
    expect_send_arrives(end->peer, 100);
    assert_int_equal(modify_to(end, IBV_QPS_RTS, IBV_QP_STATE), 0);
    expect_send_arrives(end, 100);
}

static void message_over_the_ports_limit_is_a_length_error(void)
{
    struct end *end = start_loopback((struct shape){0});
    const uint32_t half = port_attr().max_msg_sz / 2 + 1;
    expose(end, map_pages(half), half, IBV_ACCESS_ON_DEMAND);
    struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, half);
    wr->sg_list[wr->num_sge++] = wr->sg_list[0];
    complete(end, wr, IBV_WC_LOC_LEN_ERR);
}

int main(int argc, char **argv)
{
    static const struct test tests[] = {
        {TEST(wrong_key_is_an_access_error), ROWS(accesses)},
        {TEST(stale_key_is_an_access_error), ROWS(accesses)},
        {TEST(key_of_another_domain_is_an_access_error), ROWS(accesses)},
        {TEST(region_without_the_right_is_an_access_error), ROWS(accesses)},
        {TEST(one_byte_past_the_end_is_an_access_error), ROWS(accesses)},
        {TEST(one_byte_before_the_start_is_an_access_error), ROWS(accesses)},
        {TEST(address_that_wraps_around_is_an_access_error), ROWS(accesses)},
        {TEST(operation_that_the_responder_disables_is_an_invalid_request), ROWS(accesses)},
        {TEST(misaligned_atomic_is_an_invalid_request)},
        {TEST(bad_local_buffer_is_a_protection_error), ROWS(request_flaws)},
        {TEST(responders_refusal_comes_before_a_bad_local_key), ROWS(answered)},
        {TEST(atomic_with_a_bad_local_key_is_still_carried_out)},
        {TEST(bad_receive_buffer_fails_at_both_ends), ROWS(receive_flaws)},
        {TEST(short_receive_buffer_fails_at_both_ends), ROWS(sends)},
        {TEST(local_error_halts_only_the_send_queue_until_rts), ROWS(unreliable)},
        {TEST(message_over_the_ports_limit_is_a_length_error)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
