/* The queue pair of an id. These need the lock, and do nothing when the id has none. */
#pragma once

#include "compat/rdmacm/id.h"

#define VB_CM_PSN_MASK 0xffffffU

uint32_t vb_cm_qkey(const struct vb_cm_id *id);
/* Takes it to RTS, on the terms that the two ends have agreed. */
int vb_cm_queue_pair_connect(struct vb_cm_id *id);
int vb_cm_queue_pair_fail(struct vb_cm_id *id);
