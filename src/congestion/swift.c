/* A round-trip-time scheme after Swift (Kumar et al., SIGCOMM 2020): the window grows while the
 * round trip is under a target, and shrinks in proportion to the excess. The paper leaves its
 * constants to the deployment, so these are chosen. */
#include "congestion/window.h"

#define TARGET_RTTS 1.5      /* The target, in base round trips. */
#define INCREASE_PACKETS 1.0 /* In each round trip. */
#define DECREASE_GAIN 0.8
#define DEEPEST_CUT 0.5
#define LEAST_PACKETS 0.01
#define MOST_BDPS 1.5

struct swift {
    double window_bytes;
    uint64_t rtt_ps;
    uint64_t next_cut_ps;
};

static void steer(struct vb_cc_flow *flow, double window_bytes)
{
    struct swift *state = vb_cc_state(flow);
    const double mtu = flow->path.mtu_bytes;
    state->window_bytes =
        vb_clamp(window_bytes, LEAST_PACKETS * mtu, MOST_BDPS * vb_cc_bdp_bytes(&flow->path) + mtu);
    flow->window_bytes = (uint64_t)state->window_bytes;
    /* A window of less than a packet is a wait between packets. */
    flow->rate_bps = state->window_bytes < mtu ? vb_cc_rate_bps(state->window_bytes, state->rtt_ps)
                                               : flow->path.line_rate_bps;
}

static void cut(struct vb_cc_flow *flow, double share, uint64_t now_ps)
{
    struct swift *state = vb_cc_state(flow);
    if (now_ps >= state->next_cut_ps) {
        state->next_cut_ps = now_ps + state->rtt_ps;
        steer(flow, state->window_bytes * (1 - vb_clamp(share, 0, DEEPEST_CUT)));
    }
}

static void start(struct vb_cc_flow *flow, VB_UNUSED uint64_t now_ps)
{
    struct swift *state = vb_cc_state(flow);
    state->rtt_ps = flow->path.base_rtt_ps;
    steer(flow, MOST_BDPS * vb_cc_bdp_bytes(&flow->path) + flow->path.mtu_bytes);
}

static void on_ack(struct vb_cc_flow *flow, const struct vb_cc_ack *ack)
{
    struct swift *state = vb_cc_state(flow);
    state->rtt_ps = ack->rtt_ps != 0 ? ack->rtt_ps : state->rtt_ps;
    const double rtt = (double)state->rtt_ps;
    const double target = TARGET_RTTS * (double)flow->path.base_rtt_ps;
    const double mtu = flow->path.mtu_bytes;
    if (rtt <= target) {
        /* Below one packet it at most doubles, or a large incast would never settle. */
        const double step =
            state->window_bytes < mtu ? state->window_bytes / mtu : mtu / state->window_bytes;
        steer(flow, state->window_bytes + INCREASE_PACKETS * step * (double)ack->acked_bytes);
    } else if (ack->rtt_ps != 0) {
        cut(flow, DECREASE_GAIN * (rtt - target) / rtt, ack->now_ps);
    }
}

static void on_loss(struct vb_cc_flow *flow, VB_UNUSED enum vb_cc_loss kind,
                    VB_UNUSED uint64_t bytes, uint64_t now_ps)
{
    cut(flow, DEEPEST_CUT, now_ps);
}

const struct vb_cc_algorithm vb_cc_swift = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct swift),
    .name = "swift",
    .start = start,
    .on_ack = on_ack,
    .on_loss = on_loss,
};
