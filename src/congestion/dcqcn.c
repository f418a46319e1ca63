/* DCQCN (Zhu et al., SIGCOMM 2015) as a ConnectX runs it: CNPs cut the rate, and a timer raises it.
 * [N] is NVIDIA's default in "DCQCN CC Parameters" (DOCA 3.4). [H] is the setting for vendors'
 * DCQCN in the HPCC authors' simulator (alibaba-edu/High-Precision-Congestion-Control, run.py). */
#include "congestion/window.h"

#define ALPHA_KEPT (1019.0 / 1024)          /* [N] dce_tcp_g */
#define ALPHA_PERIOD_PS UINT64_C(1000000)   /* [N] dce_tcp_rtt */
#define FIRST_ALPHA (1023.0 / 1024)         /* [N] initial_alpha_value */
#define CUT_PERIOD_PS UINT64_C(4000000)     /* [N] rate_reduce_monitor_period */
#define RAISE_PERIOD_PS UINT64_C(300000000) /* [H] */
#define FAST_RECOVERY_STEPS 1               /* [H] */
#define ADDITIVE_SHARE (5e6 / 25e9)         /* [H], of the line rate */
#define HYPER_SHARE (50e6 / 25e9)           /* [H] */
#define LEAST_RATE_BPS 1e8 /* Chosen: a packet in each period of the timer. [N] has 1 Mb/s. */

struct dcqcn {
    double target_bps;
    double alpha;
    uint64_t alpha_ps; /* When `alpha` was right. */
    uint64_t next_cut_ps;
    uint32_t raises; /* Since the last cut. */
};

static double power(double base, uint64_t exponent)
{
    double result = 1;
    for (; exponent != 0; exponent /= 2) {
        result *= exponent % 2 != 0 ? base : 1;
        base *= base;
    }
    return result;
}

static void on_cnp(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct dcqcn *state = vb_cc_state(flow);
    const double rate = (double)flow->rate_bps;
    if (state->target_bps == 0) {
        *state = (struct dcqcn){.target_bps = rate, .alpha = FIRST_ALPHA, .alpha_ps = now_ps};
    }
    /* Alpha decays in every period, and the last of them had a CNP. */
    const uint64_t periods = (now_ps - state->alpha_ps) / ALPHA_PERIOD_PS;
    if (periods != 0) {
        state->alpha = state->alpha * power(ALPHA_KEPT, periods) + (1 - ALPHA_KEPT);
        state->alpha_ps += periods * ALPHA_PERIOD_PS;
    }
    if (now_ps < state->next_cut_ps) {
        return;
    }
    /* Cuts in a row keep the target, so that the rate comes back quickly. */
    if (state->raises != 0) {
        state->target_bps = rate;
    }
    state->raises = 0;
    state->next_cut_ps = now_ps + CUT_PERIOD_PS;
    flow->rate_bps = (uint64_t)vb_clamp(rate * (1 - state->alpha / 2), LEAST_RATE_BPS, rate);
    flow->timer_ps = now_ps + RAISE_PERIOD_PS;
}

static void on_timer(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct dcqcn *state = vb_cc_state(flow);
    const double line = (double)flow->path.line_rate_bps;
    if (state->raises >= FAST_RECOVERY_STEPS) {
        const double share = state->raises == FAST_RECOVERY_STEPS ? ADDITIVE_SHARE : HYPER_SHARE;
        state->target_bps = vb_clamp(state->target_bps + share * line, 0, line);
    }
    state->raises++;
    flow->rate_bps = (uint64_t)(((double)flow->rate_bps + state->target_bps) / 2);
    if ((double)flow->rate_bps < line * (1 - ADDITIVE_SHARE)) {
        flow->timer_ps = now_ps + RAISE_PERIOD_PS;
        return;
    }
    flow->rate_bps = flow->path.line_rate_bps;
    state->target_bps = 0;
}

const struct vb_cc_algorithm vb_cc_dcqcn = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct dcqcn),
    .needs = VB_CC_NEEDS_CNP,
    .name = "dcqcn",
    .on_cnp = on_cnp,
    .on_timer = on_timer,
};
