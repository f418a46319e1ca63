/* The words for the state of a port and of a link. */
#pragma once

#include "live/fabric/state.h"

/* "down", "init", "armed" or "active". */
const char *vb_port_state_name(const struct vb_port_state *state);

/* "down", "disabled", "impaired" or "degraded" at the first end of a link with a fault of its own;
 * else NULL. */
const char *vb_link_fault(const struct vb_fabric *fabric, uint32_t port);
