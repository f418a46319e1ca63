#include "unit.h"

#include "transport/retry.h"

static void rnr_timer_codes_are_those_of_the_specification(VB_UNUSED void **state)
{
    static const uint64_t wait_us[32] = {
        655360, 10,    20,    30,    40,    60,     80,     120,    160,    240,   320,
        480,    640,   960,   1280,  1920,  2560,   3840,   5120,   7680,   10240, 15360,
        20480,  30720, 40960, 61440, 81920, 122880, 163840, 245760, 327680, 491520};
    for (uint8_t code = 0; code < 32; code++) {
        assert_int_equal(vb_rnr_wait_ns(code), wait_us[code] * 1000);
    }
}

static void silence_fails_after_one_timeout_for_each_try(VB_UNUSED void **state)
{
    for (uint8_t timeout = 1; timeout < 32; timeout++) {
        for (uint8_t retries = 0; retries < 8; retries++) {
            const struct vb_retry_limits limits = {timeout, retries, 0};
            struct vb_retry retry = {0};
            for (int tries = 0; !retry.out_of_tries; tries++) {
                assert_true(tries <= retries);
                vb_retry_on_silence(&retry, limits, retry.due_ns);
            }
            assert_int_equal(retry.due_ns, (retries + 1) * (UINT64_C(4096) << timeout));
        }
    }
}

static void a_timeout_of_zero_is_never_due(VB_UNUSED void **state)
{
    struct vb_retry retry = {0};
    vb_retry_on_silence(&retry, (struct vb_retry_limits){0}, 5);
    assert_int_equal(retry.due_ns, UINT64_MAX);
}

static void seven_rnr_retries_never_run_out(VB_UNUSED void **state)
{
    struct vb_retry retry = {0};
    for (int round = 0; round < ROUNDS; round++) {
        assert_true(vb_retry_on_rnr_nak(&retry, (struct vb_retry_limits){14, 0, 7}, 1, 5));
        assert_int_equal(retry.due_ns, 10005);
    }
}

static void naks_add_up_and_silences_count_only_in_a_row(VB_UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        const struct vb_retry_limits limits = {14, (uint8_t)draw(8), (uint8_t)draw(7)};
        struct vb_retry retry = {0};
        int silences = 0;
        int naks = 0;
        while (silences <= limits.retry_count && naks <= limits.rnr_retry) {
            if (draw(3) == 0) {
                silences = 0;
                assert_int_equal(vb_retry_on_rnr_nak(&retry, limits, 1, 0),
                                 ++naks <= limits.rnr_retry);
            } else {
                vb_retry_on_silence(&retry, limits, 0);
                assert_int_equal(retry.out_of_tries, ++silences > limits.retry_count);
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rnr_timer_codes_are_those_of_the_specification),
        cmocka_unit_test(silence_fails_after_one_timeout_for_each_try),
        cmocka_unit_test(a_timeout_of_zero_is_never_due),
        cmocka_unit_test(seven_rnr_retries_never_run_out),
        cmocka_unit_test(naks_add_up_and_silences_count_only_in_a_row),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
