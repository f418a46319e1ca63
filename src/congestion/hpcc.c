/* HPCC (Li et al., SIGCOMM 2019): telemetry gives the busiest link's load, and the window is scaled
 * to bring that just under 1. The constants are the defaults of the authors' simulator
 * (alibaba-edu/High-Precision-Congestion-Control, run.py). */
#include "congestion/window.h"

#define TARGET_LOAD 0.95
#define ADDITIVE_SHARE (10e6 / 25e9) /* Of the line rate. */

struct hpcc {
    double reference_bytes; /* The window that ACKs scale. It changes once in a round trip. */
    double load;
    uint64_t load_ps;
    uint64_t round_left_bytes;
};

static double steer(struct vb_cc_flow *flow, double window_bytes)
{
    const double bdp = vb_cc_bdp_bytes(&flow->path);
    const double window = vb_clamp(window_bytes, ADDITIVE_SHARE * bdp, bdp);
    /* Pacing sets the rate; rounding the window down to whole packets would starve it. */
    flow->window_bytes = (uint64_t)window + 2 * flow->path.mtu_bytes;
    flow->rate_bps =
        window < bdp ? vb_cc_rate_bps(window, flow->path.base_rtt_ps) : flow->path.line_rate_bps;
    return window;
}

static void start(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct hpcc *state = vb_cc_state(flow);
    state->reference_bytes = steer(flow, vb_cc_bdp_bytes(&flow->path));
    state->load = TARGET_LOAD;
    state->load_ps = now_ps;
}

static void on_ack(struct vb_cc_flow *flow, const struct vb_cc_ack *ack)
{
    struct hpcc *state = vb_cc_state(flow);
    if (ack->load == 0) {
        return;
    }
    const double weight = vb_clamp(
        (double)(ack->now_ps - state->load_ps) / (double)vb_max(flow->path.base_rtt_ps, 1), 0, 1);
    state->load += weight * (ack->load - state->load);
    state->load_ps = ack->now_ps;

    const double window = steer(flow, state->reference_bytes * TARGET_LOAD / state->load +
                                          ADDITIVE_SHARE * vb_cc_bdp_bytes(&flow->path));
    if (ack->acked_bytes <= state->round_left_bytes) {
        state->round_left_bytes -= ack->acked_bytes;
        return;
    }
    state->reference_bytes = window;
    state->round_left_bytes = ack->flight_bytes;
}

const struct vb_cc_algorithm vb_cc_hpcc = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct hpcc),
    .needs = VB_CC_NEEDS_TELEMETRY,
    .name = "hpcc",
    .start = start,
    .on_ack = on_ack,
};
