/* The attributes that have files of their own. */
#pragma once

#include "daemon/agents/sma/sma.h"

enum {
    VB_ARBITRATION_ENTRIES = 8,
};

/* port_info.c */
vb_accessor vb_get_port_info, vb_set_port_info;

/* link_rates.c */
vb_accessor vb_get_vendor_port_info, vb_set_vendor_port_info;
/* The widths and speeds in the PortInfo of `port`. */
void vb_get_link_rates(const struct vb_access *access, uint32_t port);
bool vb_set_link_rates(const struct vb_access *access, uint32_t port);

/* tables.c */
vb_accessor vb_get_linear_block, vb_set_linear_block;
vb_accessor vb_get_multicast_block, vb_set_multicast_block;
vb_accessor vb_get_pkey_block, vb_set_pkey_block;
vb_accessor vb_get_lane_map, vb_set_lane_map;
vb_accessor vb_get_arbitration, vb_set_arbitration;
vb_accessor vb_get_guid_block;
