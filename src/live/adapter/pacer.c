#include "live/adapter/pacer.h"

#include "base/clock.h"
#include "live/adapter/backlog.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/path.h"
#include "live/adapter/route.h"
#include "transport/qp_state.h"
#include "transport/responder.h"
#include "wire/sizes.h"

#include <stdlib.h>

enum {
    TICKS_PER_NS = 16,
    TURN_NS = 100000,
    LONGEST_TURN_NS = 1000000,
    LEAD_NS = 2 * TURN_NS,
    LEAST_TURN_BYTES = 4096,
};

/* One request's way. */
struct passage {
    struct vb_route route; /* That of its payload. It has no hops on an unpaced fabric. */
    double limit_ticks_per_byte;
    uint32_t length;
    uint64_t wire_bytes;
};

bool vb_pacer_start(struct vb_qp *qp)
{
    if (qp->sends.pacer == NULL) {
        qp->sends.pacer = calloc(1, sizeof(struct vb_pacer) +
                                        qp->attr.cap.max_send_wr * sizeof(struct vb_timing));
    }
    return qp->sends.pacer != NULL;
}

void vb_pacer_rebook(struct vb_pacer *pacer, uint32_t kept)
{
    *pacer = (struct vb_pacer){
        .carried = kept, .booked = kept, .limit_ticks = vb_now_ns() * TICKS_PER_NS};
}

static double ticks_per_byte(uint64_t bits_per_second)
{
    return 8.0 * TICKS_PER_NS * VB_NS_PER_S / (double)bits_per_second;
}

static double ticks_per_byte_at(uint32_t port)
{
    const struct vb_fabric *fabric = vb_self.fabric;
    /* A link that has just gone down may have no rate. */
    const uint64_t bits_per_second = vb_link_data_bps(vb_port_state(fabric, port)->rate);
    return bits_per_second == 0 ? 0 : ticks_per_byte(bits_per_second) * fabric->settings.time_scale;
}

static void plan(struct vb_qp *qp, const struct ibv_send_wr *request, struct passage *passage)
{
    const bool datagram = qp->type == IBV_QPT_UD;
    const bool reads = request->opcode == IBV_WR_RDMA_READ;
    passage->length = (uint32_t)vb_request_length(request);
    passage->limit_ticks_per_byte = qp->attr.rate_limit == 0 || reads
                                        ? 0
                                        : ticks_per_byte(qp->attr.rate_limit * UINT64_C(1000));

    if (vb_request_is_dynamic(qp, request)) {
        vb_dc_connect(qp, request);
    }
    const bool answered = !datagram && vb_qp_has_route(qp);
    const struct vb_heading *heading = datagram            ? &vb_ah_of(request->wr.ud.ah)->heading
                                       : reads && answered ? &qp->record->back.heading
                                                           : &qp->record->out.heading;
    const uint32_t overhead =
        vb_packet_overhead(vb_fabric_is_ethernet(vb_self.fabric), heading->is_global) +
        (datagram ? VB_DETH_BYTES : 0);
    const uint32_t packets = datagram ? 1 : vb_packet_count(passage->length, qp->attr.path_mtu);
    passage->wire_bytes = vb_round_up(passage->length, 4) + (uint64_t)packets * overhead;

    passage->route.hop_count = 0;
    passage->route.cable_cm = 0;
    if (vb_self.fabric->settings.paced && !vb_request_is_local(request->opcode)) {
        vb_heading_trace(vb_self.fabric, heading, &passage->route);
    }
}

/* The fastest link sets it, so that all who share a slower one get the same number of bytes. */
static uint64_t turn_bytes(const struct passage *passage)
{
    double slowest = passage->limit_ticks_per_byte;
    double fastest = passage->route.hop_count == 0 ? slowest : ticks_per_byte(1);
    for (uint32_t hop = 0; hop < passage->route.hop_count; hop++) {
        const double ticks = ticks_per_byte_at(passage->route.hops[hop]);
        slowest = ticks > slowest ? ticks : slowest;
        fastest = ticks < fastest ? ticks : fastest;
    }
    if (fastest == 0) {
        return UINT32_MAX;
    }
    return vb_max(LEAST_TURN_BYTES, vb_min((uint64_t)(TURN_NS * TICKS_PER_NS / fastest),
                                           (uint64_t)(LONGEST_TURN_NS * TICKS_PER_NS / slowest)));
}

static uint64_t book_port(uint32_t port, uint64_t ready_ticks, uint64_t bytes)
{
    _Atomic uint64_t *booked = &vb_port_totals(vb_self.arena, port)->booked_ticks;
    const uint64_t duration = (uint64_t)((double)bytes * ticks_per_byte_at(port) + 0.5);
    uint64_t before = atomic_load(booked);
    uint64_t after = 0;
    do {
        after = vb_max(before, ready_ticks) + duration;
    } while (!atomic_compare_exchange_weak(booked, &before, after));
    return after;
}

static void book_bytes(struct vb_pacer *pacer, const struct passage *passage, uint64_t posted_ns,
                       uint64_t bytes)
{
    /* Links before the bottleneck may run ahead of it, as far as buffers would let them. */
    const uint64_t slack = (uint64_t)LEAD_NS * TICKS_PER_NS;
    const uint64_t ready = vb_max(posted_ns * TICKS_PER_NS + slack, pacer->end_ticks) - slack;
    pacer->limit_ticks = vb_max(pacer->limit_ticks, posted_ns * TICKS_PER_NS) +
                         (uint64_t)((double)bytes * passage->limit_ticks_per_byte);
    pacer->end_ticks = vb_max(pacer->end_ticks, pacer->limit_ticks);
    for (uint32_t hop = 0; hop < passage->route.hop_count; hop++) {
        pacer->end_ticks =
            vb_max(pacer->end_ticks, book_port(passage->route.hops[hop], ready, bytes));
    }
    pacer->turn_bytes_left -= bytes;
    pacer->bytes_booked += bytes;
}

static void set_times(const struct vb_qp *qp, const struct passage *passage,
                      struct vb_timing *timing)
{
    const uint64_t delay_ns = (uint64_t)((double)(passage->route.cable_cm * VB_CABLE_PS_PER_CM) *
                                         vb_self.fabric->settings.time_scale / 1000);
    timing->length = passage->length;
    timing->arrival_ns = qp->sends.pacer->end_ticks / TICKS_PER_NS + delay_ns;
    /* An unacknowledged request keeps its buffer until it arrives, since it is only read then. */
    timing->completion_ns = timing->arrival_ns + (vb_qp_type_is_reliable(qp->type) ? delay_ns : 0);
}

uint64_t vb_pacer_book(struct vb_qp *qp, uint64_t now_ns)
{
    struct vb_pacer *pacer = qp->sends.pacer;
    struct passage passage;
    while (pacer->booked != qp->sends.posted - qp->sends.executed) {
        const uint64_t end_ns = pacer->end_ticks / TICKS_PER_NS;
        if (pacer->turn_bytes_left == 0 && end_ns > now_ns + LEAD_NS) {
            return end_ns - LEAD_NS;
        }
        plan(qp, vb_backlog_request(qp, pacer->booked), &passage);
        if (pacer->turn_bytes_left == 0) {
            pacer->turn_bytes_left = turn_bytes(&passage);
        }
        struct vb_timing *timing = vb_timing_of(qp, pacer->booked);
        const uint64_t unbooked =
            passage.wire_bytes - vb_min(passage.wire_bytes, pacer->bytes_booked);
        book_bytes(pacer, &passage, timing->posted_ns, vb_min(unbooked, pacer->turn_bytes_left));
        if (pacer->bytes_booked >= passage.wire_bytes) {
            set_times(qp, &passage, timing);
            pacer->bytes_booked = 0;
            pacer->booked++;
        }
    }
    return VB_NEVER;
}
