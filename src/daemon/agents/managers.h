/* Subnet managers that run as programs. A port shows IsSM while one holds its issm device open. */
#pragma once

#include "daemon/agents/caller.h"

/* Takes over the caller's descriptor. If the port has a manager, the call fails with EAGAIN, or
 * `waits` for its turn. */
void vb_manager_claim(const struct vb_caller *caller, bool waits);
