/* Which process takes a frame. */
#pragma once

#include "live/packet/lane.h"

/* The one that has the queue pair, the relay for an adapter on another machine, or 0. */
uint32_t vb_process_for(struct vb_envelope envelope);
