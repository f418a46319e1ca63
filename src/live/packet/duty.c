/* A thread that polls works the station at no cost in wakings, so while one does, senders leave the
 * service thread asleep. But a program may stop polling without a word, to spin on memory or to
 * sleep. The service thread therefore looks in now and then, and if it finds frames left lying it
 * expects that habit for a while: a poller then ends its watch whenever it gets a completion. */
#include "live/packet/duty.h"

#include "base/clock.h"
#include "live/adapter/packets.h"
#include "live/adapter/service.h"
#include "live/packet/border.h"
#include "live/packet/latecomers.h"
#include "live/packet/receiver.h"
#include "live/packet/sender.h"
#include "live/process/waking.h"

static const uint64_t look_in_ns = VB_NS_PER_MS;
static const uint64_t poll_lapse_ns = 100 * VB_NS_PER_US;
static const uint64_t habit_ns = 100 * VB_NS_PER_MS;
/* With no poller about, the service thread stays this long for the next frame. */
static const uint64_t linger_ns = 50 * VB_NS_PER_US;
static const uint64_t linger_at_border_ns = 500 * VB_NS_PER_US;
/* After so long without packets, polls cost what they do on the direct path. */
static const uint64_t quiet_ns = 100 * VB_NS_PER_MS;

atomic_bool vb_packets_are_about;

static struct {
    _Atomic uint64_t polled_ns;
    _Atomic uint64_t worked_ns;
    _Atomic uint64_t leaves_until_ns; /* The program is expected to leave after a completion. */
    _Atomic uint64_t sleeps_until_ns; /* It is expected to sleep after any poll. */
} duty;

static bool bell_has_rung(void)
{
    return atomic_load(&vb_self.record->doorbell) != 0;
}

static bool is_owed_work(void)
{
    return bell_has_rung() || vb_border_holds_ack();
}

/* The first frame starts the station. */
static bool is_needed(void)
{
    return (vb_station_has_started() || bell_has_rung()) && vb_station_start();
}

static bool is_called_for(uint64_t now_ns)
{
    return bell_has_rung() || now_ns >= vb_station.next_wake_ns;
}

static void begin(void)
{
    if (VB_UNLIKELY(!vb_packets_are_about)) {
        duty.worked_ns = vb_now_ns();
        vb_packets_are_about = true;
    }
}

/* A long run of posts is no sign that the program has stopped polling. */
void vb_duty_on_post(void)
{
    begin();
    atomic_store_explicit(&duty.polled_ns, vb_max(duty.polled_ns, duty.worked_ns),
                          memory_order_relaxed);
}

void vb_duty_leave_station(void)
{
    atomic_store_explicit(&duty.worked_ns, vb_station.now_ns, memory_order_relaxed);
    /* A service thread that found the lock taken has gone back to sleep. */
    if (vb_station_unlock() || (!vb_self.record->is_watched && bell_has_rung())) {
        vb_doorbell_ring(vb_self.record);
    } else if (!vb_self.record->is_watched) {
        vb_service_wake_by(vb_station.next_wake_ns);
    }
}

static bool try_a_round(void)
{
    if (!vb_station_try_lock()) {
        return false;
    }
    const bool worked = vb_station_round();
    vb_duty_leave_station();
    return worked;
}

/* A round, with the frames that wait in the host's socket. It needs the lock. Looking for them is
 * not work, so this notes the time only when there was some. */
static bool work_at_border(void)
{
    bool worked = is_called_for(vb_station.now_ns) && vb_station_round();
    if (vb_border_take()) {
        vb_station_round();
        worked = true;
    }
    if (vb_station_unlock()) {
        atomic_fetch_or(&vb_self.record->doorbell, 1);
    }
    if (worked) {
        atomic_store_explicit(&duty.worked_ns, vb_now_ns(), memory_order_relaxed);
    }
    return worked;
}

static bool poll_at_border(void)
{
    const bool worked = vb_station_try_lock() && work_at_border();
    /* Sending to another machine may take longer than a poller's lapse. */
    atomic_store_explicit(&duty.polled_ns, vb_max(duty.polled_ns, duty.worked_ns),
                          memory_order_relaxed);
    return worked;
}

bool vb_packets_poll_now(void)
{
    const uint64_t now_ns = vb_now_ns();
    atomic_store_explicit(&duty.polled_ns, now_ns, memory_order_relaxed);
    if (VB_UNLIKELY(!vb_self.record->is_watched) && now_ns > duty.sleeps_until_ns) {
        vb_self.record->is_watched = true;
        vb_service_wake_by(now_ns + look_in_ns);
    }
    if (VB_UNLIKELY(vb_border_is_busy(now_ns)) && vb_self.record->is_watched) {
        return poll_at_border();
    }
    return is_called_for(now_ns) && try_a_round();
}

void vb_packets_after_completion(void)
{
    if (duty.polled_ns < duty.leaves_until_ns && vb_self.record->is_watched) {
        /* The service thread still looks in once, which covers the timers until then. */
        vb_self.record->is_watched = false;
        vb_border_leave();
        if (is_owed_work()) {
            vb_doorbell_ring(vb_self.record);
        }
    }
}

void vb_packets_before_sleep(void)
{
    if (vb_packets_are_about) {
        duty.sleeps_until_ns = vb_now_ns() + habit_ns;
        if (vb_self.record->is_watched && atomic_exchange(&vb_self.record->is_watched, false)) {
            vb_process_alert(vb_self.record, VB_ATTEND_PACKETS);
        }
    }
}

static void stop_watching(uint64_t now_ns)
{
    vb_self.record->is_watched = false;
    if (is_owed_work()) {
        duty.leaves_until_ns = now_ns + habit_ns;
    }
}

/* It neither yields nor waits for the lock, since on a busy core a sleeper is woken sooner than a
 * thread that has given way is run. It soon leaves for its other duties. Gives when to return. */
static uint64_t work_a_spell(uint64_t start_ns)
{
    const struct vb_process_record *record = vb_self.record;
    uint64_t now_ns = start_ns;
    do {
        const bool at_border = vb_border_is_busy(now_ns);
        const bool is_idle = !is_called_for(now_ns);
        if (is_idle && (now_ns < duty.polled_ns + look_in_ns ||
                        now_ns > duty.worked_ns + (at_border ? linger_at_border_ns : linger_ns))) {
            vb_border_leave();
            return vb_station.next_wake_ns;
        }
        if (is_idle && !at_border) {
            vb_cpu_relax();
        } else if (!vb_station_try_lock()) {
            vb_border_leave();
            return now_ns + look_in_ns;
        } else if (!at_border) {
            vb_station_round();
            duty.worked_ns = vb_now_ns();
            if (vb_station_unlock()) {
                atomic_fetch_or(&vb_self.record->doorbell, 1);
            }
        } else if (!work_at_border() && vb_border_awaits_relay()) {
            sched_yield();
        }
        now_ns = vb_now_ns();
    } while (now_ns < start_ns + look_in_ns && !record->is_watched &&
             (record->attention & VB_ATTEND_COMPLETIONS) == 0);
    return now_ns;
}

uint64_t vb_packets_serve(void)
{
    if (!is_needed()) {
        return VB_NEVER;
    }
    vb_ask_for_prompt_wakings();
    const uint64_t now_ns = vb_now_ns();
    if (vb_fabric_spans_machines(vb_self.fabric) && vb_self.fabric->relay == 0 &&
        vb_station_lock()) {
        vb_border_close();
        vb_duty_leave_station();
    }
    if (bell_has_rung()) {
        begin();
    }
    if (vb_self.record->is_watched) {
        const bool is_polling = now_ns < duty.polled_ns + poll_lapse_ns || vb_station.lock.held;
        if (is_polling && now_ns < duty.worked_ns + quiet_ns) {
            return now_ns + look_in_ns;
        }
        stop_watching(now_ns);
    }
    const uint64_t due_ns = work_a_spell(now_ns);
    if (now_ns >= duty.worked_ns + quiet_ns) {
        vb_packets_are_about = false;
    }
    return due_ns;
}

static void catch_up_and_leave(void)
{
    /* Enough to empty a lane of large frames. */
    const unsigned most_rounds = 8;
    for (unsigned round = 0; round < most_rounds && vb_station_round(); round++) {
    }
    vb_duty_leave_station();
}

void vb_packets_catch_up(void)
{
    if (is_needed() && vb_station_lock()) {
        catch_up_and_leave();
    }
}

/* The service thread may have completed the last receive, and be about to acknowledge it. The wait
 * is bounded, since a signal handler may exit while its own thread has the station. */
__attribute__((destructor)) static void catch_up_at_exit(void)
{
    const uint64_t end_ns = vb_now_ns() + quiet_ns;
    while (vb_station_has_started() && vb_now_ns() < end_ns) {
        if (vb_station_try_lock()) {
            vb_border_leave();
            catch_up_and_leave();
            return;
        }
        sched_yield();
    }
}

void vb_packets_release(struct vb_qp *qp)
{
    if (!vb_station_has_started() || !vb_station_lock()) {
        return;
    }
    struct vb_engines *engines = vb_engines_of(qp->number);
    if (qp->sends.sender != NULL) {
        vb_sender_destroy(qp->sends.sender);
    }
    if (engines->receiver != NULL) {
        vb_receiver_destroy(engines->receiver);
        engines->receiver = NULL;
    }
    vb_duty_leave_station();
}

void vb_packets_forget(void)
{
    vb_packets_are_about = false;
    vb_border_close();
    vb_station_forget();
    vb_lanes_forget();
    vb_courses_forget();
    vb_latecomers_forget();
}
