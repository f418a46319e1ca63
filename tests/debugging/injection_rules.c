/* The reader of --inject's faults. */
#include "../unit/unit.h"

#include "debug/injection.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>

static void every_form_is_read(VB_UNUSED void **state)
{
    struct vb_injections read;
    struct vb_error error;
    assert_true(vb_injections_parse(
        &read, "IBV_REG_MR=enomem@3+, send=ibv_wc_retry_exc_err@0x10:node2,unplug@1.5s,fatal",
        &error));
    const struct vb_injection *rule = read.all;
    assert_int_equal(read.count, 4);
    assert_true(rule[0].value == ENOMEM && rule[0].first == 3 && rule[0].last == UINT64_MAX);
    assert_true(vb_injection_names(&rule[0], "reg_mr_iova2"));
    assert_false(vb_injection_names(&rule[0], "dereg_mr") || vb_injection_names(&rule[1], "send"));
    assert_true(rule[1].kind == VB_INJECT_SEND_STATUS && rule[1].value == IBV_WC_RETRY_EXC_ERR);
    assert_true(rule[1].first == 16 && rule[1].last == 16 && strcmp(rule[1].host, "node2") == 0);
    assert_true(rule[2].kind == VB_INJECT_UNPLUG && rule[2].first == 0);
    assert_int_equal(rule[2].after_ns, 1500000000);
    assert_true(rule[3].kind == VB_INJECT_FATAL && rule[3].first == 1);
}

static void mistakes_are_named(VB_UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "verb or fault"},
        {"fatal,", "verb or fault"},
        {"ibv_regmr=EIO", "ibv_reg_mr"},
        {"ibv_ack_cq_events=EIO", "verb or fault"},
        {"ibv_reg_mr@2", "needs an errno"},
        {"ibv_reg_mr=EIO@0", "the count"},
        {"ibv_reg_mr=EIO@", "the count"},
        {"ibv_reg_mr=EIO@1s", "only fatal and unplug take a time"},
        {"send=SUCCESS", "status for a send"},
        {"recv=RETRY_EXC_ERR", "status for a receive"},
        {"send", "needs a status"},
        {"fatal=EIO", "takes no value"},
        {"fatal@2:", "host"},
        {"fatal,unplug@soon", "'unplug@soon'"},
    };
    for (size_t i = 0; i < VB_COUNT(cases); i++) {
        struct vb_injections read;
        struct vb_error error;
        assert_false(vb_injections_parse(&read, cases[i][0], &error));
        assert_int_equal(error.status, VB_EXIT_USAGE);
        if (strstr(error.message, cases[i][1]) == NULL) {
            fail_msg("'%s' gave: %s", cases[i][0], error.message);
        }
    }
}

static void any_text_gives_sound_rules_or_an_error(VB_UNUSED void **state)
{
    static const char *const pieces[] = {"fatal",
                                         "fatal,",
                                         "unplug",
                                         "send=FATAL_ERR",
                                         "ibv_poll_cq=EIO",
                                         "=",
                                         "@",
                                         "@7",
                                         "+",
                                         ":",
                                         ",",
                                         "ms",
                                         "node1",
                                         " ",
                                         "99999999999999999999",
                                         "\xff"};
    unsigned accepted = 0;
    for (int round = 0; round < ROUNDS / 10; round++) {
        char text[2048] = "";
        for (uint64_t count = draw(8) == 0 ? draw(80) : draw(5), used = 0; count != 0; count--) {
            used += snprintf(text + used, sizeof text - used, "%s", pieces[draw(VB_COUNT(pieces))]);
        }
        struct vb_injections read;
        struct vb_error error;
        if (!vb_injections_parse(&read, text, &error)) {
            assert_non_null(strstr(error.message, "--inject"));
            continue;
        }
        accepted++;
        for (const struct vb_injection *rule = read.all; rule < read.all + read.count; rule++) {
            assert_true(rule->first <= rule->last);
            assert_true((rule->verb != NULL) == (rule->kind == VB_INJECT_ERRNO));
            assert_true(rule->kind >= VB_INJECT_FATAL || (rule->value != 0 && rule->first != 0));
        }
    }
    assert_true(accepted > 20);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_form_is_read),
        cmocka_unit_test(mistakes_are_named),
        cmocka_unit_test(any_text_gives_sound_rules_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
