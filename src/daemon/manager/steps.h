/* The steps of a sweep, for the files of this folder. */
#pragma once

#include "daemon/manager/manager.h"

/* Once, before the first sweep. Each fails if the fabric needs more than there are. */
bool vb_lids_assign(struct vb_manager *manager, struct vb_error *error);
bool vb_pkeys_check(const struct vb_manager *manager, struct vb_error *error);

/* Finds the links that are up, and a master for each part of a subnet that they join. */
void vb_discover(struct vb_manager *manager);
/* Addresses, P_Keys and lanes. */
void vb_ports_configure(struct vb_manager *manager);
void vb_ports_activate(struct vb_manager *manager);
void vb_gateways_update(struct vb_manager *manager);
/* Both give false when memory runs out. Flooding is Ethernet's multicast. */
bool vb_routes_update(struct vb_manager *manager);
bool vb_flooding_update(struct vb_manager *manager);
