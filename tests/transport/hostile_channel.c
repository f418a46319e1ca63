/* Messages through loss, corruption, duplication and reordering. rig.c judges each as it ends. */
#include "rig.h"
#include "unit.h"

#ifdef __SANITIZE_ADDRESS__
#define MESSAGES 100000
#else
#define MESSAGES 1000000
#endif

enum {
    CONNECTION_MESSAGES = 2000,
};

static const enum ibv_wr_opcode opcodes[] = {
    IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM,  IBV_WR_SEND,
    IBV_WR_SEND_WITH_INV, IBV_WR_RDMA_WRITE,           IBV_WR_RDMA_READ,
    IBV_WR_RDMA_READ,     IBV_WR_ATOMIC_FETCH_AND_ADD, IBV_WR_ATOMIC_CMP_AND_SWP};

static struct vb_impairment hostile(float loss, uint32_t seed)
{
    return (struct vb_impairment){loss, 0.01F, 0.05F, 0.05F, seed};
}

/* Uses the first `kinds` opcodes. Most messages are short, and a few are longer than the window. */
static void stream(struct rig *rig, uint32_t count, size_t kinds, uint32_t most_bytes)
{
    while (rig->requester.posted < count && rig->error == IBV_WC_SUCCESS) {
        if (rig->requester.posted - rig->requester.reaped < DEPTH) {
            const uint64_t size = draw(64);
            const uint32_t bytes = size == 0 ? SLOT_BYTES : size < 8 ? 4 * RIG_MTU : RIG_MTU;
            struct vb_work work = rig_message(rig, opcodes[draw(kinds)], vb_min(bytes, most_bytes));
            work.send_flags = draw(32) == 0 ? IBV_SEND_FENCE : 0;
            rig_post(rig, work);
        }
        rig_step(rig);
    }
    rig_finish(rig);
}

static void a_million_messages_arrive_once_in_order_and_intact(VB_UNUSED void **state)
{
    static const float losses[] = {0, 0.001F, 0.01F, 0.02F, 0.05F, 0.1F, 0.2F};
    uint32_t delivered = 0;
    uint32_t at_worst[2] = {0};
    uint64_t refused = 0;
    for (uint32_t seed = 0; delivered < MESSAGES; seed++) {
        const float loss = losses[seed % VB_COUNT(losses)];
        const bool selective = seed % 2 != 0;
        struct rig *rig = rig_open(seed % 3 == 0 ? VB_SERVICE_XRC : VB_SERVICE_RC, selective,
                                   hostile(loss, seed));
        rig->no_receive_in = 50;
        rig->settings.adaptive_ps = seed % 4 == 0 ? 20 * TICK_PS : 0;
        stream(rig, CONNECTION_MESSAGES, VB_COUNT(opcodes), SLOT_BYTES);
        /* Eight tries in a row may fail, but only where much is lost. */
        if (rig->error != IBV_WC_SUCCESS) {
            assert_int_equal(rig->error, IBV_WC_RETRY_EXC_ERR);
            assert_true(loss >= 0.1F);
            assert_int_equal(rig->succeeded + 1 + rig->flushed, rig->requester.posted);
        } else {
            assert_int_equal(rig->succeeded, CONNECTION_MESSAGES);
            assert_int_equal(rig->counter, rig->atomics_reaped);
        }
        assert_int_equal(rig->responder.failure, IBV_WC_SUCCESS);
        assert_int_equal(rig->counters[VB_COUNT_MALFORMED], 0);
        delivered += rig->succeeded;
        at_worst[selective] += loss == 0.2F ? rig->succeeded : 0;
        refused += rig->out.refused;
        rig_close(rig);
    }
    assert_true(at_worst[false] > MESSAGES / 30 && at_worst[true] > MESSAGES / 30);
    assert_true(refused > 0);
}

static void unreliable_messages_arrive_intact_or_not_at_all(VB_UNUSED void **state)
{
    for (uint32_t seed = 0; seed < 10; seed++) {
        const bool is_datagram = seed % 2 != 0;
        struct rig *rig =
            rig_open(is_datagram ? VB_SERVICE_UD : VB_SERVICE_UC, false, hostile(0.1F, seed));
        stream(rig, CONNECTION_MESSAGES, is_datagram ? 1 : 2, is_datagram ? RIG_MTU : SLOT_BYTES);
        assert_int_equal(rig->succeeded, CONNECTION_MESSAGES);
        assert_in_range(rig->arrived, CONNECTION_MESSAGES * 7 / 10, CONNECTION_MESSAGES - 1);
        rig_close(rig);
    }
}

static void errors_keep_their_turn(VB_UNUSED void **state)
{
    for (uint32_t seed = 0; seed < 400; seed++) {
        struct rig *rig = rig_open(VB_SERVICE_RC, seed % 2 != 0, hostile(0.02F, seed));
        const uint32_t bad = (uint32_t)draw(20);
        for (uint32_t i = 0; i < 24; i++) {
            const enum ibv_wr_opcode opcode = opcodes[i == bad ? 4 + draw(5) : draw(5)];
            struct vb_work work = rig_message(rig, opcode, 4 * RIG_MTU);
            work.key += i == bad;
            rig_post(rig, work);
        }
        rig_finish(rig);
        assert_int_equal(rig->arrived, bad);
        assert_int_equal(rig->responder.failure, IBV_WC_REM_ACCESS_ERR);
        /* A responder in the error state says so once, and that may be lost. */
        if (rig->error != IBV_WC_RETRY_EXC_ERR) {
            assert_int_equal(rig->error, IBV_WC_REM_ACCESS_ERR);
            assert_int_equal(rig->succeeded, bad);
        }
        assert_true(rig->succeeded <= bad);
        rig_close(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_million_messages_arrive_once_in_order_and_intact),
        cmocka_unit_test(unreliable_messages_arrive_intact_or_not_at_all),
        cmocka_unit_test(errors_keep_their_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
