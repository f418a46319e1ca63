/* Programmable congestion control. An algorithm is one C file that defines `verbena_cc`:
 *
 *     cc -shared -fPIC -O2 -I include mine.c -o mine.so
 *
 * It runs at the sender of each connection, in the simulator and on the live packet path alike.
 * Callbacks may run on several threads, for different flows: keep all state in the flow, and read
 * no clock. Times are picoseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VB_CC_VERSION 1
#define VB_CC_MAX_STATE_BYTES 1024
#define VB_CC_NEVER UINT64_MAX
#define VB_CC_UNLIMITED UINT64_MAX

struct vb_cc_path {
    uint64_t line_rate_bps;
    uint64_t base_rtt_ps; /* With every queue empty. */
    uint32_t mtu_bytes;
    uint32_t switches; /* How many the path crosses. */
};

struct vb_cc_flow {
    struct vb_cc_path path;

    /* The algorithm steers by writing these three. */
    uint64_t rate_bps;     /* Starts at the line rate. Less than 1 Mb/s counts as that. */
    uint64_t window_bytes; /* Starts unlimited. One packet may always be in flight. */
    uint64_t timer_ps;     /* When to call on_timer, once. Starts as never. */

    uint64_t state[]; /* `state_bytes` of zeros at the start. */
};

struct vb_cc_ack {
    uint64_t now_ps;
    uint64_t rtt_ps;       /* 0 when this acknowledgement timed no packet. */
    uint64_t acked_bytes;  /* Newly known to have arrived; each packet counts as one MTU. */
    uint64_t flight_bytes; /* Still on their way. */
    /* Telemetry from the path's busiest port: its queue over rate x base RTT, plus the share of
     * its rate in use. 0 without telemetry. */
    double load;
    bool marked; /* It echoes an ECN mark, or carries a BECN. */
};

enum vb_cc_loss {
    VB_CC_LOSS_GAP, /* Later packets arrived without it. */
    VB_CC_LOSS_TRIMMED,
    VB_CC_LOSS_TIMEOUT,
};

enum vb_cc_needs {
    VB_CC_NEEDS_CNP = 1,       /* Receivers answer marks with CNPs, and not with prompt ACKs. */
    VB_CC_NEEDS_TELEMETRY = 2, /* Switches stamp their load on packets. */
};

/* Any callback may be NULL. */
struct vb_cc_algorithm {
    uint32_t version; /* VB_CC_VERSION */
    uint32_t state_bytes;
    uint32_t needs;
    const char *name;
    void (*start)(struct vb_cc_flow *flow, uint64_t now_ps);
    void (*on_sent)(struct vb_cc_flow *flow, uint32_t bytes, uint64_t now_ps);
    void (*on_ack)(struct vb_cc_flow *flow, const struct vb_cc_ack *ack);
    void (*on_cnp)(struct vb_cc_flow *flow, uint64_t now_ps);
    void (*on_loss)(struct vb_cc_flow *flow, enum vb_cc_loss kind, uint64_t bytes, uint64_t now_ps);
    /* Runs before the flow's next event, with `now_ps` the time that was asked for. */
    void (*on_timer)(struct vb_cc_flow *flow, uint64_t now_ps);
};

__attribute__((visibility("default"))) extern const struct vb_cc_algorithm verbena_cc;

static inline void *vb_cc_state(struct vb_cc_flow *flow)
{
    return flow->state;
}

/* The bandwidth-delay product. */
static inline double vb_cc_bdp_bytes(const struct vb_cc_path *path)
{
    return (double)path->line_rate_bps * (double)path->base_rtt_ps / 8e12;
}
