/* Fuzzes both engines with packets that no sound peer would send. The rig asserts that no access
 * leaves its region, and the sanitized build watches the engines' own memory. */
#include "rig.h"
#include "unit.h"

static const enum vb_service services[] = {VB_SERVICE_RC, VB_SERVICE_XRC, VB_SERVICE_UC,
                                           VB_SERVICE_UD};

/* Mostly near `value`, since random fields would all be refused by the first check. */
static uint64_t near(uint64_t value, uint64_t wild)
{
    const uint64_t how = draw(32);
    return how == 0 ? wild : how == 1 ? value + draw(9) - 4 : value;
}

static struct vb_packet any_packet(struct rig *rig, uint32_t psn, bool is_answer)
{
    uint8_t opcode = 0;
    do {
        opcode = (uint8_t)(draw(16) == 0 ? draw(256) : rig->settings.service | draw(32));
    } while (vb_opcode_traits(opcode) == 0 ||
             (((vb_opcode_traits(opcode) & VB_IS_ANSWER) != 0) != is_answer && draw(16) != 0));
    struct vb_packet packet = random_packet(opcode, &rig->random);
    packet.psn = near(psn + (draw(3) == 0 ? draw(24) - 8 : 0), packet.psn) & VB_PSN_MASK;
    if ((vb_opcode_traits(opcode) & VB_HAS_PAYLOAD) != 0) {
        packet.payload_bytes = (uint16_t)near(RIG_MTU, packet.payload_bytes);
    }
    return packet;
}

static struct vb_packet any_request(struct rig *rig)
{
    const struct vb_open_message *open = &rig->responder.open;
    struct vb_packet packet = any_packet(rig, rig->responder.expected_psn, false);
    const unsigned traits = vb_opcode_traits(packet.opcode);
    packet.number = (uint32_t)near(7, packet.number);
    if ((traits & VB_HAS_ATOMIC_ETH) != 0) {
        packet.key = (uint32_t)near(COUNTER_KEY, WRITE_KEY);
        packet.address = near(0, packet.address);
        return packet;
    }
    const bool is_write = (traits & VB_IS_WRITE) != 0;
    const uint32_t key = is_write ? WRITE_KEY : (traits & VB_HAS_DETH) != 0 ? RIG_QKEY : READ_KEY;
    packet.key = (uint32_t)near(key, packet.key);
    packet.length = (uint32_t)near(RIG_MTU * (1 + draw(2) * draw(6)), packet.length);
    packet.address = near((is_write ? WRITABLE_BYTES : PATTERN_BYTES) - (uint64_t)packet.length,
                          draw(2) == 0 ? packet.address : -(uint64_t)RIG_MTU);
    packet.offset = (uint32_t)near(vb_psn_distance(open->first_psn, packet.psn) * RIG_MTU, 0);
    return packet;
}

static void check_answers(struct rig *rig)
{
    struct vb_packet answer;
    struct vb_read_source source;
    while (draw(8) != 0 && vb_responder_next(&rig->responder, &answer, &source)) {
        assert_true((vb_opcode_traits(answer.opcode) & VB_IS_ANSWER) != 0);
        if (answer.payload_bytes != 0) {
            assert_int_equal(source.key, READ_KEY);
            assert_true(source.address + answer.payload_bytes <= PATTERN_BYTES);
        }
    }
}

static void no_request_reaches_outside_its_region(VB_UNUSED void **state)
{
    for (uint32_t seed = 0; seed < 6; seed++) {
        struct rig *rig =
            rig_open(services[seed % 4], seed >= 4, (struct vb_impairment){.seed = seed});
        rig->judges = false;
        rig->no_receive_in = 20;
        uint32_t failures = 0;
        for (int i = 0; i < 5 * ROUNDS; i++) {
            const struct vb_packet packet = any_request(rig);
            vb_responder_on_packet(&rig->responder, &packet, rig->pattern, 0);
            check_answers(rig);
            /* Carrying on after a refusal reaches deeper states than starting again would. */
            failures += rig->responder.failure != IBV_WC_SUCCESS;
            rig->responder.failure = IBV_WC_SUCCESS;
            if (draw(64) == 0) {
                rig->responder.open.kind = 0;
            }
        }
        assert_true(rig->responder.messages > 200);
        assert_true(rig->counters[VB_COUNT_MALFORMED] > 0);
        assert_int_equal(failures > 0, vb_service_is_reliable(rig->settings.service));
        assert_int_equal(rig->placed_early > 0, seed >= 4);
        rig_close(rig);
    }
}

static void answer_at_random(struct rig *rig, uint64_t now_ps, uint32_t *placed)
{
    struct vb_requester *requester = &rig->requester;
    struct vb_packet packet = any_packet(rig, requester->oldest_psn, true);
    struct vb_span span;
    packet.syndrome = (uint8_t)near(VB_SYNDROME_ACK, packet.syndrome);
    /* A reply of the wrong kind ends the connection, so most are of the right one. */
    if (draw(16) != 0) {
        const uint32_t key = vb_requester_work(requester, requester->oldest)->key;
        packet.opcode = key == READ_KEY      ? VB_OP_READ_MIDDLE
                        : key == COUNTER_KEY ? VB_OP_ATOMIC_ACK
                                             : VB_OP_ACK;
        packet.payload_bytes = key == READ_KEY ? (uint16_t)near(RIG_MTU, 0) : 0;
    }
    packet.arrived_from = near(packet.psn, packet.arrived_from) & VB_PSN_MASK;
    packet.cause_psn = near(packet.psn, packet.cause_psn) & VB_PSN_MASK;
    if (vb_requester_on_packet(requester, &packet, now_ps, &span)) {
        const struct vb_work *work = vb_requester_work(requester, span.position);
        assert_true(span.position - requester->reaped < requester->posted - requester->reaped);
        assert_true(work->key == READ_KEY || work->key == COUNTER_KEY);
        assert_true(span.offset + packet.payload_bytes <= work->length);
        ++*placed;
    }
}

static void no_answer_reaches_outside_its_request(VB_UNUSED void **state)
{
    uint32_t placed = 0;
    for (uint32_t seed = 0; seed < 1000; seed++) {
        struct rig *rig =
            rig_open(VB_SERVICE_RC, seed % 2 != 0, (struct vb_impairment){.seed = seed});
        struct vb_requester *requester = &rig->requester;
        for (int i = 0; i < DEPTH; i++) {
            struct vb_work work = rig_message(rig, draw(IBV_WR_ATOMIC_FETCH_AND_ADD + 1), 8);
            work.length = work.key == COUNTER_KEY ? work.length : work.length * RIG_MTU;
            rig_post(rig, work);
        }
        struct vb_packet packet;
        struct vb_span span;
        uint32_t position = 0;
        enum ibv_wc_status status = IBV_WC_SUCCESS;
        for (uint64_t tick = 1; requester->reaped != DEPTH; tick++) {
            assert_true(tick < 1000000);
            while (vb_requester_next(requester, tick * TICK_PS, &packet, &span)) {
                assert_true(span.offset + packet.payload_bytes <=
                            vb_requester_work(requester, span.position)->length);
            }
            answer_at_random(rig, tick * TICK_PS, &placed);
            while (vb_requester_reap(requester, &position, &status)) {
            }
        }
        rig_close(rig);
    }
    assert_true(placed > 500);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_request_reaches_outside_its_region),
        cmocka_unit_test(no_answer_reaches_outside_its_request),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
