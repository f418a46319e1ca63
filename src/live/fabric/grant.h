/* Which of its host's devices a process is shown. A container may be given just one. */
#pragma once

#include "live/fabric/state.h"

/* The host, with only the device that VB_ENV_DEVICE names if that is set; with none, and a warning,
 * if it has no such device. */
struct vb_host vb_host_as_granted(const struct vb_fabric *fabric, uint32_t host);
