/* An adapter's limits, which --limit may have lowered, and the refusals that a ConnectX's driver
 * makes because of the machine's settings. Verbena pins no pages and has its queues in ordinary
 * shared memory, so it makes those only when asked. Each check gives 0 or an errno value. */
#pragma once

#include "live/adapter/region.h"

uint64_t vb_device_limit(const struct vb_context *context, enum vb_limit limit);

/* `name` is what the program calls the value. */
int vb_check_size(const char *name, uint64_t value, const char *limit_name, uint64_t limit);
int vb_check_limit(const struct vb_context *context, enum vb_limit limit, const char *name,
                   uint64_t value);

/* These need the control lock. */

/* Whether this process may have one more such object on the adapter. */
int vb_check_room(const struct vb_context *context, enum vb_kind kind);
/* Whether `region` may have this range: by its size, and by the limit on locked memory. */
int vb_check_registration(const struct vb_region *region, struct vb_region_range range);
