/* The UDP sockets of this machine's hosts, on a fabric that spans machines. The daemon only keeps
 * them; the relay and the members use them. */
#pragma once

#include "live/fabric/state.h"

/* Gives a socket for each host, with -1 for those of other machines; or NULL. */
int *vb_tunnel_open(struct vb_fabric *fabric, struct vb_error *error);
