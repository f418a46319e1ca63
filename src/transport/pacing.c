/* The requester's side of congestion control: it tells the algorithm, and obeys it. */
#include "transport/requester_parts.h"

#define LEAST_RATE_BPS UINT64_C(1000000)
/* An algorithm that never turns its timer off must not make a long-idle flow spin. */
#define MOST_TIMERS_AT_ONCE 1024

uint32_t vb_pacing_window(const struct vb_requester *requester)
{
    if (requester->cc == NULL) {
        return UINT32_MAX;
    }
    const uint64_t packets =
        requester->cc->window_bytes >> __builtin_ctz(vb_requester_mtu(requester));
    return (uint32_t)vb_min(vb_max(packets, 1), UINT32_MAX);
}

void vb_pacing_catch_up(struct vb_requester *requester, uint64_t now_ps)
{
    struct vb_cc_flow *flow = requester->cc;
    for (unsigned i = 1; flow != NULL && flow->timer_ps <= now_ps && i <= MOST_TIMERS_AT_ONCE;
         i++) {
        const uint64_t due_ps = i == MOST_TIMERS_AT_ONCE ? now_ps : flow->timer_ps;
        flow->timer_ps = VB_CC_NEVER;
        if (requester->settings->cc->on_timer != NULL) {
            requester->settings->cc->on_timer(flow, due_ps);
        }
    }
}

void vb_pacing_on_sent(struct vb_requester *requester, uint32_t payload_bytes, uint64_t now_ps)
{
    const struct vb_transport_settings *settings = requester->settings;
    struct vb_cc_flow *flow = requester->cc;
    if (flow == NULL) {
        return;
    }
    const uint32_t bytes = payload_bytes + settings->overhead_bytes;
    if (settings->cc->on_sent != NULL) {
        settings->cc->on_sent(flow, bytes, now_ps);
    }
    if (flow->rate_bps < flow->path.line_rate_bps) {
        const uint64_t from_ps =
            vb_max(requester->paced_ps, now_ps - vb_min(now_ps, settings->burst_ps));
        requester->paced_ps =
            from_ps + bytes * UINT64_C(8000000000000) / vb_max(flow->rate_bps, LEAST_RATE_BPS);
    }
}

void vb_pacing_on_answer(struct vb_requester *requester, const struct vb_packet *answer,
                         uint32_t packets, uint64_t rtt_ps, uint64_t now_ps)
{
    if (requester->cc == NULL || requester->settings->cc->on_ack == NULL) {
        return;
    }
    const uint64_t mtu = vb_requester_mtu(requester);
    const struct vb_cc_ack ack = {
        .now_ps = now_ps,
        .rtt_ps = rtt_ps,
        .acked_bytes = packets * mtu,
        .flight_bytes = vb_requester_flight(requester) * mtu,
        .load = (double)answer->load / VB_LOAD_ONE,
        /* A read's data comes towards us, so its marks are seen at first hand. */
        .marked = (answer->flags & VB_PACKET_ECHO) != 0 ||
                  ((answer->flags & VB_PACKET_MARKED) != 0 && answer->payload_bytes != 0),
    };
    requester->settings->cc->on_ack(requester->cc, &ack);
}

void vb_pacing_on_cnp(struct vb_requester *requester, uint64_t now_ps)
{
    const struct vb_transport_settings *settings = requester->settings;
    if (requester->cc == NULL || settings->cc->on_cnp == NULL) {
        settings->counters[VB_COUNT_RP_CNP_IGNORED]++;
        return;
    }
    settings->counters[VB_COUNT_RP_CNP_HANDLED]++;
    settings->cc->on_cnp(requester->cc, now_ps);
}

void vb_pacing_on_loss(struct vb_requester *requester, enum vb_cc_loss kind, uint32_t packets,
                       uint64_t now_ps)
{
    if (requester->cc != NULL && requester->settings->cc->on_loss != NULL) {
        requester->settings->cc->on_loss(requester->cc, kind,
                                         (uint64_t)packets * vb_requester_mtu(requester), now_ps);
    }
}
