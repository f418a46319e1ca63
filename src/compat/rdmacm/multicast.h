/* The multicast groups that an id has joined. These need the lock. */
#pragma once

#include "compat/rdmacm/channel.h"

/* Attaches the id's queue pair, unless the id joined only to send. */
int vb_cm_attach_group(struct vb_cm_id *id, const struct vb_cm_group *group);
void vb_cm_forget_groups(struct vb_cm_id *id);
