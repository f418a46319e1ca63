#include "live/packet/inlet.h"

#include "live/adapter/route.h"
#include "live/packet/course.h"
#include "live/packet/receiver.h"
#include "live/packet/sender.h"
#include "live/shared/counters.h"
#include "switching/egress.h"
#include "transport/qp_state.h"

enum {
    BATCH_FRAMES = 2 * VB_BURST_FRAMES,
};

/* All that waits for this process stands for the last switch's output queue. One sender cannot
 * fill it past its own lane, just as it cannot outrun a link of its own rate. */
static const struct vb_egress_policy last_queue = {
    .mark_from_bytes = VB_LANE_BYTES, .mark_all_bytes = 8 * VB_LANE_BYTES, .mark_chance = 0.1};

static bool is_for(const struct vb_qp_record *record, struct vb_envelope envelope,
                   const struct vb_frame *frame)
{
    if (atomic_load(&record->number) != envelope.qpn ||
        !vb_qp_state_receives(atomic_load(&record->state)) || record->adapter != envelope.adapter ||
        !vb_pkeys_match(frame->address.pkey, vb_record_pkey(record))) {
        return false;
    }
    return record->type == IBV_QPT_UD ||
           vb_course_is_source(vb_record_heading(record), envelope.adapter, &frame->address);
}

void vb_inlet_take_one(const struct vb_parcel *parcel, uint64_t queued_bytes)
{
    static struct vb_random marking;
    const struct vb_envelope envelope = parcel->envelope;
    struct vb_frame frame;
    const enum vb_frame_verdict verdict = vb_frame_decode(
        parcel->bytes, parcel->length, vb_fabric_is_ethernet(vb_self.fabric), &frame);
    if (VB_UNLIKELY(verdict != VB_FRAME_GOOD)) {
        vb_count_event(
            vb_self.arena, envelope.adapter,
            verdict == VB_FRAME_BAD_ICRC ? VB_COUNT_RX_ICRC_ENCAPSULATED : VB_COUNT_MALFORMED, 1);
        return;
    }
    if (!is_for(vb_qp_record(vb_self.arena, envelope.qpn), envelope, &frame)) {
        return;
    }
    vb_station_count_for(envelope.adapter);
    if ((vb_opcode_traits(frame.packet.opcode) & VB_IS_ANSWER) != 0) {
        vb_sender_on_frame(envelope.qpn, &frame);
        return;
    }
    if (vb_station.defaults.cc != NULL &&
        vb_service_is_reliable(frame.packet.opcode & VB_SERVICE_MASK)) {
        vb_egress_mark(&last_queue, queued_bytes, &marking, &frame.packet);
    }
    vb_sender_before_reply(envelope.qpn);
    vb_receiver_on_frame(envelope, &frame);
}

bool vb_inlet_take(struct vb_lane *const *lanes, uint32_t count)
{
    uint64_t queued_bytes = 0;
    for (uint32_t i = 0; i < count; i++) {
        queued_bytes += vb_lane_look(lanes[i]);
    }
    for (uint32_t i = 0; i < count; i++) {
        struct vb_parcel parcel;
        for (uint32_t taken = 0; taken < BATCH_FRAMES && vb_lane_take(lanes[i], &parcel); taken++) {
            vb_inlet_take_one(&parcel, queued_bytes);
        }
    }
    return queued_bytes != 0;
}
