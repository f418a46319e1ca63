/* The hosts' addresses are on the loopback device of the daemon's network namespace. Containers
 * with namespaces of their own reach them through sockets that the daemon makes. */
#pragma once

#include "live/fabric/control.h"

/* Answers VB_REQUEST_SOCKET or VB_REQUEST_SOCKET_TABLE with a new descriptor. Gives an errno value
 * or 0. */
int vb_lend(const struct vb_request *request, int *descriptor);
