#include "live/packet/outlet.h"

#include "live/adapter/flood.h"
#include "live/fabric/address.h"
#include "live/packet/addressee.h"
#include "live/packet/border.h"
#include "live/packet/latecomers.h"
#include "live/shared/claims.h"
#include "live/shared/passage.h"
#include "live/shared/tap.h"

enum {
    /* A frame, its duplicate, and a late one that they let go. */
    ROOM_FOR_ONE = 3,
    ROOM_FOR_MULTICAST = VB_BURST_FRAMES,
};

/* For frames that are not built in a lane. */
static _Alignas(VB_CACHE_LINE) uint8_t workbench[VB_MAX_FRAME_BYTES];

void vb_outlet_open(struct vb_outlet *outlet, const struct vb_heading *heading,
                    const struct vb_origin *origin, uint32_t qpn)
{
    outlet->course = vb_course_of(heading);
    outlet->address = vb_course_address(outlet->course, origin);
    outlet->envelope = (struct vb_envelope){outlet->course->route.adapter, qpn};
    outlet->source_qpn = origin->qpn;
    /* Faults repeat and reorder frames in a lane, which then leads to the relay. */
    outlet->crosses_border = vb_adapter_is_remote(vb_self.fabric, outlet->envelope.adapter) &&
                             !outlet->course->is_impaired && vb_border_open();
    outlet->lane = outlet->crosses_border ? NULL : vb_lane_to(vb_process_for(outlet->envelope));
    outlet->traffic = (struct vb_traffic){0};
}

bool vb_outlet_has_room(struct vb_outlet *outlet)
{
    if (VB_LIKELY(outlet->lane == NULL || vb_lane_has_room(outlet->lane, ROOM_FOR_ONE))) {
        return true;
    }
    vb_lane_publish(outlet->lane);
    if (!vb_lane_is_stuck(outlet->lane, vb_station.now_ns)) {
        return false;
    }
    outlet->lane = NULL;
    return true;
}

uint8_t *vb_outlet_begin(struct vb_outlet *outlet, const struct vb_packet *packet)
{
    const uint32_t header_bytes = vb_frame_header_bytes(&outlet->address, packet);
    outlet->frame = outlet->lane != NULL
                        ? vb_lane_reserve(outlet->lane, header_bytes, packet->payload_bytes)
                    : outlet->crosses_border ? vb_border_reserve(header_bytes)
                                             : workbench;
    return outlet->frame + header_bytes;
}

/* Every frame that a queue pair sends is made here, once, as it leaves its port. */
static uint32_t emit(struct vb_outlet *outlet, const struct vb_packet *packet)
{
    const uint32_t length = vb_frame_encode(&outlet->address, packet, outlet->frame);
    if (VB_UNLIKELY(vb_is_tapped(vb_self.fabric))) {
        vb_tap(&vb_self.placement, &outlet->course->heading, outlet->source_qpn, outlet->frame,
               length);
    }
    return length;
}

/* The draws follow from the links' seeds and from how many frames this process has sent. */
static struct vb_fate draw_fate(const struct vb_course *course, const struct vb_packet *packet,
                                struct vb_random *random)
{
    static uint64_t frames;
    random->state = vb_random_next(&(struct vb_random){course->seed + frames++});
    return vb_transit(course->hops, course->route.hop_count, packet->payload_bytes, random);
}

/* The frame is in the lane's reserved place. */
static void arrive(struct vb_outlet *outlet, uint32_t length, struct vb_fate fate,
                   struct vb_random *random)
{
    struct vb_lane *lane = outlet->lane;
    const uint32_t bth =
        vb_frame_header_bytes(&outlet->address, &(struct vb_packet){0}) - VB_BTH_BYTES;
    if (fate.is_duplicated) {
        const uint8_t *original = outlet->frame;
        vb_lane_commit(lane, length, outlet->envelope);
        outlet->frame = memcpy(vb_lane_reserve(lane, 0, 0), original, length);
    }
    if (fate.is_corrupt) {
        /* From the BTH to the ICRC, since only a link's own check would guard the rest. */
        vb_corrupt(outlet->frame + bth,
                   length - bth - (outlet->address.is_ethernet ? 0 : VB_VCRC_BYTES), random);
    }
    const struct vb_parcel parcel = {outlet->frame, length, outlet->envelope};
    if (fate.passed_by == 0 || !vb_latecomer_hold(lane, &parcel, fate.passed_by)) {
        vb_lane_commit(lane, length, outlet->envelope);
        vb_latecomers_pass(lane);
    }
}

void vb_outlet_send(struct vb_outlet *outlet, const struct vb_packet *packet)
{
    const struct vb_course *course = outlet->course;
    const uint32_t length = emit(outlet, packet);
    const struct vb_traffic traffic = vb_frame_traffic(vb_self.fabric, length);
    if (VB_UNLIKELY(course->route.router_lid != 0)) {
        vb_frame_readdress(outlet->frame, course->route.dlid, course->route.router_lid);
    }
    if (VB_UNLIKELY(course->is_impaired ||
                    packet->payload_bytes > vb_mtu_bytes(course->route.mtu))) {
        struct vb_random random;
        const struct vb_fate fate = draw_fate(course, packet, &random);
        if (fate.end != VB_TRANSIT_ARRIVES) {
            vb_count_fate(vb_self.arena, vb_self.fabric, &course->route, fate, traffic);
            return;
        }
        if (outlet->lane != NULL) {
            arrive(outlet, length, fate, &random);
        }
    } else if (outlet->lane != NULL) {
        vb_lane_commit(outlet->lane, length, outlet->envelope);
    } else if (outlet->crosses_border) {
        vb_border_send(outlet->frame, length, &outlet->address.route, outlet->envelope.adapter,
                       (packet->opcode & VB_OPERATION_MASK) == VB_OP_ACK);
    }
    outlet->traffic.bytes += traffic.bytes;
    outlet->traffic.packets++;
}

void vb_outlet_close(struct vb_outlet *outlet)
{
    if (outlet->lane != NULL) {
        vb_lane_publish(outlet->lane);
    }
    if (outlet->traffic.packets != 0) {
        vb_count_route(vb_self.arena, vb_self.fabric, outlet->course->heading.port,
                       &outlet->course->route, outlet->traffic);
    }
}

static bool is_crowded(struct vb_lane *lane)
{
    return lane != NULL && !vb_lane_has_room(lane, ROOM_FOR_MULTICAST) &&
           !vb_lane_is_stuck(lane, vb_station.now_ns);
}

struct vb_lane *vb_outlet_crowded_member(const union ibv_gid *group)
{
    const struct vb_claim_subject members = vb_multicast_subject(VB_NO_ADAPTER, group);
    for (struct vb_claim *member = NULL;
         (member = vb_claim_next(vb_self.arena, &members, member)) != NULL;) {
        struct vb_lane *lane = vb_lane_to(atomic_load(&member->owner));
        if (is_crowded(lane)) {
            return lane;
        }
    }
    struct vb_lane *to_relay = vb_lane_to(vb_self.fabric->relay);
    return is_crowded(to_relay) ? to_relay : NULL;
}

struct multicast {
    struct vb_flood flood;
    struct vb_outlet *outlet;
    const struct vb_packet *packet;
    uint32_t length;
    void (*used)(const struct vb_qp *qp, const struct vb_lane *lane);
};

/* A copy meets the faults of the unicast route to its member. */
static void send_copy(const struct vb_flood *flood, uint32_t adapter, uint32_t qpn)
{
    const struct multicast *multicast = VB_CONTAINER(flood, const struct multicast, flood);
    const uint32_t from = flood->ah->heading.port;
    const uint32_t to = vb_fabric_adapter(vb_self.fabric, adapter)->port;
    const struct vb_heading heading = {.dgid = vb_port_gid(vb_self.fabric, to),
                                       .port = from,
                                       .dlid = vb_route_first_lid(vb_self.fabric, from, to),
                                       .is_global = true};
    struct vb_random random;
    const struct vb_fate fate = draw_fate(vb_course_of(&heading), multicast->packet, &random);
    struct vb_outlet copy = {.address = multicast->outlet->address, .envelope = {adapter, qpn}};
    copy.lane = vb_lane_to(vb_process_for(copy.envelope));
    if (fate.end == VB_TRANSIT_ARRIVES && copy.lane != NULL &&
        vb_lane_has_room(copy.lane, ROOM_FOR_ONE)) {
        copy.frame = memcpy(vb_lane_reserve(copy.lane, 0, 0), workbench, multicast->length);
        arrive(&copy, multicast->length, fate, &random);
        vb_lane_publish(copy.lane);
        multicast->used(flood->qp, copy.lane);
    }
}

void vb_outlet_multicast(struct vb_outlet *outlet, const struct vb_packet *packet,
                         const struct vb_qp *qp, const struct vb_ah *ah,
                         void (*used)(const struct vb_qp *qp, const struct vb_lane *lane))
{
    const uint32_t length = emit(outlet, packet);
    struct multicast multicast = {.flood = {.qp = qp,
                                            .ah = ah,
                                            .traffic = vb_frame_traffic(vb_self.fabric, length),
                                            .deliver = send_copy},
                                  .outlet = outlet,
                                  .packet = packet,
                                  .length = length,
                                  .used = used};
    vb_flood_group(&multicast.flood);
    /* Only its own machine knows a host's groups, so the relay sends a copy to each. */
    struct vb_lane *to_relay = vb_lane_to(vb_self.fabric->relay);
    if (to_relay != NULL && vb_lane_has_room(to_relay, 1)) {
        memcpy(vb_lane_reserve(to_relay, 0, 0), workbench, length);
        vb_lane_commit(to_relay, length, (struct vb_envelope){VB_NO_ADAPTER, VB_MULTICAST_QPN});
        vb_lane_publish(to_relay);
        used(qp, to_relay);
    }
}
