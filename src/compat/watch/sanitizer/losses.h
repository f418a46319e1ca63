/* Memory that is taken away from requests in flight. */
#pragma once

#include "compat/watch/tracked.h"

/* These need the lock. */
void vb_check_deregistration(const struct vb_tracked *region, vb_site site);
/* For a completion that shows that a message has come to `qp`. */
void vb_check_arrival(const struct vb_tracked *qp);

/* Until it is true, there is no need for that. */
extern atomic_bool vb_receives_were_lost;
