/* What a node tells the subnet manager unasked. A trap is repeated until the manager represses
 * it. The built-in manager sees the state itself, and is sent none. */
#pragma once

#include "daemon/agents/core.h"

void vb_traps_init(struct vb_agents *agents);

/* These only take note: the trap leaves on the loop's next turn. `port` is an end port. */
void vb_trap_link_change(struct vb_agents *agents, uint32_t port);
void vb_trap_capability_change(struct vb_agents *agents, uint32_t port);
void vb_trap_bad_key(struct vb_agents *agents, const struct vb_datagram *offender);

void vb_trap_repress(struct vb_agents *agents, const struct vb_datagram *repression);
