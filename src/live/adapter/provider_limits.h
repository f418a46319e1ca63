/* Refusals that a ConnectX's driver makes because of the machine's settings. Verbena pins no pages
 * and has its queues in ordinary shared memory, so it makes them only for programs that ask. */
#pragma once

#include "live/adapter/region.h"

/* False if MLX_CQ_ALLOC_TYPE or its like insists on huge pages, and there are none. */
bool vb_queue_pages_exist(enum vb_kind kind);

/* False if VERBENA_ENFORCE_MEMLOCK is 1, and giving `region` this range would pass RLIMIT_MEMLOCK.
 * Needs the control lock. */
bool vb_may_pin(const struct vb_region *region, struct vb_region_range range);
