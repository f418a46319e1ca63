#include "live/packet/admission.h"

#include "live/fabric/address.h"
#include "live/packet/addressee.h"
#include "live/packet/course.h"
#include "live/shared/claims.h"
#include "live/shared/passage.h"
#include "live/shared/tap.h"
#include "wire/mad/cm.h"

static struct {
    struct vb_heading heading;
    struct vb_traffic traffic;
    struct vb_lane *lane;
} unsettled;

static void count_traffic(void)
{
    if (unsettled.traffic.packets != 0) {
        vb_count_route(vb_self.arena, vb_self.fabric, unsettled.heading.port,
                       &vb_course_of(&unsettled.heading)->route, unsettled.traffic);
        unsettled.traffic = (struct vb_traffic){0};
    }
}

VB_COLD static void tap(const struct vb_incoming *incoming, const struct vb_heading *heading)
{
    struct vb_frame frame;
    const bool is_datagram =
        vb_frame_decode(incoming->frame, incoming->length, true, &frame) == VB_FRAME_GOOD &&
        (vb_opcode_traits(frame.packet.opcode) & VB_HAS_DETH) != 0;
    const uint32_t source_qp =
        is_datagram ? frame.packet.number
                    : vb_qp_record(vb_self.arena, incoming->outline.dest_qp)->peer_qpn;
    vb_tap(&vb_self.placement, heading, source_qp, incoming->frame, incoming->length);
}

static bool follow_route(const struct vb_incoming *incoming, uint32_t host)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    const struct vb_heading heading = {
        .dgid = incoming->adapter != VB_NO_ADAPTER
                    ? incoming->outline.route.destination
                    : vb_adapter_link_local(fabric, vb_fabric_host(fabric, host)->first_adapter),
        .port = vb_fabric_adapter(fabric, incoming->source)->port,
        .is_global = true};
    if (memcmp(&heading, &unsettled.heading, sizeof heading) != 0) {
        count_traffic();
        unsettled.heading = heading;
    }
    unsettled.traffic.bytes += vb_frame_traffic(fabric, incoming->length).bytes;
    unsettled.traffic.packets++;
    if (VB_UNLIKELY(vb_is_tapped(fabric))) {
        tap(incoming, &heading);
    }
    return vb_course_of(&heading)->route.adapter != VB_NO_ADAPTER;
}

void vb_admit(const struct vb_incoming *incoming, uint32_t host,
              void (*deliver)(const struct vb_incoming *incoming, struct vb_envelope envelope))
{
    if (!follow_route(incoming, host)) {
        return;
    }
    if (incoming->adapter != VB_NO_ADAPTER) {
        deliver(incoming, (struct vb_envelope){incoming->adapter, incoming->outline.dest_qp});
        return;
    }
    const struct vb_claim_subject members =
        vb_multicast_subject(VB_NO_ADAPTER, &incoming->outline.route.destination);
    for (struct vb_claim *member = NULL;
         (member = vb_claim_next(vb_self.arena, &members, member)) != NULL;) {
        if (vb_fabric_adapter(vb_self.fabric, member->adapter)->host == host) {
            deliver(incoming, (struct vb_envelope){member->adapter, member->value});
        }
    }
}

struct vb_lane *vb_admission_lane(struct vb_envelope envelope)
{
    return vb_lane_to(envelope.qpn == VB_CM_QPN ? vb_self.fabric->relay : vb_process_for(envelope));
}

void vb_admission_pass(struct vb_lane *lane, const struct vb_incoming *incoming,
                       struct vb_envelope envelope)
{
    if (unsettled.lane != NULL && unsettled.lane != lane) {
        vb_lane_publish(unsettled.lane);
    }
    unsettled.lane = lane;
    memcpy(vb_lane_reserve(lane, 0, 0), incoming->frame, incoming->length);
    vb_lane_commit(lane, incoming->length, envelope);
}

void vb_admission_settle(void)
{
    count_traffic();
    if (unsettled.lane != NULL) {
        vb_lane_publish(unsettled.lane);
        unsettled.lane = NULL;
    }
}
