/* Moving rsockets on, and waiting for them. */
#pragma once

#include "compat/rdmacm/rsocket/socket.h"

/* Takes in the completions and events that wait, and sends what they make due. */
void vb_rs_progress(struct vb_rsocket *socket);

/* These let go of the lock while they wait, and give EBADF if the socket was closed meanwhile. */
int vb_rs_await(struct vb_rsocket *socket, short events);
/* Until anything at all has happened to the socket. */
int vb_rs_await_change(struct vb_rsocket *socket);
/* Also serves this process's listeners, since the peer may be one of them. */
int vb_rs_await_connection(struct vb_rsocket *socket);
/* Until all sends have completed or failed. */
void vb_rs_drain(struct vb_rsocket *socket);

/* Without a lock: takes a descriptor that is being closed out of all repoll sets. True if it was
 * itself such a set. */
bool vb_rs_epoll_forget(int fd);
