/* Binding, and finding a peer's address and the route to it. These need the lock. */
#pragma once

#include "compat/rdmacm/id.h"

int vb_cm_bind(struct vb_cm_id *id, const struct sockaddr *address);
/* Takes the route from an array of struct ibv_path_data, in place of looking for it. */
int vb_cm_adopt_route(struct vb_cm_id *id, const void *paths, size_t length);
/* The time allowed for finding an address or a route is over. */
int vb_cm_give_up_seeking(struct vb_cm_id *id);
