/* Two ends of the connection manager's protocol, with programs that do anything at any time, on a
 * wire that loses, repeats and reorders. */
#include "daemon/connections/protocol.h"
#include "unit.h"

enum {
    WIRE_SLOTS = 8,
    KINDS = UMAD_CM_ATTR_SIDR_REP + 1,
};

struct end {
    enum vb_exchange_state state;
    uint16_t last;
    uint16_t coming[WIRE_SLOTS]; /* 0 for an empty slot. */
    unsigned told[KINDS];
};

static struct end ends[2];

static void put_on_wire(unsigned from, uint16_t kind)
{
    ends[!from].coming[draw(WIRE_SLOTS)] = kind; /* What was there is lost. */
}

static void apply(unsigned side, struct vb_exchange_step step)
{
    struct end *end = &ends[side];
    if (step.send != 0 && step.send != UMAD_CM_ATTR_MRA) {
        end->last = step.send;
    }
    if (step.send != 0 || step.repeats) {
        assert_true(step.send != 0 || end->last != 0);
        put_on_wire(side, step.send != 0 ? step.send : end->last);
    }
    end->told[step.tell]++;
    end->state = step.next;
}

static void stir_wire(unsigned side)
{
    uint16_t *slot = &ends[side].coming[draw(WIRE_SLOTS)];
    const uint16_t kind = *slot;
    *slot = draw(4) == 0 ? kind : 0;
    if (kind != 0 && draw(4) != 0) {
        apply(side, vb_exchange_on_peer(ends[side].state, kind));
    }
    if (draw(8) == 0 && vb_exchange_awaits_answer(ends[side].state)) {
        put_on_wire(side, ends[side].last);
    }
}

static void act(unsigned side, uint16_t kind)
{
    if (ends[side].state != VB_EXCHANGE_NEW) {
        apply(side, vb_exchange_on_program(ends[side].state, kind));
    }
}

static void begin(uint16_t request)
{
    memset(ends, 0, sizeof ends);
    apply(0, vb_exchange_on_program(VB_EXCHANGE_NEW, request));
}

/* Runs until both are in `goal` or beyond, with programs that do only this. */
static void settle(uint16_t requesters_act, uint16_t responders_act, enum vb_exchange_state goal)
{
    for (unsigned turn = 0; ends[0].state < goal || ends[1].state < goal; turn++) {
        assert_true(turn < 100000);
        stir_wire(turn % 2);
        if (draw(16) == 0) {
            act(turn % 2, turn % 2 == 0 ? requesters_act : responders_act);
        }
    }
}

static void a_connection_is_made_once_and_ended(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < ROUNDS / 20; round++) {
        begin(UMAD_CM_ATTR_REQ);
        settle(UMAD_CM_ATTR_RTU, UMAD_CM_ATTR_REP, VB_EXCHANGE_ESTABLISHED);
        assert_int_equal(ends[0].state, VB_EXCHANGE_ESTABLISHED);
        assert_int_equal(ends[1].state, VB_EXCHANGE_ESTABLISHED);
        settle(VB_EXCHANGE_HANG_UP, VB_EXCHANGE_HANG_UP, VB_EXCHANGE_CLOSED);
        assert_int_equal(ends[1].told[UMAD_CM_ATTR_REQ], 1);
        assert_int_equal(ends[0].told[UMAD_CM_ATTR_REP], 1);
        assert_int_equal(ends[1].told[UMAD_CM_ATTR_RTU], 1);
    }
}

static void a_final_answer_arrives_once(VB_UNUSED void **state)
{
    for (unsigned round = 0; round < ROUNDS / 20; round++) {
        const uint16_t request = draw(2) == 0 ? UMAD_CM_ATTR_REQ : UMAD_CM_ATTR_SIDR_REQ;
        const uint16_t answer =
            request == UMAD_CM_ATTR_REQ || draw(2) == 0 ? UMAD_CM_ATTR_REJ : UMAD_CM_ATTR_REP;
        begin(request);
        settle(UMAD_CM_ATTR_RTU, answer, VB_EXCHANGE_ANSWERED);
        assert_int_equal(ends[1].told[request], 1);
        assert_int_equal(ends[0].told[answer], 1);
    }
}

static void nothing_is_told_twice_and_nobody_waits_for_ever(VB_UNUSED void **state)
{
    static const uint16_t acts[] = {UMAD_CM_ATTR_REP, UMAD_CM_ATTR_REP, UMAD_CM_ATTR_RTU,
                                    UMAD_CM_ATTR_RTU, UMAD_CM_ATTR_REJ, VB_EXCHANGE_HANG_UP};
    for (unsigned round = 0; round < ROUNDS / 10; round++) {
        begin(UMAD_CM_ATTR_REQ);
        while (ends[1].state == VB_EXCHANGE_NEW) {
            stir_wire((unsigned)draw(2));
        }
        for (uint64_t turns = draw(300); turns != 0; turns--) {
            stir_wire((unsigned)draw(2));
            if (draw(12) == 0) {
                act((unsigned)draw(2), acts[draw(VB_COUNT(acts))]);
            }
        }
        settle(VB_EXCHANGE_HANG_UP, VB_EXCHANGE_HANG_UP, VB_EXCHANGE_ANSWERED);
        for (unsigned kind = 1; kind < KINDS; kind++) {
            assert_in_range(ends[0].told[kind] + ends[1].told[kind], 0, 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_connection_is_made_once_and_ended),
        cmocka_unit_test(a_final_answer_arrives_once),
        cmocka_unit_test(nothing_is_told_twice_and_nobody_waits_for_ever),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
