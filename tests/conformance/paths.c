/* Alternate paths, and rate limits. */
#include "fixture/traffic.h"

enum {
    MIGRATION = IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE,
    UNUSED_LID = 999,
};

static void arm(struct end *end, uint16_t dlid)
{
    end->attr.alt_ah_attr = end->peer->path_here;
    end->attr.alt_ah_attr.dlid = dlid;
    end->attr.alt_ah_attr.sl = 1;
    end->attr.alt_port_num = PORT;
    end->attr.alt_timeout = 17;
    end->attr.path_mig_state = IBV_MIG_REARM;
    assert_int_equal(ibv_modify_qp(end->qp, &end->attr, MIGRATION), 0);
    assert_int_equal(query_qp(end).path_mig_state, IBV_MIG_ARMED);
}

static void expect_migrated(struct end *end)
{
    expect_event(IBV_EVENT_PATH_MIG, end->qp);
    const struct ibv_qp_attr attr = query_qp(end);
    assert_int_equal(attr.path_mig_state, IBV_MIG_MIGRATED);
    assert_int_equal(attr.ah_attr.dlid, end->attr.alt_ah_attr.dlid);
    assert_int_equal(attr.ah_attr.sl, 1);
    assert_int_equal(attr.timeout, 17);
}

/* Rank 0's primary path leads nowhere, if it is `broken`. */
static struct end *start_infiniband_pair(bool broken)
{
    if ((device_attr().orig_attr.device_cap_flags & IBV_DEVICE_AUTO_PATH_MIG) == 0) {
        skip_because("this fabric has no alternate paths");
    }
    struct end *end = new_pair((struct shape){.timeout = broken ? SHORT_TIMEOUT : 0});
    if (is_mine(end) && broken) {
        end->attr.ah_attr.dlid = UNUSED_LID;
    }
    bring_up(own_end(end));
    return end;
}

static void both_ends_migrate_when_the_primary_path_runs_out_of_retries(void)
{
    struct end *end = start_infiniband_pair(true);
    struct end *own = own_end(end);
    arm(own, own->peer->path_here.dlid);
    expect_write_lands(end);
    expect_migrated(own);
    expect_send_arrives(end->peer, 100);
}

static void program_migrates_rearms_and_migrates_again(void)
{
    struct end *end = start_infiniband_pair(false);
    struct end *own = own_end(end);
    for (int round = 0; round < 3; round++) {
        arm(own, own->peer->path_here.dlid);
        if (turn_of(end)) {
            end->attr.path_mig_state = IBV_MIG_MIGRATED;
            assert_int_equal(ibv_modify_qp(end->qp, &end->attr, IBV_QP_PATH_MIG_STATE), 0);
        }
        expect_write_lands(end);
        expect_migrated(own);
        expect_read_fetches(end->peer);
    }
}

static void request_fails_when_the_alternate_path_is_broken_too(void)
{
    struct end *end = start_infiniband_pair(true);
    if (turn_of(end)) {
        arm(end, UNUSED_LID + 1);
        end->attr.alt_timeout = SHORT_TIMEOUT;
        assert_int_equal(ibv_modify_qp(end->qp, &end->attr, IBV_QP_ALT_PATH), 0);
        complete(end, request(end, IBV_WR_RDMA_WRITE, 0, 8), IBV_WC_RETRY_EXC_ERR);
        expect_event(IBV_EVENT_PATH_MIG, end->qp);
    }
}

static void responder_refuses_to_follow_to_a_path_that_leads_elsewhere(void)
{
    struct end *end = start_infiniband_pair(true);
    arm(own_end(end), is_mine(end) ? end->peer->path_here.dlid : UNUSED_LID);
    if (turn_of(end)) {
        end->attr.alt_timeout = SHORT_TIMEOUT;
        assert_int_equal(ibv_modify_qp(end->qp, &end->attr, IBV_QP_ALT_PATH), 0);
        complete(end, request(end, IBV_WR_RDMA_WRITE, 0, 8), IBV_WC_RETRY_EXC_ERR);
    }
    if (turn_of(end->peer)) {
        expect_event(IBV_EVENT_PATH_MIG_ERR, end->peer->qp);
        assert_int_equal(query_qp(end->peer).path_mig_state, IBV_MIG_ARMED);
    }
}

static void arming_needs_a_valid_alternate_path(void)
{
    struct end *end = start_loopback((struct shape){0});
    const int refusal = on_ethernet() ? EOPNOTSUPP : EINVAL;
    end->attr.path_mig_state = IBV_MIG_REARM;
    assert_int_equal(ibv_modify_qp(end->qp, &end->attr, IBV_QP_PATH_MIG_STATE), refusal);
    end->attr.alt_ah_attr = end->path_here;
    end->attr.alt_port_num = PORT + 1;
    assert_int_equal(ibv_modify_qp(end->qp, &end->attr, MIGRATION), refusal);
    assert_int_equal(query_qp(end).path_mig_state, IBV_MIG_MIGRATED);
}

static const struct limited {
    const char *name;
    enum ibv_qp_type type;
    enum ibv_wr_opcode opcode;
    uint32_t length;
} limited[] = {
    {"RC writes", IBV_QPT_RC, IBV_WR_RDMA_WRITE, 16 * KIB},
    {"UC writes", IBV_QPT_UC, IBV_WR_RDMA_WRITE, 16 * KIB},
    {"datagrams", IBV_QPT_UD, IBV_WR_SEND, KIB},
};

static void limit_rate(struct end *end, uint32_t kilobits_per_second)
{
    struct ibv_qp_rate_limit_attr limit = {.rate_limit = kilobits_per_second};
    assert_int_equal(ibv_modify_qp_rate_limit(end->qp, &limit), 0);
    assert_int_equal(query_qp(end).rate_limit, kilobits_per_second);
}

static void requests_complete_in_order_and_no_sooner_than_the_limit_allows(void)
{
    const uint64_t ns_per_request = 1000000;
    const struct limited *row = current_row();
    struct end *end = start_pair((struct shape){.type = row->type});
    if (turn_of(end)) {
        assert_true(
            ibv_is_qpt_supported(device_attr().packet_pacing_caps.supported_qpts, row->type));
        limit_rate(end, row->length * 8);
        const uint64_t start = now_ns();
        for (int i = 0; i < 16; i++) {
            post(end, request(end, row->opcode, 0, row->length));
        }
        for (uint64_t id = 1; id <= 16; id++) {
            expect_wc(end, id, IBV_WC_SUCCESS);
            assert_true(now_ns() - start >= (id - 1) * ns_per_request);
        }
    }
}

static void limited_queue_pair_moves_data_and_reports_errors_in_order(void)
{
    struct end *end = start_pair((struct shape){0});
    limit_rate(own_end(end), 1000000);
    expect_write_lands(end);
    expect_read_fetches(end);
    expect_send_arrives(end, 10 * KIB);
    if (turn_of(end)) {
        const uint64_t good = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 64 * KIB));
        struct ibv_send_wr *wr = request(end, IBV_WR_RDMA_WRITE, 0, 8);
        wr->wr.rdma.rkey ^= 1;
        const uint64_t bad = post(end, wr);
        const uint64_t last = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 8));
        expect_wc(end, good, IBV_WC_SUCCESS);
        expect_wc(end, bad, IBV_WC_REM_ACCESS_ERR);
        expect_wc(end, last, IBV_WC_WR_FLUSH_ERR);
    }
}

/* At this rate the request would take half an hour. */
static void lifting_the_limit_or_failing_ends_the_wait(void)
{
    struct end *end = start_loopback((struct shape){0});
    limit_rate(end, 1);
    const uint64_t id = post(end, request(end, IBV_WR_RDMA_WRITE, 0, 200 * KIB));
    expect_no_wc(end);
    limit_rate(end, 0);
    expect_wc(end, id, IBV_WC_SUCCESS);

    limit_rate(end, 1);
    post(end, request(end, IBV_WR_RDMA_WRITE, 0, 200 * KIB));
    step_to(end, IBV_QPS_ERR);
    expect_wc(end, id + 1, IBV_WC_WR_FLUSH_ERR);
}

int main(int argc, char **argv)
{
    const struct test tests[] = {
        {TEST(both_ends_migrate_when_the_primary_path_runs_out_of_retries)},
        {TEST(program_migrates_rearms_and_migrates_again)},
        {TEST(request_fails_when_the_alternate_path_is_broken_too)},
        {TEST(responder_refuses_to_follow_to_a_path_that_leads_elsewhere)},
        {TEST(arming_needs_a_valid_alternate_path)},
        {TEST(requests_complete_in_order_and_no_sooner_than_the_limit_allows), ROWS(limited)},
        {TEST(limited_queue_pair_moves_data_and_reports_errors_in_order)},
        {TEST(lifting_the_limit_or_failing_ends_the_wait)},
    };
    return run_tests_of(tests, COUNT(tests), argc, argv);
}
