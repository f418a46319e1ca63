/* A port that a process has open: the daemon's side of its mailbox. */
#pragma once

#include "daemon/agents/caller.h"

/* Takes over the caller's descriptor, and answers the call. */
void vb_client_open(const struct vb_caller *caller);
