/* Each node's performance management agent. InfiniBand vol. 1, 16.1. */
#pragma once

#include "daemon/agents/core.h"

/* Answers a Get, or a Set, which resets the counters that it selects. */
void vb_performance_receive(struct vb_agents *agents, struct vb_datagram *datagram);
