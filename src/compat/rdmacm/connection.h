/* Carries an id's handshake over its socket. These need the lock. */
#pragma once

#include "compat/rdmacm/channel.h"

struct vb_cm_message {
    uint8_t kind; /* enum vb_cm_input */
    uint8_t reason;
    struct vb_cm_terms terms;
    /* In a request, as its sender sees them. */
    union vb_cm_address source;
    union vb_cm_address destination;
    struct ibv_sa_path_rec path;
    uint8_t private_data[VB_CM_PRIVATE_MAX];
};

/* How much private data hardware carries in a message of this kind. */
uint8_t vb_cm_private_size(const struct vb_cm_id *id, enum vb_cm_input kind);

/* Feeds the handshake one input and does what it says. `message` is the one that came, or the one
 * to send. EINVAL when the input is not allowed now. */
int vb_cm_apply(struct vb_cm_id *id, enum vb_cm_input input, struct vb_cm_message *message);
/* Takes in what has happened up to the next event. */
int vb_cm_advance(struct vb_cm_id *id);
/* Takes in all that has come, as a kernel would have done before the program's call. */
void vb_cm_catch_up(struct vb_cm_id *id);

/* Sends the request, or reports why it cannot arrive. */
int vb_cm_dial(struct vb_cm_id *id, struct vb_cm_message *request);
int vb_cm_admit(struct vb_cm_id *listener);
int vb_cm_hear_request(struct vb_cm_id *id);
/* After a reply: readies the id's queue pair, if it has one, and tells the peer. */
int vb_cm_finish_connecting(struct vb_cm_id *id);
