#include "live/packet/border.h"

#include "base/clock.h"
#include "live/packet/addressee.h"
#include "live/packet/admission.h"
#include "live/packet/inlet.h"
#include "live/packet/station.h"
#include "live/tunnel/departures.h"
#include "live/tunnel/loan.h"

#include <unistd.h>

enum {
    BENCH_BYTES = (VB_MAX_FRAME_BYTES / VB_CACHE_LINE + 3) * VB_CACHE_LINE,
};

static const uint64_t busy_ns = 20 * VB_NS_PER_MS;
/* After a frame for another process: the relay serves several better than one of them would. */
static const uint64_t shy_ns = 500 * VB_NS_PER_MS;
/* An acknowledgement costs a send of its own, unless it can wait this long for the program's reply.
 */
static const uint64_t reply_ns = 40 * VB_NS_PER_US;

struct tunnel {
    struct vb_departures departures;
    struct vb_arrivals arrivals;
    _Alignas(VB_CACHE_LINE) uint8_t benches[VB_DEPARTURES_MAX][BENCH_BYTES];
};

static struct {
    struct tunnel *tunnel;
    _Atomic uint64_t busy_until_ns;
    _Atomic uint64_t shy_until_ns;
    uint32_t fresh_frames; /* Since the last call for a flush. */
    uint64_t ack_ns;
    atomic_bool has_lone_ack;
    bool expects_replies;
    bool has_caught_up; /* With what others read before the present loan. */
    bool is_open;
} border;

static struct vb_socket_loan *own_loan(void)
{
    return vb_socket_loan(vb_self.arena, vb_self.placement.host);
}

VB_COLD static bool fetch_socket(void)
{
    if (border.tunnel == NULL && (border.tunnel = vb_sparse_array(sizeof *border.tunnel)) == NULL) {
        return false;
    }
    struct vb_arrivals *arrivals = &border.tunnel->arrivals;
    border.is_open =
        vb_arrivals_open(arrivals, &vb_self.placement, vb_self.arena, vb_self.placement.host);
    border.tunnel->departures = (struct vb_departures){
        .fabric = vb_self.fabric, .arena = vb_self.arena, .socket = arrivals->socket};
    return border.is_open;
}

bool vb_border_open(void)
{
    return border.is_open || (vb_self.fabric->relay != 0 &&
                              !vb_self.fabric->settings.tunnel.is_sealed && fetch_socket());
}

static void note_traffic(void)
{
    atomic_store_explicit(&border.busy_until_ns, vb_station.now_ns + busy_ns, memory_order_relaxed);
}

uint8_t *vb_border_reserve(uint32_t header_bytes)
{
    return border.tunnel->benches[border.tunnel->departures.count] +
           vb_round_up(header_bytes, VB_CACHE_LINE) - header_bytes;
}

/* One GSO send has one hop limit, and only its last datagram may be shorter. */
static void pair_with_reply(struct vb_departure both[2])
{
    struct vb_departure ack = both[0];
    const bool goes_last = ack.length < both[1].length;
    if (ack.peer == both[1].peer) {
        ack.hop_limit = both[1].hop_limit;
        both[!goes_last] = both[1];
        both[goes_last] = ack;
    }
}

void vb_border_send(uint8_t *frame, uint32_t length, const struct vb_route_header *route,
                    uint32_t adapter, bool is_ack)
{
    struct vb_departures *batch = &border.tunnel->departures;
    const struct vb_departure departure =
        vb_departure_of(vb_self.fabric, frame, length, route, vb_self.placement.host,
                        vb_fabric_adapter(vb_self.fabric, adapter)->host);
    vb_departures_add(batch, &departure);
    if (border.has_lone_ack) {
        pair_with_reply(batch->waiting);
    }
    border.has_lone_ack = is_ack && batch->count == 1;
    if (is_ack) {
        border.ack_ns = vb_station.now_ns;
    } else if (vb_station.now_ns < border.ack_ns + reply_ns) {
        border.expects_replies = true;
    }
    border.fresh_frames++;
    note_traffic();
}

uint64_t vb_border_flush(bool more_follows)
{
    const bool streams = more_follows && border.fresh_frames >= VB_BURST_FRAMES;
    border.fresh_frames = 0;
    if (!border.is_open || streams) {
        return VB_NEVER;
    }
    if (border.has_lone_ack && border.expects_replies && vb_self.record->is_watched) {
        if (vb_station.now_ns < border.ack_ns + reply_ns) {
            return border.ack_ns + reply_ns;
        }
        border.expects_replies = false;
    }
    border.has_lone_ack = false;
    vb_departures_flush(&border.tunnel->departures);
    return VB_NEVER;
}

bool vb_border_holds_ack(void)
{
    return atomic_load_explicit(&border.has_lone_ack, memory_order_relaxed);
}

bool vb_border_is_busy(uint64_t now_ns)
{
    return now_ns < atomic_load_explicit(&border.busy_until_ns, memory_order_relaxed) &&
           now_ns > atomic_load_explicit(&border.shy_until_ns, memory_order_relaxed);
}

/* Frames must keep their order, so those that the relay has passed on come first. */
static bool may_read(void)
{
    const enum vb_loan_answer answer = vb_loan_take(own_loan(), vb_self.id, vb_station.now_ns);
    if (answer != VB_LOAN_RENEWED || !border.has_caught_up) {
        border.has_caught_up = answer != VB_LOAN_REFUSED &&
                               !atomic_load(&own_loan()->relay_is_reading) &&
                               atomic_load(&vb_self.record->doorbell) == 0 && !vb_lanes_have_more();
    }
    return border.has_caught_up;
}

static void deliver(const struct vb_incoming *incoming, struct vb_envelope envelope)
{
    if (vb_process_for(envelope) == vb_self.id) {
        vb_inlet_take_one(&(struct vb_parcel){incoming->frame, incoming->length, envelope}, 0);
        return;
    }
    struct vb_lane *lane = vb_admission_lane(envelope);
    if (lane == NULL) {
        return;
    }
    if (lane->process != vb_self.fabric->relay) {
        border.shy_until_ns = vb_station.now_ns + shy_ns;
    }
    if (vb_lane_has_room(lane, 1)) {
        vb_admission_pass(lane, incoming, envelope);
    } else {
        vb_count_datagrams(vb_self.arena, VB_TUNNEL_OVERFLOWED, 1);
    }
}

bool vb_border_take(void)
{
    /* While an acknowledgement waits, a look would only delay the reply. */
    if (!border.is_open || border.has_lone_ack) {
        return false;
    }
    const bool has_news = may_read() && vb_arrivals_fetch(&border.tunnel->arrivals);
    vb_loan_shorten(own_loan(), vb_self.id, vb_station.now_ns);
    if (!has_news) {
        return false;
    }
    struct vb_arrivals *arrivals = &border.tunnel->arrivals;
    struct vb_datagram datagram;
    struct vb_incoming incoming;
    while (vb_arrivals_next(arrivals, &datagram)) {
        if (vb_arrivals_unpack(arrivals, &datagram, &incoming)) {
            vb_admit(&incoming, arrivals->host, deliver);
        }
    }
    vb_admission_settle();
    note_traffic();
    if (border.shy_until_ns > vb_station.now_ns) {
        vb_border_leave();
    }
    return true;
}

bool vb_border_awaits_relay(void)
{
    return atomic_load_explicit(&own_loan()->relay_is_reading, memory_order_relaxed);
}

void vb_border_leave(void)
{
    if (border.busy_until_ns != 0) {
        vb_loan_return(own_loan(), vb_self.id);
    }
}

void vb_border_close(void)
{
    if (border.is_open) {
        close(border.tunnel->departures.socket);
        border.is_open = false;
        border.busy_until_ns = 0;
        border.has_lone_ack = false;
    }
}
