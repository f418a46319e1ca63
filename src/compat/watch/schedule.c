#include "compat/watch/schedule.h"

#include "base/clock.h"
#include "base/random.h"
#include "live/adapter/idle.h"
#include "live/adapter/service.h"

enum {
    QUEUES_PER_POLL = 8,
    MOST_POLLS_TO_WAIT = 3,
    /* A program that waits without polling loses a beat or two on each request. After that has
     * happened this often, each time is made up for by so many requests that are not held. */
    BEATS_TO_SPEND = 64,
    PROMPT_POSTS = 4096,
    /* Another thread has a send queue's lock only briefly, but this one may be inside a batch. */
    SETTLING_ROUNDS = 1000,
};

static const uint64_t beat_ns = VB_NS_PER_MS;

enum occasion {
    AT_POLL,
    AT_BEAT,
    AT_REST,
};

static struct schedule {
    struct vb_list holding;
    _Atomic uint32_t holding_count;
    _Atomic uint32_t blind_polls;
    struct vb_random random;
    uint64_t beat;
    uint64_t next_beat_ns; /* 0 while the timer rests. */
    bool held_lately;
    uint32_t beats_spent;
    uint32_t prompt_posts;
} schedule;

void vb_schedule_forget(void)
{
    schedule = (struct schedule){.random = {vb_watch.seed}};
    vb_list_init(&schedule.holding);
}

/* From 1 to `most`. */
static uint32_t draw(uint32_t most)
{
    return 1 + (uint32_t)((vb_random_next(&schedule.random) >> 32) * most >> 32);
}

static void count_holding(int step)
{
    atomic_store_explicit(&schedule.holding_count, schedule.holding_count + step,
                          memory_order_relaxed);
}

void vb_schedule_remove(struct vb_flights *flights)
{
    if (!vb_list_is_empty(&flights->link)) {
        vb_list_remove(&flights->link);
        count_holding(-1);
    }
}

static void release(struct vb_flights *flights, uint32_t count)
{
    flights->is_releasing = true;
    vb_flights_release(flights, count);
    flights->is_releasing = false;
    if (vb_flights_held(flights) == 0) {
        vb_schedule_remove(flights);
    }
}

void vb_schedule_posted(struct vb_flights *flights)
{
    if (!vb_watch.sanitizes || schedule.prompt_posts != 0 ||
        vb_qp_state(flights->qp) != IBV_QPS_RTS) {
        schedule.prompt_posts -= schedule.prompt_posts != 0;
        release(flights, vb_flights_held(flights));
    }
    if (vb_flights_held(flights) == 0 || !vb_list_is_empty(&flights->link)) {
        return;
    }
    vb_list_append(&schedule.holding, &flights->link);
    count_holding(1);
    flights->polls_to_wait = draw(MOST_POLLS_TO_WAIT);
    flights->held_since_beat = schedule.beat;
    schedule.held_lately = true;
    if (schedule.next_beat_ns == 0) {
        schedule.next_beat_ns = vb_now_ns() + beat_ns;
        vb_service_wake_by(schedule.next_beat_ns);
    }
}

static uint32_t count_due(struct vb_flights *flights, enum occasion occasion)
{
    const uint32_t held = vb_flights_held(flights);
    if (occasion == AT_REST) {
        return held;
    }
    if (occasion == AT_BEAT) {
        return schedule.beat - flights->held_since_beat > 1 ? held : 0;
    }
    if (flights->polls_to_wait != 0) {
        flights->polls_to_wait--;
        return 0;
    }
    flights->polls_to_wait = draw(MOST_POLLS_TO_WAIT) - 1;
    flights->held_since_beat = schedule.beat;
    return draw(held);
}

/* Gives queues a turn each, and says whether any had requests due. Needs the lock. */
static bool go_round(enum occasion occasion)
{
    const uint32_t most = occasion == AT_POLL ? QUEUES_PER_POLL : UINT32_MAX;
    bool was_due = false;
    for (uint32_t turns = vb_min(schedule.holding_count, most);
         turns != 0 && schedule.holding_count != 0; turns--) {
        /* Now and then the newest overtakes all the others. */
        struct vb_list *link = draw(4) == 1 ? schedule.holding.previous : schedule.holding.next;
        link = occasion == AT_POLL ? link : schedule.holding.next;
        struct vb_flights *flights = VB_CONTAINER(link, struct vb_flights, link);
        struct vb_spinlock *lock = &flights->qp->sends.lock;
        vb_list_remove(link);
        vb_list_append(&schedule.holding, link);
        const uint32_t count = count_due(flights, occasion);
        if (count != 0 && vb_spin_try(lock)) {
            release(flights, count);
            vb_spin_unlock(lock);
            was_due = true;
        }
    }
    return was_due;
}

static bool is_holding(void)
{
    return atomic_load_explicit(&schedule.holding_count, memory_order_relaxed) != 0;
}

void vb_schedule_settle(void)
{
    for (unsigned round = 0; round < SETTLING_ROUNDS && is_holding(); vb_back_off(&round)) {
        vb_watch_lock();
        go_round(AT_REST);
        vb_watch_unlock();
    }
}

/* A peer may have learnt of any other kind, and told the program, so those are never hidden. */
static bool shows_a_send_next(struct vb_cq *cq)
{
    if (!vb_cq_holds_completions(cq) || !vb_spin_try(&cq->lock)) {
        return false;
    }
    const struct vb_ring_reader *reader = &cq->ring->reader;
    uint64_t head = atomic_load(&reader->ring->head);
    const struct vb_completion *next = vb_completion_find(reader, &head);
    const bool is_send =
        next != NULL && next->header.marks == 0 && next->header.status == IBV_WC_SUCCESS;
    vb_spin_unlock(&cq->lock);
    return is_send;
}

bool vb_schedule_poll(struct vb_cq *cq)
{
    if (is_holding()) {
        /* An empty poll of an armed queue is the last thing that a program does before it sleeps.
         */
        const bool is_armed = cq->channel != NULL && atomic_load(&cq->shared->arming) != 0;
        vb_watch_lock();
        if (go_round(is_armed ? AT_REST : AT_POLL) && vb_watch.sanitizes) {
            atomic_store_explicit(&schedule.blind_polls, draw(MOST_POLLS_TO_WAIT) - 1,
                                  memory_order_relaxed);
        }
        vb_watch_unlock();
        vb_idle_reset();
    }
    const uint32_t blind = atomic_load_explicit(&schedule.blind_polls, memory_order_relaxed);
    if (blind == 0) {
        return true;
    }
    atomic_store_explicit(&schedule.blind_polls, blind - 1, memory_order_relaxed);
    /* An event promises that a completion is there. */
    return cq->channel != NULL || !shows_a_send_next(cq);
}

uint64_t vb_schedule_serve(void)
{
    const uint64_t now_ns = vb_now_ns();
    vb_watch_lock();
    if (schedule.next_beat_ns != 0 && schedule.next_beat_ns <= now_ns) {
        schedule.beat++;
        if (go_round(AT_BEAT) && ++schedule.beats_spent > BEATS_TO_SPEND) {
            schedule.prompt_posts = PROMPT_POSTS;
        }
        /* A steady beat spares each post the waking of the thread. */
        schedule.next_beat_ns = schedule.held_lately || is_holding() ? now_ns + beat_ns : 0;
        schedule.held_lately = false;
    }
    const uint64_t due_ns = schedule.next_beat_ns != 0 ? schedule.next_beat_ns : VB_NEVER;
    vb_watch_unlock();
    return due_ns;
}
