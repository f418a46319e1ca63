#include "../unit/unit.h"

#include "base/random.h"
#include "sim/core/timers.h"
#include "sim/packet/calendar.h"

#include <stdlib.h>

enum {
    ENTRIES = 64,
    WINDOW_PS = 250000
};

/* Each event that is taken sets another, as a port's does, and many fall on one instant. */
static void a_calendar_gives_events_by_time_and_then_in_order_of_entry(VB_UNUSED void **state)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct vb_random random = {seed};
        struct vb_entry entries[ENTRIES];
        struct vb_calendar calendar = {.shift = 9, .entries = entries};
        const uint32_t grain_ps = seed % 2 == 0 ? 1 : 5000;
        uint64_t keys[ENTRIES];
        uint64_t added = 0;
        uint64_t taken = 0;
        for (uint32_t entry = 0; entry < ENTRIES; entry++) {
            const uint32_t at_ps = (uint32_t)vb_random_below(&random, 20) * grain_ps;
            keys[entry] = (uint64_t)at_ps << 32 | ++added;
            vb_calendar_add(&calendar, entry, at_ps);
        }
        for (uint64_t last = 0; !vb_calendar_is_empty(&calendar); taken++) {
            const uint32_t bucket = vb_calendar_first_bucket(&calendar);
            const uint32_t entry = calendar.buckets[bucket].head;
            vb_calendar_remove(&calendar, bucket);
            assert_true(keys[entry] > last);
            last = keys[entry];
            const uint32_t at_ps = entries[entry].offset_ps +
                                   (uint32_t)vb_random_below(&random, 40000) / grain_ps * grain_ps;
            if (at_ps < WINDOW_PS) {
                keys[entry] = (uint64_t)at_ps << 32 | ++added;
                vb_calendar_add(&calendar, entry, at_ps);
            }
        }
        assert_int_equal(taken, added);
    }
}

static void timers_come_out_in_one_order_however_they_went_in(VB_UNUSED void **state)
{
    struct vb_random random = {1};
    struct vb_timer set[500];
    struct vb_timers forward = {0};
    struct vb_timers backward = {0};
    for (size_t i = 0; i < VB_COUNT(set); i++) {
        const uint64_t bits = vb_random_next(&random);
        set[i] = (struct vb_timer){bits % 16, (bits >> 8) % 4, (bits >> 16) % 4, (bits >> 24) % 4};
    }
    for (size_t i = 0; i < VB_COUNT(set); i++) {
        vb_timers_add(&forward, set[i]);
        vb_timers_add(&backward, set[VB_COUNT(set) - 1 - i]);
    }
    for (size_t i = 0; i < VB_COUNT(set); i++) {
        const struct vb_timer one = vb_timers_take(&forward);
        const struct vb_timer other = vb_timers_take(&backward);
        assert_memory_equal(&one, &other, sizeof one);
        assert_true(one.due_ps <= vb_timers_due_ps(&forward));
    }
    assert_int_equal(vb_timers_due_ps(&forward), VB_NEVER);
    free(forward.heap);
    free(backward.heap);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_calendar_gives_events_by_time_and_then_in_order_of_entry),
        cmocka_unit_test(timers_come_out_in_one_order_however_they_went_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
