/* A frame from another machine enters this one's copy of the fabric: it is captured and counted
 * there, and a link that is down there stops it. One thread at a time may use these. */
#pragma once

#include "live/packet/lane.h"
#include "live/tunnel/arrivals.h"

/* `host` is the one that it came to. `deliver` is called for each queue pair that it is for. */
void vb_admit(const struct vb_incoming *incoming, uint32_t host,
              void (*deliver)(const struct vb_incoming *incoming, struct vb_envelope envelope));

/* The relay hands the connection manager's frames to the daemon. NULL when nobody takes it. */
struct vb_lane *vb_admission_lane(struct vb_envelope envelope);
/* The lane must have room. */
void vb_admission_pass(struct vb_lane *lane, const struct vb_incoming *incoming,
                       struct vb_envelope envelope);

/* Ends a batch: shows what was passed to its receivers, and what was admitted to the counters. */
void vb_admission_settle(void);
