#include "live/packet/latecomers.h"

#include "base/clock.h"
#include "live/packet/station.h"
#include "wire/frame.h"

#include <string.h>

static const uint64_t longest_hold_ns = 100 * VB_NS_PER_US;

static struct latecomer {
    uint32_t process; /* 0: this place is free. */
    uint32_t passes_left;
    uint32_t length;
    struct vb_envelope envelope;
    uint8_t bytes[VB_MAX_FRAME_BYTES];
} held[32];

static uint32_t held_count;
static struct vb_task timer;

/* A full lane loses it, as a faulty link might have. */
static void let_go(struct latecomer *late, struct vb_lane *lane)
{
    if (lane != NULL && vb_lane_has_room(lane, 1)) {
        memcpy(vb_lane_reserve(lane, 0, 0), late->bytes, late->length);
        vb_lane_commit(lane, late->length, late->envelope);
        vb_lane_publish(lane);
    }
    late->process = 0;
    held_count--;
}

static void let_all_go(VB_UNUSED struct vb_task *task)
{
    for (struct latecomer *late = held; held_count != 0; late++) {
        if (late->process != 0) {
            let_go(late, vb_lane_to(late->process));
        }
    }
}

bool vb_latecomer_hold(const struct vb_lane *lane, const struct vb_parcel *parcel,
                       uint32_t passed_by)
{
    if (held_count == VB_COUNT(held)) {
        return false;
    }
    if (timer.run == NULL) {
        vb_task_init(&timer, let_all_go);
    }
    if (held_count++ == 0) {
        vb_task_wake_at(&timer, vb_station.now_ns + longest_hold_ns);
    }
    struct latecomer *late = held;
    while (late->process != 0) {
        late++;
    }
    late->process = lane->process;
    late->passes_left = passed_by;
    late->length = parcel->length;
    late->envelope = parcel->envelope;
    memcpy(late->bytes, parcel->bytes, parcel->length);
    return true;
}

void vb_latecomers_pass(struct vb_lane *lane)
{
    for (struct latecomer *late = held; held_count != 0 && late < held + VB_COUNT(held); late++) {
        if (late->process == lane->process && --late->passes_left == 0) {
            let_go(late, lane);
        }
    }
}

void vb_latecomers_forget(void)
{
    for (struct latecomer *late = held; held_count != 0; late++) {
        held_count -= late->process != 0;
        late->process = 0;
    }
    timer.run = NULL;
}
