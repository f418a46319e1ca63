/* Turns a plan into a fabric's state: its devices and their addresses, with the power still off. */
#pragma once

#include "daemon/daemon.h"

/* `network` is the N of 127.N.0.0/16. `file` is given the descriptor of the state. */
struct vb_fabric *vb_bring_up(const struct vb_fabric_plan *plan, uint32_t network, int *file,
                              struct vb_error *error);

/* Finds a network that no other fabric has, and holds it until this process ends. */
bool vb_reserve_network(const struct vb_fabric_plan *plan, uint32_t *network,
                        struct vb_error *error);
