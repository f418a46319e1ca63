/* Turns a plan into a fabric's state: names, addresses and active ports. */
#pragma once

#include "daemon/daemon.h"

/* `reservation` is given a descriptor that keeps other fabrics off this one's IP addresses for as
 * long as it stays open. */
struct vb_fabric *vb_bring_up(const char *folder, const struct vb_fabric_plan *plan,
                              int *reservation, struct vb_error *error);
