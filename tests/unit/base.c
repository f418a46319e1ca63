#include "unit.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/spinlock.h"
#include "base/text.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>

static void counts_are_read_up_to_their_limit(VB_UNUSED void **state)
{
    for (int round = 0; round < ROUNDS; round++) {
        const uint32_t most = (uint32_t)(UINT32_MAX >> draw(32));
        const uint64_t value = draw(2) ? (uint64_t)most + draw(2) : draw(UINT64_MAX) >> draw(64);
        char text[32];
        uint32_t count = 7;
        snprintf(text, sizeof text, "%0*" PRIu64, (int)draw(25), value);
        assert_int_equal(vb_parse_count(text, most, &count), value <= most);
        assert_int_equal(count, value <= most ? value : 7);
    }
}

static void counts_are_digits_only(VB_UNUSED void **state)
{
    static const char *const texts[] = {"", "-1", "+1", " 1", "1 ", "0x1", "1e3", "1.0", "1\n"};
    for (size_t i = 0; i < VB_COUNT(texts); i++) {
        uint32_t count = 0;
        assert_false(vb_parse_count(texts[i], UINT32_MAX, &count));
    }
}

static void a_choice_matches_whole_and_in_any_case(VB_UNUSED void **state)
{
    static const char *const modes[] = {"auto", "copy", NULL};
    struct vb_error error;
    size_t index = 0;
    assert_true(vb_choose("mode", "CoPy", vb_listed_name, modes, &index, &error));
    assert_int_equal(index, 1);
    assert_false(vb_choose("mode", "cop", vb_listed_name, modes, &index, &error));
    assert_string_equal(error.message, "unknown mode 'cop'; choose from: auto, copy");
    assert_int_equal(error.status, VB_EXIT_USAGE);
}

static const char *one_of_many_hosts(VB_UNUSED const void *choices, size_t index)
{
    static char name[32];
    snprintf(name, sizeof name, "node%zu", index + 1);
    return index < 1000 ? name : NULL;
}

static void a_long_word_and_a_long_list_still_show_the_last_choice(VB_UNUSED void **state)
{
    char word[2000] = "";
    struct vb_error error;
    size_t index = 0;
    memset(word, 'x', sizeof word - 1);
    assert_false(vb_choose("host", word, one_of_many_hosts, NULL, &index, &error));
    assert_non_null(strstr(error.message, "choose from: node1, node2,"));
    assert_non_null(strstr(error.message, "node15, ..., node1000"));
}

static void a_system_failure_gives_its_cause_and_keeps_errno(VB_UNUSED void **state)
{
    struct vb_error error;
    errno = ENOSPC;
    assert_false(vb_fail_errno(&error, "cannot write %s", "x"));
    assert_int_equal(errno, ENOSPC);
    assert_int_equal(error.status, VB_EXIT_FAILED);
    assert_string_equal(error.message, "cannot write x: No space left on device");
}

static void a_long_path_does_not_crowd_out_the_cause(VB_UNUSED void **state)
{
    char path[4096] = "";
    struct vb_error error;
    memset(path, 'p', sizeof path - 1);
    errno = ENOSPC;
    vb_fail_errno(&error, "cannot write %s", path);
    assert_non_null(strstr(error.message, "ppp: No space left on device"));
}

static void rounding_and_logarithms_are_tight(VB_UNUSED void **state)
{
    assert_int_equal(vb_log2_up(0), 0);
    assert_int_equal(vb_log2_up(UINT64_MAX), 64);
    for (int round = 0; round < ROUNDS; round++) {
        const uint64_t value = (UINT64_C(1) << (1 + draw(60))) + draw(3) - 1;
        const uint64_t unit = UINT64_C(1) << draw(40);
        const uint64_t power = UINT64_C(1) << vb_log2_up(value);
        assert_int_equal(vb_round_down(value, unit), value / unit * unit);
        assert_int_equal(vb_round_up(value, unit), (value + unit - 1) / unit * unit);
        assert_true(power >= value && power / 2 < value);
    }
}

static void random_numbers_are_those_of_splitmix64(VB_UNUSED void **state)
{
    struct vb_random random = {0};
    assert_int_equal(vb_random_next(&random), UINT64_C(0xe220a8397b1dcdaf));
    assert_int_equal(vb_random_next(&random), UINT64_C(0x6e789e6aa1b965f4));
}

static void nanoseconds_split_at_whole_seconds(VB_UNUSED void **state)
{
    const struct timespec time = vb_timespec(3 * VB_NS_PER_S - 1);
    assert_int_equal(time.tv_sec, 2);
    assert_int_equal(time.tv_nsec, 999999999);
}

static void a_list_keeps_the_order_of_arrival_through_removals(VB_UNUSED void **state)
{
    struct item {
        int arrival; /* 0: not in the list. */
        struct vb_list link;
    } items[16] = {0};
    struct vb_list head;
    int members = 0;
    vb_list_init(&head);
    for (int round = 1; round < ROUNDS; round++) {
        struct item *chosen = &items[draw(VB_COUNT(items))];
        if (chosen->arrival == 0) {
            chosen->arrival = round;
            vb_list_append(&head, &chosen->link);
            members++;
        }
        int unseen = members;
        int last = 0;
        VB_LIST_EACH (link, &head) {
            struct item *item = VB_CONTAINER(link, struct item, link);
            assert_true(item->arrival > last);
            last = item->arrival;
            unseen--;
            if (draw(8) == 0) {
                vb_list_remove(link);
                vb_list_remove(link);
                item->arrival = 0;
                members--;
            }
        }
        assert_int_equal(unseen, 0);
        assert_int_equal(vb_list_is_empty(&head), members == 0);
    }
}

static struct vb_spinlock lock;

static void *count_under_lock(void *total)
{
    for (int round = 0; round < ROUNDS; round++) {
        vb_spin_lock(&lock);
        const int seen = *(volatile int *)total;
        vb_cpu_relax();
        *(volatile int *)total = seen + 1;
        vb_spin_unlock(&lock);
    }
    return NULL;
}

static void a_spinlock_admits_one_thread(VB_UNUSED void **state)
{
    pthread_t threads[4];
    int total = 0;
    assert_true(vb_spin_try(&lock));
    assert_false(vb_spin_try(&lock));
    for (size_t i = 0; i < VB_COUNT(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, count_under_lock, &total), 0);
    }
    vb_spin_unlock(&lock);
    for (size_t i = 0; i < VB_COUNT(threads); i++) {
        pthread_join(threads[i], NULL);
    }
    assert_int_equal(total, VB_COUNT(threads) * ROUNDS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(counts_are_read_up_to_their_limit),
        cmocka_unit_test(counts_are_digits_only),
        cmocka_unit_test(a_choice_matches_whole_and_in_any_case),
        cmocka_unit_test(a_long_word_and_a_long_list_still_show_the_last_choice),
        cmocka_unit_test(a_system_failure_gives_its_cause_and_keeps_errno),
        cmocka_unit_test(a_long_path_does_not_crowd_out_the_cause),
        cmocka_unit_test(rounding_and_logarithms_are_tight),
        cmocka_unit_test(random_numbers_are_those_of_splitmix64),
        cmocka_unit_test(nanoseconds_split_at_whole_seconds),
        cmocka_unit_test(a_list_keeps_the_order_of_arrival_through_removals),
        cmocka_unit_test(a_spinlock_admits_one_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
