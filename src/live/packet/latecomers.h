/* Frames that a link has held back, so that others pass them. These need the station's lock. */
#pragma once

#include "live/packet/lane.h"

/* Keeps a copy until `passed_by` others have joined the lane, or for a moment if they do not come.
 * False when too many are held. */
bool vb_latecomer_hold(const struct vb_lane *lane, const struct vb_parcel *parcel,
                       uint32_t passed_by);
/* A frame has joined the lane. */
void vb_latecomers_pass(struct vb_lane *lane);

void vb_latecomers_forget(void);
