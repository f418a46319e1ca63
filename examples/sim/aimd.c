/* A congestion-control plugin: the window grows by a packet in each round trip, and shrinks by a
 * quarter in a round trip that saw a mark. */
#include <verbena/cc.h>

struct aimd {
    double window_bytes;
    uint64_t next_cut_ps;
};

static void start(struct vb_cc_flow *flow, uint64_t now_ps)
{
    struct aimd *state = vb_cc_state(flow);
    *state = (struct aimd){.window_bytes = vb_cc_bdp_bytes(&flow->path), .next_cut_ps = now_ps};
    flow->window_bytes = (uint64_t)state->window_bytes;
}

static void on_ack(struct vb_cc_flow *flow, const struct vb_cc_ack *ack)
{
    struct aimd *state = vb_cc_state(flow);
    const double packet = flow->path.mtu_bytes;
    if (!ack->marked) {
        state->window_bytes += packet * (double)ack->acked_bytes / state->window_bytes;
    } else if (ack->now_ps >= state->next_cut_ps && state->window_bytes > 2 * packet) {
        state->window_bytes *= 0.75;
        state->next_cut_ps =
            ack->now_ps + (ack->rtt_ps != 0 ? ack->rtt_ps : flow->path.base_rtt_ps);
    }
    flow->window_bytes = (uint64_t)state->window_bytes;
}

const struct vb_cc_algorithm verbena_cc = {
    .version = VB_CC_VERSION,
    .state_bytes = sizeof(struct aimd),
    .name = "aimd",
    .start = start,
    .on_ack = on_ack,
};
