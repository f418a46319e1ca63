/* The relay: one process on each machine of a fabric that spans several. It reads the hosts' UDP
 * sockets while no member does, sends what members cannot send themselves, and has the key. */
#pragma once

#include "relay/cipher.h"

/* Joins the fabric in `folder` and starts the threads. `key` is NULL for a link in the clear. */
bool vb_relay_start(const char *folder, const struct vb_key *key, struct vb_error *error);
/* Returns when the fabric ends. */
void vb_relay_run(void);
