/* A process in another network namespace than the daemon's, as in a container, has a loopback
 * device of its own, on which no other host listens. It borrows the daemon's sockets. */
#pragma once

#include "live/fabric/control.h"

/* Where that is needed, and `socket` is not yet bound, puts one of the daemon's in its place, with
 * the same flags and options. `protocol` is IPPROTO_TCP or IPPROTO_UDP. */
void vb_borrow_socket(int socket, int protocol);

/* The kernel's table of the sockets in the namespace that has the hosts' addresses, or -1. */
int vb_open_socket_table(enum vb_socket_kind kind);
