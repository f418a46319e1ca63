#include "unit.h"

#include "transport/responder.h"
#include "transport/syndrome.h"

enum {
    READ = IBV_ACCESS_REMOTE_READ,
    WRITE = IBV_ACCESS_REMOTE_WRITE,
    ATOMIC = IBV_ACCESS_REMOTE_ATOMIC,
};

/* Near either end of the address space, where sums wrap. */
static uint64_t draw_edge(void)
{
    return draw(16) - 8;
}

static void a_grant_allows_just_the_ranges_within_it(VB_UNUSED void **state)
{
    int allowed = 0;
    for (int round = 0; round < ROUNDS; round++) {
        const struct vb_grant grant = {draw_edge(), draw_edge(), WRITE};
        const uint64_t iova = draw_edge();
        const uint64_t length = draw_edge();
        const bool within = iova >= grant.iova &&
                            (__uint128_t)iova + length <= (__uint128_t)grant.iova + grant.length;
        assert_int_equal(vb_grant_allows(grant, iova, length, WRITE), within);
        assert_false(vb_grant_allows(grant, iova, length, WRITE | READ));
        allowed += within;
    }
    assert_in_range(allowed, ROUNDS / 10, ROUNDS / 2);
}

static void each_operation_needs_its_own_right(VB_UNUSED void **state)
{
    static const struct {
        enum ibv_wr_opcode opcode;
        unsigned right;
    } rows[] = {
        {IBV_WR_SEND, 0},
        {IBV_WR_SEND_WITH_INV, 0},
        {IBV_WR_RDMA_WRITE, WRITE},
        {IBV_WR_RDMA_WRITE_WITH_IMM, WRITE},
        {IBV_WR_RDMA_READ, READ},
        {IBV_WR_ATOMIC_CMP_AND_SWP, ATOMIC},
        {IBV_WR_ATOMIC_FETCH_AND_ADD, ATOMIC},
    };
    for (size_t i = 0; i < VB_COUNT(rows); i++) {
        const unsigned right = rows[i].right;
        const struct vb_responder_limits with = {right, IBV_MTU_1024, 1};
        const struct vb_responder_limits without = {~right, IBV_MTU_1024, 1};
        assert_int_equal(vb_remote_access_for(rows[i].opcode), right);
        assert_true(vb_request_is_valid(with, right, 0, 8, IBV_MTU_1024));
        assert_int_equal(vb_request_is_valid(without, right, 0, 8, IBV_MTU_1024), right == 0);
    }
}

static void reads_and_atomics_need_resources_and_atomics_alignment(VB_UNUSED void **state)
{
    struct vb_responder_limits limits = {READ | WRITE | ATOMIC, IBV_MTU_1024, 0};
    assert_true(vb_request_is_valid(limits, WRITE, 0, 8, IBV_MTU_1024));
    assert_false(vb_request_is_valid(limits, READ, 0, 8, IBV_MTU_1024));
    assert_false(vb_request_is_valid(limits, ATOMIC, 0, 8, IBV_MTU_1024));
    limits.max_dest_rd_atomic = 1;
    for (uint64_t address = 0; address <= 16; address++) {
        assert_true(vb_request_is_valid(limits, READ, address, 8, IBV_MTU_1024));
        assert_int_equal(vb_request_is_valid(limits, ATOMIC, address, 8, IBV_MTU_1024),
                         address % 8 == 0);
    }
}

static void unequal_mtus_pass_one_packet_of_the_smaller(VB_UNUSED void **state)
{
    for (unsigned ours = IBV_MTU_256; ours <= IBV_MTU_4096; ours++) {
        for (unsigned theirs = IBV_MTU_256; theirs <= IBV_MTU_4096; theirs++) {
            const struct vb_responder_limits limits = {WRITE, theirs, 1};
            const uint32_t fits = 256U << (vb_min(ours, theirs) - IBV_MTU_256);
            assert_true(vb_request_is_valid(limits, WRITE, 0, fits, ours));
            assert_int_equal(vb_request_is_valid(limits, WRITE, 0, fits + 1, ours), ours == theirs);
        }
    }
}

static void partition_keys_match_when_one_is_a_full_member(VB_UNUSED void **state)
{
    assert_true(vb_pkeys_match(0xffff, 0xffff));
    assert_true(vb_pkeys_match(0x8001, 0x0001));
    assert_true(vb_pkeys_match(0x0001, 0x8001));
    assert_false(vb_pkeys_match(0x7fff, 0x7fff));
    assert_false(vb_pkeys_match(0x8001, 0x8002));
    assert_false(vb_pkeys_match(0x8000, 0x8000));
}

static void a_controlled_qkey_is_replaced_by_the_senders_own(VB_UNUSED void **state)
{
    assert_int_equal(vb_qkey_to_send(0x7fffffff, 5), 0x7fffffff);
    assert_int_equal(vb_qkey_to_send(0x80010000, 5), 5);
}

static void vendor_errors_have_the_measured_values_and_tell_causes_apart(VB_UNUSED void **state)
{
    assert_int_equal(vb_vendor_error(IBV_WC_SUCCESS, false), 0);
    assert_int_equal(vb_vendor_error(IBV_WC_RETRY_EXC_ERR, false), 0x81);
    assert_int_equal(vb_vendor_error(IBV_WC_RNR_RETRY_EXC_ERR, false), 0x87);
    for (enum ibv_wc_status one = 0; one <= IBV_WC_GENERAL_ERR; one++) {
        const uint32_t code = vb_vendor_error(one, false);
        for (enum ibv_wc_status other = 0; code != 0 && other < one; other++) {
            assert_int_not_equal(vb_vendor_error(other, false), code);
            assert_int_not_equal(vb_vendor_error(other, true), code);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_grant_allows_just_the_ranges_within_it),
        cmocka_unit_test(each_operation_needs_its_own_right),
        cmocka_unit_test(reads_and_atomics_need_resources_and_atomics_alignment),
        cmocka_unit_test(unequal_mtus_pass_one_packet_of_the_smaller),
        cmocka_unit_test(partition_keys_match_when_one_is_a_full_member),
        cmocka_unit_test(a_controlled_qkey_is_replaced_by_the_senders_own),
        cmocka_unit_test(vendor_errors_have_the_measured_values_and_tell_causes_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
