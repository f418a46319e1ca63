/* One end of the connection manager's protocol, between a program and a wire that loses, repeats
 * and reorders: a state machine with no I/O and no clock. InfiniBand vol. 1, 12.9.
 *
 * Messages are named by their attributes. A lookup's reply counts as a reply or a rejection. */
#pragma once

#include "wire/mad/cm.h"

enum vb_exchange_state {
    VB_EXCHANGE_NEW,
    VB_EXCHANGE_REQUEST_SENT,
    VB_EXCHANGE_REQUEST_RECEIVED,
    VB_EXCHANGE_REPLY_SENT,
    VB_EXCHANGE_REPLY_RECEIVED,
    VB_EXCHANGE_ESTABLISHED,
    VB_EXCHANGE_DISCONNECT_SENT,
    VB_EXCHANGE_DISCONNECT_RECEIVED,
    VB_EXCHANGE_LOOKUP_SENT,
    VB_EXCHANGE_LOOKUP_RECEIVED,
    /* These last for as long as the peer may ask again. The program's socket is closed. */
    VB_EXCHANGE_ANSWERED, /* The last message was a final answer, which may have been lost. */
    VB_EXCHANGE_CLOSED,
};

/* In place of a message: the program's socket has ended. */
#define VB_EXCHANGE_HANG_UP 0

struct vb_exchange_step {
    enum vb_exchange_state next;
    uint16_t send; /* To the peer, or 0. */
    uint16_t tell; /* To the program, or 0. */
    bool repeats;  /* The last message that was sent, but for an MRA. */
};

struct vb_exchange_step vb_exchange_on_program(enum vb_exchange_state state, uint16_t kind);
struct vb_exchange_step vb_exchange_on_peer(enum vb_exchange_state state, uint16_t kind);

/* Whether the last message is to be sent again until the state changes. */
bool vb_exchange_awaits_answer(enum vb_exchange_state state);
