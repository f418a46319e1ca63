/* Lossless links: InfiniBand's credits and Ethernet's priority pauses. Each structure serves one
 * virtual lane, or one priority, of one link. The driver carries the news across the cable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define VB_CREDIT_BYTES 64

/* The sender's view of the buffer at the far end. */
struct vb_credits {
    uint32_t blocks;
};

static inline uint32_t vb_credit_blocks(uint32_t wire_bytes)
{
    return (wire_bytes + VB_CREDIT_BYTES - 1) / VB_CREDIT_BYTES;
}

static inline struct vb_credits vb_credits_for(uint64_t buffer_bytes)
{
    return (struct vb_credits){(uint32_t)(buffer_bytes / VB_CREDIT_BYTES)};
}

/* False: the packet waits, since it may only leave when there is room for all of it. */
static inline bool vb_credits_take(struct vb_credits *credits, uint32_t wire_bytes)
{
    if (credits->blocks < vb_credit_blocks(wire_bytes)) {
        return false;
    }
    credits->blocks -= vb_credit_blocks(wire_bytes);
    return true;
}

/* The packet has left the far buffer. */
static inline void vb_credits_return(struct vb_credits *credits, uint32_t wire_bytes)
{
    credits->blocks += vb_credit_blocks(wire_bytes);
}

struct vb_pfc_policy {
    uint32_t pause_bytes;
    uint32_t resume_bytes;
    uint32_t headroom_bytes; /* Beyond `pause_bytes`. */
};

/* What came in by one port and is still in the switch. Starts as zeros. */
struct vb_pfc {
    uint32_t bytes;
    bool has_paused;
};

enum vb_pfc_action {
    VB_PFC_NOTHING,
    VB_PFC_PAUSE,
    VB_PFC_RESUME,
    VB_PFC_DROP, /* The headroom was too small. */
};

/* What still arrives after a pause: a round trip of the cable, the packet that crossed the
 * threshold, and one that each end had begun. */
static inline uint64_t vb_pfc_headroom_bytes(uint64_t rate_bps, uint64_t one_way_ps,
                                             uint32_t largest_wire_bytes)
{
    return (uint64_t)((double)rate_bps * (double)one_way_ps / 4e12) + 3 * largest_wire_bytes;
}

static inline enum vb_pfc_action vb_pfc_on_arrival(const struct vb_pfc_policy *policy,
                                                   struct vb_pfc *ingress, uint32_t wire_bytes)
{
    if ((uint64_t)ingress->bytes + wire_bytes >
        (uint64_t)policy->pause_bytes + policy->headroom_bytes) {
        return VB_PFC_DROP;
    }
    ingress->bytes += wire_bytes;
    if (ingress->has_paused || ingress->bytes <= policy->pause_bytes) {
        return VB_PFC_NOTHING;
    }
    ingress->has_paused = true;
    return VB_PFC_PAUSE;
}

static inline enum vb_pfc_action vb_pfc_on_departure(const struct vb_pfc_policy *policy,
                                                     struct vb_pfc *ingress, uint32_t wire_bytes)
{
    ingress->bytes -= wire_bytes;
    if (!ingress->has_paused || ingress->bytes > policy->resume_bytes) {
        return VB_PFC_NOTHING;
    }
    ingress->has_paused = false;
    return VB_PFC_RESUME;
}
