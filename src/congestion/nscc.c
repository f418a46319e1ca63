/* NSCC, Ultra Ethernet's sender-side scheme. It reads a mark and the queueing delay together: both
 * high, it cuts; neither, it grows fast; delay alone means that the queue is draining; a mark alone
 * is one bad path among many. The constants are those of the consortium's reference simulator
 * (ultraethernet/uet-htsim, uec.cpp), for a fabric that trims. */
#include "congestion/window.h"

#define REFERENCE_BDP_BYTES 150e3 /* 100 Gb/s for 12 us. Increases scale from these two. */
#define REFERENCE_RTT_PS 12e6
#define TARGET_RTTS 0.75 /* The target delay, in base round trips. */
#define MOST_BDPS 1.5
#define PROPORTIONAL_PACKETS 4.0
#define FAIR_PACKETS 5.0
#define STEADY_PACKETS 0.15
#define FAST_GAIN 0.25
#define IDLE_DELAY_PS 1e6
#define DECREASE_GAIN 0.8
#define DEEPEST_CUT 0.5
#define DELAY_WEIGHT 0.0125
#define UNMARKED_DELAY_RTTS 0.25 /* What a long delay counts as when it came without a mark. */
#define ADAPT_TARGETS 4.0        /* Quick adapt takes this much delay, or a loss, */
#define ADAPT_SHARE 0.125        /* and less than this of the largest window delivered. */

struct nscc {
    double window_bytes;
    double delay_ps; /* The last that was measured. */
    double mean_delay_ps;
    uint64_t idle_bytes; /* Acknowledged in a row with no queue on the path. */
    uint64_t next_cut_ps;
    uint64_t next_steady_ps;
    uint64_t period_end_ps;
    uint64_t period_bytes;
    uint64_t ignored_bytes; /* Still in flight from before the last quick adapt. */
    uint64_t flight_bytes;
    bool wants_to_adapt;
};

static double target_ps(const struct vb_cc_flow *flow)
{
    return TARGET_RTTS * (double)flow->path.base_rtt_ps;
}

static double most_bytes(const struct vb_cc_flow *flow)
{
    return MOST_BDPS * vb_cc_bdp_bytes(&flow->path);
}

static void steer(struct vb_cc_flow *flow, double window_bytes)
{
    struct nscc *state = vb_cc_state(flow);
    state->window_bytes = vb_clamp(window_bytes, flow->path.mtu_bytes, most_bytes(flow));
    flow->window_bytes = (uint64_t)state->window_bytes;
}

/* In heavy congestion the window drops at once to what the last period delivered. True when the
 * signal needs no other answer. */
static bool adapt_quickly(struct vb_cc_flow *flow, bool congested, uint64_t bytes, uint64_t now_ps)
{
    struct nscc *state = vb_cc_state(flow);
    state->ignored_bytes -= vb_min(state->ignored_bytes, bytes);
    if (congested && state->ignored_bytes != 0) {
        return true;
    }
    if (now_ps <= state->period_end_ps) {
        return false;
    }
    const bool adapts =
        state->period_end_ps != 0 &&
        (state->wants_to_adapt || state->delay_ps > ADAPT_TARGETS * target_ps(flow)) &&
        (double)state->period_bytes < ADAPT_SHARE * most_bytes(flow);
    if (adapts) {
        steer(flow, (double)state->period_bytes);
        state->ignored_bytes = state->flight_bytes;
        state->wants_to_adapt = false;
    }
    state->period_bytes = 0;
    state->period_end_ps = now_ps + flow->path.base_rtt_ps + (uint64_t)target_ps(flow);
    return adapts;
}

static double increase_bytes(struct vb_cc_flow *flow, uint64_t acked_bytes, double scale)
{
    struct nscc *state = vb_cc_state(flow);
    const double room_ps = target_ps(flow) - state->delay_ps;
    state->idle_bytes = state->delay_ps < IDLE_DELAY_PS ? state->idle_bytes + acked_bytes : 0;
    if (room_ps > 0 && (double)state->idle_bytes > state->window_bytes) {
        return FAST_GAIN * scale * (double)acked_bytes;
    }
    const double packets =
        room_ps > 0 ? PROPORTIONAL_PACKETS * room_ps / REFERENCE_RTT_PS : FAIR_PACKETS;
    return packets * scale * flow->path.mtu_bytes * (double)acked_bytes / state->window_bytes;
}

static void decrease(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct nscc *state = vb_cc_state(flow);
    const double excess_ps = state->mean_delay_ps - target_ps(flow);
    state->idle_bytes = 0;
    if (excess_ps > 0 && now_ps >= state->next_cut_ps) {
        const double share = DECREASE_GAIN * excess_ps / state->mean_delay_ps;
        steer(flow, state->window_bytes * (1 - vb_clamp(share, 0, DEEPEST_CUT)));
        state->next_cut_ps = now_ps + flow->path.base_rtt_ps;
    }
}

static void average_delay(struct nscc *state, double delay_ps)
{
    state->mean_delay_ps += DELAY_WEIGHT * (delay_ps - state->mean_delay_ps);
}

static void on_ack(struct vb_cc_flow *flow, const struct vb_cc_ack *ack)
{
    struct nscc *state = vb_cc_state(flow);
    const uint64_t base_ps = flow->path.base_rtt_ps;
    if (ack->rtt_ps != 0) {
        state->delay_ps = (double)(ack->rtt_ps - vb_min(ack->rtt_ps, base_ps));
    }
    const bool is_late = state->delay_ps >= target_ps(flow);
    average_delay(state, is_late && !ack->marked ? UNMARKED_DELAY_RTTS * (double)base_ps
                                                 : state->delay_ps);
    state->period_bytes += ack->acked_bytes;
    state->flight_bytes = ack->flight_bytes;
    if (adapt_quickly(flow, ack->marked, ack->acked_bytes, ack->now_ps)) {
        return;
    }
    const double scale = vb_cc_bdp_bytes(&flow->path) / REFERENCE_BDP_BYTES;
    if (!ack->marked) {
        steer(flow, state->window_bytes + increase_bytes(flow, ack->acked_bytes, scale));
    } else if (is_late) {
        decrease(flow, ack->now_ps);
    }
    if (ack->now_ps >= state->next_steady_ps) {
        steer(flow, state->window_bytes + STEADY_PACKETS * scale * flow->path.mtu_bytes);
        state->next_steady_ps = ack->now_ps + base_ps;
    }
}

static void on_loss(struct vb_cc_flow *flow, VB_UNUSED enum vb_cc_loss kind, uint64_t bytes,
                    uint64_t now_ps)
{
    struct nscc *state = vb_cc_state(flow);
    average_delay(state, (double)flow->path.base_rtt_ps);
    state->wants_to_adapt = true;
    if (!adapt_quickly(flow, true, bytes, now_ps)) {
        steer(flow, state->window_bytes - (double)bytes);
    }
}

static void start(struct vb_cc_flow *flow, VB_UNUSED uint64_t now_ps)
{
    steer(flow, most_bytes(flow));
}

const struct vb_cc_algorithm vb_cc_nscc = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct nscc),
    .name = "nscc",
    .start = start,
    .on_ack = on_ack,
    .on_loss = on_loss,
};
