/* Taking connections on the daemon's sockets. */
#pragma once

/* A non-blocking connection from a process of the daemon's own user, or -1. */
int vb_accept_own_user(int listener);
