/* The built-in manager's subnet administration (SA). InfiniBand vol. 1, chapter 15. */
#pragma once

#include "daemon/agents/core.h"

/* Answers a request, which is one datagram or a whole message. */
void vb_administrator_receive(struct vb_agents *agents, struct vb_datagram *request);
