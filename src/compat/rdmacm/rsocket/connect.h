/* How stream sockets connect. */
#pragma once

#include "compat/rdmacm/rsocket/socket.h"

/* Whether the socket would act on an event of its channel now. */
bool vb_rs_heeds_channel(const struct vb_rsocket *socket);
/* Acts on the events that wait. True if there were any. */
bool vb_rs_take_events(struct vb_rsocket *socket);
