/* Carries an id's handshake over its socket, which leads to the other program or to the daemon's
 * connection agent. These need the lock. */
#pragma once

#include "compat/rdmacm/channel.h"

/* How much private data hardware carries in a message of this kind. */
uint8_t vb_cm_private_size(const struct vb_cm_id *id, enum vb_cm_input kind);

/* Feeds the handshake one input and does what it says. `message` is the one that came, or the one
 * to send. EINVAL when the input is not allowed now. */
int vb_cm_apply(struct vb_cm_id *id, enum vb_cm_input input, struct vb_cm_message *message);
/* Takes in what has happened up to the next event. */
int vb_cm_advance(struct vb_cm_id *id);
/* Takes in all that has come, as a kernel would have done before the program's call. */
void vb_cm_catch_up(struct vb_cm_id *id);
/* The same for a reply's answer that is still crossing the fabric, where it is slower than
 * hardware's would be. This lets go of the lock for a moment. */
void vb_cm_await_ready(struct vb_cm_id *id);

/* Sends the request, or reports why it cannot arrive. */
int vb_cm_dial(struct vb_cm_id *id, struct vb_cm_message *request);
int vb_cm_admit(struct vb_cm_id *listener);
int vb_cm_hear_request(struct vb_cm_id *id);
/* After a reply: readies the id's queue pair, if it has one, and tells the peer. */
int vb_cm_finish_connecting(struct vb_cm_id *id);
