#include "live/packet/station.h"

#include "base/clock.h"
#include "congestion/algorithms.h"
#include "live/packet/border.h"
#include "live/packet/inlet.h"
#include "live/process/visit.h"
#include "live/shared/counters.h"
#include "wire/crc.h"

#define PS_PER_NS UINT64_C(1000)
#define PS_PER_US (1000 * PS_PER_NS)
/* RoCE on a ConnectX-5 was seen resending after 2, 4, 8 and 16 ms, whatever the timeout. */
#define ADAPTIVE_PS (2000 * PS_PER_US)

/* A receiver that dies or is stopped sends no notice. */
static const uint64_t second_look_ns = 20 * VB_NS_PER_MS;

struct vb_station vb_station;

static struct {
    atomic_bool has_started;
    atomic_bool has_failed;
    uint64_t origin_ns;
    struct vb_list ready;
    struct vb_list timed;
    struct vb_task *_Atomic handed_in;
    uint32_t counted_adapter;
    uint64_t counts[VB_TRANSPORT_COUNTERS];
} own;

/* Times are looser than an adapter's, since a round takes tens of microseconds. */
static struct vb_transport_settings default_settings(const struct vb_cc_algorithm *cc)
{
    return (struct vb_transport_settings){
        .window = VB_WINDOW_PACKETS,
        .counters = own.counts,
        .timer_divisor = vb_self.fabric->settings.timer_divisor,
        .ack_every = VB_BURST_FRAMES,
        .reorder_ps = 20 * PS_PER_US,
        .adaptive_ps = vb_fabric_is_ethernet(vb_self.fabric) ? ADAPTIVE_PS : 0,
        .burst_ps = 200 * PS_PER_US,
        .cc = cc == &vb_cc_none ? NULL : cc,
        .sends_cnps = (cc->needs & VB_CC_NEEDS_CNP) != 0,
        .cnp_interval_ps = 4 * PS_PER_US};
}

static bool set_up(struct vb_error *error)
{
    const struct vb_cc_algorithm *cc = vb_cc_find(vb_self.fabric->settings.congestion, error);
    if (cc == NULL || !vb_crc32_load(error)) {
        return false;
    }
    vb_station.engines = vb_sparse_array(VB_QP_SLOTS * sizeof *vb_station.engines);
    vb_station.defaults = default_settings(cc);
    vb_station.next_wake_ns = VB_NEVER;
    own.origin_ns = vb_now_ns();
    vb_list_init(&own.ready);
    vb_list_init(&own.timed);
    return vb_station.engines != NULL || vb_fail_errno(error, "cannot start the packet path");
}

bool vb_station_start(void)
{
    while (VB_UNLIKELY(!own.has_started && !own.has_failed)) {
        if (!vb_spin_try(&vb_station.lock)) {
            sched_yield();
            continue;
        }
        struct vb_error error;
        if (!own.has_started && !own.has_failed && !set_up(&error)) {
            vb_error_report(&error);
            own.has_failed = true;
        }
        own.has_started = !own.has_failed;
        vb_spin_unlock(&vb_station.lock);
    }
    return own.has_started;
}

bool vb_station_has_started(void)
{
    return own.has_started;
}

void vb_station_forget(void)
{
    memset(&vb_station, 0, sizeof vb_station);
    memset(&own, 0, sizeof own);
}

bool vb_station_try_lock(void)
{
    struct vb_visitor *visitor = vb_visitor();
    if (visitor == NULL || atomic_load_explicit(&vb_station.lock.held, memory_order_relaxed) ||
        !vb_spin_try(&vb_station.lock)) {
        return false;
    }
    vb_station.visitor = visitor;
    vb_station.now_ns = vb_now_ns();
    return true;
}

bool vb_station_lock(void)
{
    for (unsigned round = 0; vb_visitor() != NULL; vb_back_off(&round)) {
        if (vb_station_try_lock()) {
            return true;
        }
    }
    return false;
}

static void settle_counts(void)
{
    for (unsigned counter = 0; counter < VB_TRANSPORT_COUNTERS; counter++) {
        if (own.counts[counter] != 0) {
            vb_count_event(vb_self.arena, own.counted_adapter, counter, own.counts[counter]);
            own.counts[counter] = 0;
        }
    }
}

bool vb_station_unlock(void)
{
    const bool has_more = !vb_list_is_empty(&own.ready) || vb_lanes_have_more();
    const uint64_t flush_ns = vb_border_flush(has_more);
    if (flush_ns < vb_station.next_wake_ns) {
        vb_station.next_wake_ns = flush_ns;
    }
    settle_counts();
    vb_spin_unlock(&vb_station.lock);
    return has_more;
}

void vb_station_count_for(uint32_t adapter)
{
    if (adapter != own.counted_adapter) {
        settle_counts();
        own.counted_adapter = adapter;
    }
}

uint64_t vb_station_now_ps(void)
{
    return (vb_station.now_ns - own.origin_ns) * PS_PER_NS;
}

uint64_t vb_station_time_ns(uint64_t ps)
{
    return ps == VB_NEVER ? VB_NEVER : own.origin_ns + ps / PS_PER_NS + 1;
}

void vb_task_init(struct vb_task *task, void (*run)(struct vb_task *task))
{
    *task = (struct vb_task){.run = run};
    vb_list_init(&task->queued);
    vb_list_init(&task->timed);
}

void vb_task_make_ready(struct vb_task *task)
{
    vb_list_remove(&task->queued);
    vb_list_append(&own.ready, &task->queued);
}

void vb_task_make_urgent(struct vb_task *task)
{
    vb_list_remove(&task->queued);
    vb_list_append(own.ready.next, &task->queued);
}

void vb_task_hand_in(struct vb_task *task)
{
    if (!atomic_exchange(&task->is_handed_in, true)) {
        task->next_handed_in = atomic_load(&own.handed_in);
        while (!atomic_compare_exchange_weak(&own.handed_in, &task->next_handed_in, task)) {
        }
        vb_doorbell_ring(vb_self.record);
    }
}

static void take_handed_in(void)
{
    struct vb_task *task = own.handed_in != NULL ? atomic_exchange(&own.handed_in, NULL) : NULL;
    while (task != NULL) {
        struct vb_task *next = task->next_handed_in;
        atomic_store(&task->is_handed_in, false);
        vb_task_make_ready(task);
        task = next;
    }
}

/* The earliest time is only ever lowered here, so a scan may find nothing due. */
void vb_task_wake_at(struct vb_task *task, uint64_t wake_ns)
{
    task->wake_ns = wake_ns;
    if (wake_ns == VB_NEVER) {
        vb_list_remove(&task->timed);
    } else if (vb_list_is_empty(&task->timed)) {
        vb_list_append(&own.timed, &task->timed);
    }
    if (wake_ns < vb_station.next_wake_ns) {
        vb_station.next_wake_ns = wake_ns;
    }
}

void vb_task_await(struct vb_task *task, struct vb_lane *lane, uint64_t head_seen)
{
    vb_list_remove(&task->queued);
    vb_lane_ask_for_notice(lane);
    vb_list_append(vb_lane_has_served(lane, head_seen + 1) ? &own.ready : &lane->waiters,
                   &task->queued);
    vb_task_wake_at(task, vb_station.now_ns + second_look_ns);
}

void vb_task_cancel(struct vb_task *task)
{
    take_handed_in();
    vb_list_remove(&task->queued);
    vb_list_remove(&task->timed);
}

static void wake_timed(void)
{
    uint64_t next_ns = VB_NEVER;
    VB_LIST_EACH (link, &own.timed) {
        struct vb_task *task = VB_CONTAINER(link, struct vb_task, timed);
        if (task->wake_ns <= vb_station.now_ns) {
            vb_list_remove(link);
            vb_task_make_ready(task);
        } else {
            next_ns = vb_min(next_ns, task->wake_ns);
        }
    }
    vb_station.next_wake_ns = next_ns;
}

/* A task that makes itself ready again waits for the next round. */
static bool run_ready(void)
{
    struct vb_list end;
    vb_list_append(&own.ready, &end);
    const bool any = own.ready.next != &end;
    while (own.ready.next != &end) {
        struct vb_task *task = VB_CONTAINER(own.ready.next, struct vb_task, queued);
        vb_list_remove(&task->queued);
        task->run(task);
    }
    vb_list_remove(&end);
    return any;
}

bool vb_station_round(void)
{
    static struct vb_lane *lanes[VB_PROCESS_SLOTS];
    const uint32_t count = vb_lanes_rung(lanes);
    for (uint32_t i = 0; i < count; i++) {
        VB_LIST_EACH (link, &lanes[i]->waiters) {
            vb_task_make_ready(VB_CONTAINER(link, struct vb_task, queued));
        }
    }
    const bool took_frames = vb_inlet_take(lanes, count);
    take_handed_in();
    if (vb_station.now_ns >= vb_station.next_wake_ns) {
        wake_timed();
    }
    const bool ran_tasks = run_ready();
    for (uint32_t i = 0; i < count; i++) {
        vb_lane_release(lanes[i]);
    }
    return took_frames || ran_tasks;
}
