/* The data of a datagram socket: one UD send for each datagram. A bound socket publishes its queue
 * pair's number with its port, so that senders need no answer from it. */
#pragma once

#include "compat/rdmacm/rsocket/queues.h"

/* Binds the socket, to any port when `address` is NULL, and opens it. */
int vb_rs_datagrams_open(struct vb_rsocket *socket, const struct sockaddr *address);
void vb_rs_datagrams_destroy(struct vb_rsocket *socket);

int vb_rs_datagrams_connect(struct vb_rsocket *socket, const struct sockaddr *peer);
/* NULL unless connected. */
const struct sockaddr *vb_rs_datagrams_peer(const struct vb_rsocket *socket);

void vb_rs_datagrams_complete(struct vb_rsocket *socket, const struct ibv_wc *completion);
short vb_rs_datagrams_readiness(const struct vb_rsocket *socket);

struct vb_rs_datagram {
    struct sockaddr_in6 source;
    size_t length; /* Before it was cut to fit. */
};

/* Both give EAGAIN in place of waiting. `to` may be NULL on a connected socket. */
int vb_rs_datagrams_send(struct vb_rsocket *socket, struct vb_rs_cursor *from,
                         const struct sockaddr *to);
int vb_rs_datagrams_receive(struct vb_rsocket *socket, struct vb_rs_cursor *to, bool peek,
                            struct vb_rs_datagram *datagram);
