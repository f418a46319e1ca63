/* InfiniBand's congestion control (annex A10): each BECN moves the flow one entry along a table of
 * delays between packets, and a timer moves it back. The specification leaves the table and the
 * timer to the congestion manager, so these are chosen. */
#include "congestion/algorithms.h"

#define LAST_INDEX 127
#define RATE_PER_ENTRY 0.95 /* The last entry is 0.15% of the line rate. */
#define TIMER_RTTS 10
/* It stands in for a switch's marking rate: a whole queue's BECNs must not stop the flow. */
#define STEPS_PER_RTT 4

struct infiniband {
    uint32_t index;
    uint64_t next_step_ps;
};

static void on_becn(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct infiniband *state = vb_cc_state(flow);
    if (state->index == LAST_INDEX || now_ps < state->next_step_ps) {
        return;
    }
    if (state->index++ == 0) {
        flow->timer_ps = now_ps + TIMER_RTTS * flow->path.base_rtt_ps;
    }
    state->next_step_ps = now_ps + flow->path.base_rtt_ps / STEPS_PER_RTT;
    flow->rate_bps = (uint64_t)((double)flow->rate_bps * RATE_PER_ENTRY);
}

static void on_ack(struct vb_cc_flow *flow, const struct vb_cc_ack *ack)
{
    if (ack->marked) {
        on_becn(flow, ack->now_ps);
    }
}

static void on_timer(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct infiniband *state = vb_cc_state(flow);
    if (--state->index == 0) {
        flow->rate_bps = flow->path.line_rate_bps;
        return;
    }
    flow->rate_bps = (uint64_t)((double)flow->rate_bps / RATE_PER_ENTRY);
    flow->timer_ps = now_ps + TIMER_RTTS * flow->path.base_rtt_ps;
}

const struct vb_cc_algorithm vb_cc_ib = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct infiniband),
    .name = "ib",
    .on_ack = on_ack,
    .on_cnp = on_becn,
    .on_timer = on_timer,
};
