#include "unit.h"

#include "transport/qp_state.h"

enum {
    INIT_CONNECTED = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
    RTR_CONNECTED = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
    RTR_RELIABLE = RTR_CONNECTED | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
    RTS_RELIABLE = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                   IBV_QP_TIMEOUT,
};

/* What ibv_modify_qp(3) requires to reach INIT, RTR and RTS; for XRC, what Linux does. */
static const struct {
    enum ibv_qp_type type;
    unsigned steps[3];
    unsigned foreign;
} types[] = {
    {IBV_QPT_UD, {IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_QKEY, 0, IBV_QP_SQ_PSN}, RTR_RELIABLE},
    {IBV_QPT_UC, {INIT_CONNECTED, RTR_CONNECTED, IBV_QP_SQ_PSN}, IBV_QP_QKEY | IBV_QP_TIMEOUT},
    {IBV_QPT_RC, {INIT_CONNECTED, RTR_RELIABLE, RTS_RELIABLE}, IBV_QP_QKEY | IBV_QP_CAP},
    {IBV_QPT_XRC_SEND, {INIT_CONNECTED, RTR_CONNECTED, RTS_RELIABLE}, IBV_QP_QKEY},
    {IBV_QPT_XRC_RECV, {INIT_CONNECTED, RTR_RELIABLE, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT}, IBV_QP_QKEY},
};

static void each_step_up_needs_all_its_attributes_and_takes_no_foreign_one(VB_UNUSED void **state)
{
    for (size_t i = 0; i < VB_COUNT(types); i++) {
        for (enum ibv_qp_state from = IBV_QPS_RESET; from < IBV_QPS_RTS; from++) {
            const enum ibv_qp_type type = types[i].type;
            const unsigned mask = types[i].steps[from];
            assert_true(vb_qp_transition_is_valid(type, from, from + 1, mask | IBV_QP_STATE));
            for (unsigned bit = 1; bit != 0; bit <<= 1) {
                if ((bit & (mask | types[i].foreign)) != 0) {
                    assert_false(vb_qp_transition_is_valid(type, from, from + 1, mask ^ bit));
                }
            }
        }
    }
}

static void only_the_arrows_of_the_state_diagram_exist(VB_UNUSED void **state)
{
    /* Rows are from, and columns to: RESET, INIT, RTR, RTS, SQD, SQE, ERR. */
    static const char *const arrows[] = {"xx.....", "xxx...x", "x..x..x", "x..xx.x",
                                         "x..xx.x", "x..x..x", "x.....x"};
    for (size_t i = 0; i < VB_COUNT(types); i++) {
        for (enum ibv_qp_state from = IBV_QPS_RESET; from <= IBV_QPS_ERR; from++) {
            for (enum ibv_qp_state to = IBV_QPS_RESET; to <= IBV_QPS_ERR; to++) {
                const bool arrow = arrows[from][to] == 'x';
                const unsigned mask =
                    to == from + 1 && to <= IBV_QPS_RTS ? types[i].steps[from] : 0;
                assert_int_equal(vb_qp_transition_is_valid(types[i].type, from, to, mask), arrow);
                for (int round = 0; !arrow && round < 100; round++) {
                    const unsigned any = 1U << draw(21) | mask;
                    assert_false(vb_qp_transition_is_valid(types[i].type, from, to, any));
                }
            }
        }
    }
}

static void reset_and_error_take_no_attributes(VB_UNUSED void **state)
{
    for (unsigned bit = IBV_QP_STATE << 1; bit != 0; bit <<= 1) {
        assert_false(vb_qp_transition_is_valid(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_RESET, bit));
        assert_false(vb_qp_transition_is_valid(IBV_QPT_RC, IBV_QPS_RTS, IBV_QPS_ERR, bit));
    }
}

static void packets_are_received_from_rtr_until_an_error(VB_UNUSED void **state)
{
    for (enum ibv_qp_state in = IBV_QPS_RESET; in <= IBV_QPS_ERR; in++) {
        assert_int_equal(vb_qp_state_receives(in), "..xxxx."[in] == 'x');
    }
}

static void each_transport_has_the_operations_of_ibv_post_send(VB_UNUSED void **state)
{
    static const struct {
        enum ibv_wr_opcode opcode;
        const char *columns; /* In the order of `types`. */
    } rows[] = {
        {IBV_WR_SEND, "xxxx."},
        {IBV_WR_SEND_WITH_IMM, "xxxx."},
        {IBV_WR_RDMA_WRITE, ".xxx."},
        {IBV_WR_RDMA_WRITE_WITH_IMM, ".xxx."},
        {IBV_WR_RDMA_READ, "..xx."},
        {IBV_WR_ATOMIC_CMP_AND_SWP, "..xx."},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, "..xx."},
        {IBV_WR_LOCAL_INV, ".xxx."},
        {IBV_WR_BIND_MW, ".xxx."},
        {IBV_WR_SEND_WITH_INV, ".xxx."},
        {IBV_WR_TSO, "....."},
    };
    for (size_t row = 0; row < VB_COUNT(rows); row++) {
        for (size_t i = 0; i < VB_COUNT(types); i++) {
            assert_int_equal(vb_qp_type_opcodes(types[i].type) >> rows[row].opcode & 1,
                             rows[row].columns[i] == 'x');
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_up_needs_all_its_attributes_and_takes_no_foreign_one),
        cmocka_unit_test(only_the_arrows_of_the_state_diagram_exist),
        cmocka_unit_test(reset_and_error_take_no_attributes),
        cmocka_unit_test(packets_are_received_from_rtr_until_an_error),
        cmocka_unit_test(each_transport_has_the_operations_of_ibv_post_send),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
