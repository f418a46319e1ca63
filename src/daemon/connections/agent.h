/* The hosts' connection managers, for handshakes that must cross the fabric. To librdmacm the agent
 * looks like the other program; between adapters it speaks in management datagrams. */
#pragma once

#include "daemon/connections/carrier.h"

/* `folder` must last. NULL on failure. */
struct vb_carrier *vb_cm_agent_start(const char *folder, struct vb_loop *loop,
                                     struct vb_editor *editor, struct vb_error *error);
