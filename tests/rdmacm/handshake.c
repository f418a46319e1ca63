/* Seeded property tests of the handshake: two ends, joined by ordered lossless queues, under random
 * calls, deliveries, timeouts and deaths. */
#include "compat/rdmacm/handshake.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

enum {
    SEEDS = 20000,
    STEPS = 60,
    MOST_MESSAGES = 4,
    EVENT_KINDS = RDMA_CM_EVENT_TIMEWAIT_EXIT + 1,
};

struct end {
    enum vb_cm_state state;
    bool dead;
    struct end *peer;
    enum vb_cm_input inbox[MOST_MESSAGES];
    unsigned received;
    unsigned taken;
    unsigned events[EVENT_KINDS];
    bool sent_reply;
};

static bool states_seen[VB_CM_STATE_COUNT];

static unsigned failures(const struct end *end)
{
    return end->events[RDMA_CM_EVENT_REJECTED] + end->events[RDMA_CM_EVENT_UNREACHABLE];
}

static struct vb_cm_step feed(struct end *end, enum vb_cm_input input)
{
    const struct vb_cm_step step = vb_cm_step(end->state, input, VB_CM_REJECT_CONSUMER);
    if (!step.allowed) {
        return step;
    }
    const bool had_hung_up = vb_cm_needs(end->state).hung_up;
    assert_true(step.next > end->state);
    assert_true(!had_hung_up || (vb_cm_needs(step.next).hung_up && step.send == VB_CM_NOTHING));
    if (step.send != VB_CM_NOTHING) {
        assert_true(end->peer->received < MOST_MESSAGES);
        end->peer->inbox[end->peer->received++] = step.send;
        end->sent_reply |= step.send == VB_CM_REPLY;
    }
    if (step.reports) {
        assert_int_equal(failures(end), 0);
        assert_int_equal(end->events[step.event]++, 0);
    }
    end->state = step.next;
    states_seen[step.next] = true;
    return step;
}

static bool has_hung_up(const struct end *end)
{
    return end->dead || vb_cm_needs(end->state).hung_up;
}

/* Whether a channel with this end in it would be readable. */
static bool is_stirring(const struct end *end)
{
    const enum vb_cm_hearing hears = vb_cm_needs(end->state).hears;
    if (end->state == VB_CM_IDLE || hears == VB_CM_HEARS_ALL) {
        return end->taken < end->received || (end->state != VB_CM_IDLE && has_hung_up(end->peer));
    }
    return hears == VB_CM_HEARS_HANG_UP && has_hung_up(end->peer);
}

static void deliver(struct end *end)
{
    const bool skips = vb_cm_needs(end->state).hears == VB_CM_HEARS_HANG_UP;
    while (end->taken < end->received) {
        if (feed(end, end->inbox[end->taken++]).reports) {
            return;
        }
        assert_true(skips);
    }
    assert_true(feed(end, VB_CM_HANG_UP).reports);
}

static void act(struct end *end, struct vb_random *random)
{
    const uint64_t choice = vb_random_below(random, 100);
    if (choice == 0) {
        end->dead = true;
    } else if (choice < 5) {
        const bool timed = vb_cm_needs(end->state).timer != VB_CM_NO_TIMER;
        assert_int_equal(feed(end, VB_CM_TIMEOUT).reports, timed);
    } else if (choice < 50) {
        const uint64_t calls = VB_CM_INPUT_COUNT - VB_CM_CALL_ACCEPT;
        feed(end, VB_CM_CALL_ACCEPT + vb_random_below(random, calls));
    } else if (is_stirring(end)) {
        deliver(end);
    }
}

static void check_history(const struct end *active, const struct end *passive)
{
    const struct end *const ends[] = {active, passive};
    for (size_t i = 0; i < 2; i++) {
        const unsigned *events = ends[i]->events;
        const bool connected =
            events[RDMA_CM_EVENT_ESTABLISHED] + events[RDMA_CM_EVENT_CONNECT_RESPONSE] > 0;
        assert_true(!connected || passive->sent_reply);
        assert_true(events[RDMA_CM_EVENT_DISCONNECTED] <= connected);
        assert_true(events[RDMA_CM_EVENT_TIMEWAIT_EXIT] <= events[RDMA_CM_EVENT_DISCONNECTED]);
    }
}

/* Once its peer is gone, an end never waits for it. */
static void check_survivor(struct end *end)
{
    end->peer->dead = true;
    while (is_stirring(end)) {
        deliver(end);
    }
    assert_int_equal(vb_cm_needs(end->state).hears, VB_CM_HEARS_NOTHING);
}

static void run_seed(uint64_t seed)
{
    struct vb_random random = {seed};
    struct end ends[2] = {{.peer = &ends[1]}, {.peer = &ends[0]}};
    feed(&ends[0], seed % 4 == 0 ? VB_CM_CALL_LOOKUP : VB_CM_CALL_CONNECT);
    for (uint64_t steps = vb_random_below(&random, STEPS); steps > 0; steps--) {
        struct end *end = &ends[vb_random_below(&random, 2)];
        if (!end->dead) {
            act(end, &random);
        }
    }
    check_survivor(&ends[ends[0].dead ? 1 : vb_random_below(&random, 2)]);
    check_history(&ends[0], &ends[1]);
}

static void every_waking_yields_one_event_in_a_sound_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        run_seed(seed);
    }
    for (int reached = VB_CM_IDLE + 1; reached < VB_CM_STATE_COUNT; reached++) {
        assert_true(states_seen[reached]);
    }
}

static void a_closed_end_takes_no_input(void **state)
{
    (void)state;
    for (int input = 0; input < VB_CM_INPUT_COUNT; input++) {
        assert_false(vb_cm_step(VB_CM_CLOSED, input, 0).allowed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_waking_yields_one_event_in_a_sound_order),
        cmocka_unit_test(a_closed_end_takes_no_input),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
