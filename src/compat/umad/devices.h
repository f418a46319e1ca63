/* The host's devices, as libibumad's callers name and choose them. */
#pragma once

#include "live/fabric/state.h"

/* NULL outside a fabric. */
const struct vb_placement *vb_umad_placement(void);

/* The adapter that a name, which may be NULL, and a port number, which may be 0, stand for, or
 * VB_NO_ADAPTER. `needs_smi` leaves out those without subnet management's queue pair. */
uint32_t vb_umad_choose(const char *name, int port, bool needs_smi);
