/* The transport's rules, one at a time, by what they cost in packets and time. */
#include "rig.h"
#include "unit.h"

static struct rig *open_sound(bool selective)
{
    return rig_open(VB_SERVICE_RC, selective, (struct vb_impairment){0});
}

static void post_long(struct rig *rig, enum ibv_wr_opcode opcode)
{
    struct vb_work work = rig_message(rig, opcode, 0);
    work.length = SLOT_BYTES;
    rig_post(rig, work);
}

static void a_sound_link_carries_each_packet_once_and_few_acks(VB_UNUSED void **state)
{
    for (int selective = 0; selective < 2; selective++) {
        struct rig *rig = open_sound(selective);
        post_long(rig, IBV_WR_SEND);
        post_long(rig, IBV_WR_RDMA_WRITE);
        rig_finish(rig);
        assert_int_equal(rig->succeeded, 2);
        assert_int_equal(rig->out.sent, 2 * SLOT_BYTES / RIG_MTU);
        assert_int_equal(rig->back.sent, rig->out.sent / rig->settings.ack_every);
        rig_close(rig);
    }
}

static struct rig *lose_the_third_packet(bool selective)
{
    struct rig *rig = open_sound(selective);
    post_long(rig, IBV_WR_RDMA_WRITE);
    for (int i = 0; i < 4; i++) {
        rig->out.hop.link.loss = i == 2;
        rig_step(rig);
    }
    rig_finish(rig);
    assert_int_equal(rig->succeeded, 1);
    assert_int_equal(rig->counters[VB_COUNT_OUT_OF_SEQUENCE], 1);
    assert_int_equal(rig->counters[VB_COUNT_PACKET_SEQ_ERR], 1);
    assert_int_equal(rig->counters[VB_COUNT_LOCAL_ACK_TIMEOUT_ERR], 0);
    return rig;
}

static void selective_repeat_resends_one_packet_and_go_back_n_a_round_trip(VB_UNUSED void **state)
{
    struct rig *rig = lose_the_third_packet(true);
    assert_int_equal(rig->counters[VB_COUNT_PACKETS_RESENT], 1);
    assert_true(rig->placed_early >= 2 * CHANNEL_DELAY);
    rig_close(rig);
    rig = lose_the_third_packet(false);
    assert_int_equal(rig->counters[VB_COUNT_PACKETS_RESENT], 2 * CHANNEL_DELAY + 1);
    assert_int_equal(rig->placed_early, 0);
    rig_close(rig);
}

static void silence_ends_in_an_error_after_every_retry(VB_UNUSED void **state)
{
    for (uint8_t retries = 0; retries <= 7; retries++) {
        struct rig *rig = open_sound(retries % 2 != 0);
        rig->settings.retry.retry_count = retries;
        rig->back.hop.link.loss = 1;
        rig_post(rig, rig_message(rig, IBV_WR_ATOMIC_FETCH_AND_ADD, 0));
        rig_finish(rig);
        const uint64_t wait_ticks = (4096 << rig->settings.retry.timeout) / 1000;
        assert_int_equal(rig->error, IBV_WC_RETRY_EXC_ERR);
        assert_int_equal(rig->out.sent, retries + 1);
        assert_in_range(rig->tick, (retries + 1) * wait_ticks, (retries + 1) * (wait_ticks + 2));
        assert_int_equal(rig->counter, 1); /* However often it came. */
        assert_int_equal(rig->counters[VB_COUNT_DUPLICATE_REQUEST], retries);
        rig_close(rig);
    }
}

static void adaptive_resending_needs_no_timeout_and_no_retry(VB_UNUSED void **state)
{
    struct rig *rig = open_sound(false);
    rig->settings.retry = (struct vb_retry_limits){.timeout = 14};
    rig->settings.adaptive_ps = 100 * TICK_PS;
    rig->out.hop.link.loss = 1;
    rig_post(rig, rig_message(rig, IBV_WR_SEND, 8));
    while (rig->out.sent < 3) {
        rig_step(rig);
    }
    rig->out.hop.link.loss = 0;
    rig_finish(rig);
    assert_int_equal(rig->succeeded, 1);
    assert_int_equal(rig->counters[VB_COUNT_ROCE_ADP_RETRANS], 3);
    assert_in_range(rig->tick, 100 + 200 + 400, 720);
    rig_close(rig);
}

static void a_missing_receive_ends_in_an_error_after_every_wait(VB_UNUSED void **state)
{
    for (uint8_t retries = 0; retries < 7; retries++) {
        struct rig *rig = open_sound(retries % 2 != 0);
        rig->settings.retry.rnr_retry = retries;
        rig->settings.min_rnr_timer = 12;
        rig->no_receive_in = 1;
        rig_post(rig, rig_message(rig, IBV_WR_SEND, 8));
        rig_finish(rig);
        assert_int_equal(rig->error, IBV_WC_RNR_RETRY_EXC_ERR);
        assert_int_equal(rig->counters[VB_COUNT_OUT_OF_BUFFER], retries + 1);
        assert_in_range(rig->tick, retries * 640, retries * 660 + 20);
        rig_close(rig);
    }
}

static void no_more_reads_are_outstanding_than_allowed(VB_UNUSED void **state)
{
    struct rig *rig = open_sound(false);
    rig->settings.retry.timeout = 10;
    rig->back.hop.link.loss = 1;
    for (int i = 0; i < 10; i++) {
        rig_post(rig, rig_message(rig, IBV_WR_RDMA_READ, 8));
    }
    while (rig->tick < 10) {
        rig_step(rig);
    }
    assert_int_equal(rig->out.sent, rig->settings.max_rd_atomic);
    rig->back.hop.link.loss = 0;
    rig_finish(rig);
    assert_int_equal(rig->succeeded, 10);
    rig_close(rig);
}

static uint64_t ticks_for_long_writes(struct rig *rig)
{
    const uint64_t start = rig->tick;
    for (int i = 0; i < 4; i++) {
        post_long(rig, IBV_WR_RDMA_WRITE);
    }
    rig_finish(rig);
    return rig->tick - start;
}

static void marks_draw_cnps_that_slow_the_sender_for_a_while(VB_UNUSED void **state)
{
    struct rig *rig = open_sound(false);
    rig->out.address = framing(4);
    rig->back.address = framing(4);
    const uint64_t usual = ticks_for_long_writes(rig);
    rig->out.address.route.traffic_class |= VB_ECN_MARKED;
    assert_true(ticks_for_long_writes(rig) > 4 * usual);
    assert_int_equal(rig->counters[VB_COUNT_NP_ECN_MARKED_ROCE_PACKETS], 4 * SLOT_BYTES / RIG_MTU);
    assert_true(rig->counters[VB_COUNT_NP_CNP_SENT] > 0);
    assert_int_equal(rig->counters[VB_COUNT_RP_CNP_HANDLED], rig->counters[VB_COUNT_NP_CNP_SENT]);
    rig->out.address = framing(4);
    rig->tick += 1000000;
    assert_int_equal(ticks_for_long_writes(rig), usual);
    rig_close(rig);
}

static void each_hop_takes_its_toll(VB_UNUSED void **state)
{
    const struct vb_hop hops[] = {{.link.loss = 0.1F, .mtu_bytes = 4096},
                                  {.link.loss = 0.5F, .mtu_bytes = 4096},
                                  {.mtu_bytes = 1024}};
    struct vb_random random = {1};
    uint32_t ended_after[4] = {0};
    for (int i = 0; i < ROUNDS; i++) {
        ended_after[vb_transit(hops, 3, 1024, &random).hops]++;
        assert_int_not_equal(vb_transit(hops, 3, 1025, &random).end, VB_TRANSIT_ARRIVES);
    }
    assert_in_range(ended_after[1], ROUNDS * 9 / 100, ROUNDS * 11 / 100);
    assert_in_range(ended_after[2], ROUNDS * 43 / 100, ROUNDS * 47 / 100);
    assert_in_range(ended_after[3], ROUNDS * 43 / 100, ROUNDS * 47 / 100);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_link_carries_each_packet_once_and_few_acks),
        cmocka_unit_test(selective_repeat_resends_one_packet_and_go_back_n_a_round_trip),
        cmocka_unit_test(silence_ends_in_an_error_after_every_retry),
        cmocka_unit_test(adaptive_resending_needs_no_timeout_and_no_retry),
        cmocka_unit_test(a_missing_receive_ends_in_an_error_after_every_wait),
        cmocka_unit_test(no_more_reads_are_outstanding_than_allowed),
        cmocka_unit_test(marks_draw_cnps_that_slow_the_sender_for_a_while),
        cmocka_unit_test(each_hop_takes_its_toll),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
