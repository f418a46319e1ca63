/* Polling and arming through verbs, for a completion queue whose completions go to a ring. As in
 * libmlx5, the library then reads the ring with a count of its own. */
#pragma once

#include "live/adapter/cq.h"

/* Other queues of the same context pass through unchanged. Needs the control lock. */
void vb_cq_poll_through_ring(struct vb_cq *cq);
