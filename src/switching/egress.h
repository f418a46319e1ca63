/* What an output queue does to a packet: admit, trim or drop it, mark it, and stamp its load. The
 * driver owns the queue itself. */
#pragma once

#include "base/compiler.h"
#include "switching/chance.h"
#include "wire/packet.h"

struct vb_egress_policy {
    uint64_t limit_bytes; /* UINT64_MAX where credits or pauses bound the queue. */
    bool trims;
    /* The chance of a mark rises from 0 to `mark_chance` between these depths, and is 1 beyond.
     * For FECN they are equal; UINT64_MAX turns marking off. */
    uint64_t mark_from_bytes;
    uint64_t mark_all_bytes;
    double mark_chance;
};

enum vb_admission {
    VB_ADMITTED,
    VB_TRIMMED, /* The packet has lost its payload, and goes ahead of data. */
    VB_DROPPED,
};

static inline enum vb_admission vb_egress_admit(const struct vb_egress_policy *policy,
                                                uint64_t queued_bytes, uint32_t wire_bytes,
                                                struct vb_packet *packet)
{
    if (VB_LIKELY(queued_bytes + wire_bytes <= policy->limit_bytes)) {
        return VB_ADMITTED;
    }
    if (!policy->trims || packet->payload_bytes == 0) {
        return VB_DROPPED;
    }
    packet->payload_bytes = 0;
    packet->flags |= VB_PACKET_TRIMMED;
    return VB_TRIMMED;
}

/* For a data packet, with the depth of the queue that it joins or leaves. True if it marked. */
static inline bool vb_egress_mark(const struct vb_egress_policy *policy, uint64_t queued_bytes,
                                  struct vb_random *random, struct vb_packet *packet)
{
    if (VB_LIKELY(queued_bytes <= policy->mark_from_bytes)) {
        return false;
    }
    if (queued_bytes < policy->mark_all_bytes) {
        const double rise = (double)(queued_bytes - policy->mark_from_bytes) /
                            (double)(policy->mark_all_bytes - policy->mark_from_bytes);
        if (!vb_chance(random, rise * policy->mark_chance)) {
            return false;
        }
    }
    packet->flags |= VB_PACKET_MARKED;
    return true;
}

/* A port's use of its link, averaged over about one base round trip. Starts as zeros. */
struct vb_telemetry {
    uint64_t busy_until_ps;
    double utilization;
};

struct vb_departure {
    uint64_t now_ps;
    uint64_t serialization_ps;
    uint64_t backlog_ps; /* How long the queue behind the packet takes to send. */
    uint64_t base_rtt_ps;
};

/* HPCC's measure of a link (Li et al., SIGCOMM 2019). The switch works it out and keeps the
 * path's maximum, so that a packet carries one number and not a record for each hop. */
static inline void vb_egress_stamp(struct vb_telemetry *port, struct vb_departure departure,
                                   struct vb_packet *packet)
{
    const double period = (double)departure.base_rtt_ps;
    const uint64_t idle_ps = departure.now_ps - vb_min(departure.now_ps, port->busy_until_ps);
    const double elapsed = (double)(idle_ps + departure.serialization_ps);
    const double busy = (double)departure.serialization_ps;
    port->utilization = elapsed >= period
                            ? busy / elapsed
                            : port->utilization * (1 - elapsed / period) + busy / period;
    port->busy_until_ps = departure.now_ps + departure.serialization_ps;

    const double load = port->utilization + (double)departure.backlog_ps / period;
    packet->load = (uint16_t)vb_max(packet->load, vb_min((uint64_t)(load * VB_LOAD_ONE), 0xffff));
}
