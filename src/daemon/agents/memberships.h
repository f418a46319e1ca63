/* The multicast groups that processes have joined through librdmacm. As Linux does, the daemon asks
 * subnet administration for them, whoever runs it, and leaves when the last user has gone. */
#pragma once

#include "daemon/agents/caller.h"

/* Takes over the caller's descriptor. The answer follows that of the administrator. */
void vb_membership_begin(const struct vb_caller *caller, const struct vb_call *call);

/* Joins the port's groups again, on the loop's next turn: its manager may have forgotten them. */
void vb_memberships_renew(struct vb_agents *agents, uint32_t port);
