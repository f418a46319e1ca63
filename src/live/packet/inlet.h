/* Where frames come in: each is decoded, checked, and given to its queue pair's engine. */
#pragma once

#include "live/packet/lane.h"

/* Takes a batch from each lane. False when they were all empty. Needs the station's lock. */
bool vb_inlet_take(struct vb_lane *const *lanes, uint32_t count);
/* `queued_bytes` is how much waits for this process. */
void vb_inlet_take_one(const struct vb_parcel *parcel, uint64_t queued_bytes);
