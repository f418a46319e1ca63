/* Memory that is taken away from requests in flight. */
#pragma once

#include "compat/watch/tracked.h"

/* Needs the lock. */
void vb_check_deregistration(const struct vb_tracked *region, vb_site site);
