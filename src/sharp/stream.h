/* A group's operations, as one stream of pieces. */
#pragma once

#include "sharp/group.h"

/* When a member abstains, the operation changes nobody's output, and sets `was_void` for all. */
int vb_stream_start(struct vb_sharp_group *group, struct vb_operation operation, uint64_t *ticket);
