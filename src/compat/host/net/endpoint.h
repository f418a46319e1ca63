/* Socket addresses, and what each means on a virtual host. */
#pragma once

#include "compat/host/view.h"

#include <sys/socket.h>

#define VB_LOOPBACK_INDEX 1

union vb_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum vb_place {
    VB_PLACE_OUTSIDE, /* Of no concern to the fabric. */
    VB_PLACE_WILDCARD,
    VB_PLACE_LOCALHOST,
    VB_PLACE_HOST,
};

struct vb_endpoint {
    enum vb_place place;
    const struct vb_host *host; /* For VB_PLACE_HOST. */
    sa_family_t family;
    bool ipv6; /* A true IPv6 address, not an IPv4 one that is mapped. */
    in_port_t port;
};

/* Takes any bytes. All is VB_PLACE_OUTSIDE in a process that is on no host. */
struct vb_endpoint vb_endpoint_read(const void *address, socklen_t length);
/* Writes an endpoint that is not outside, and gives the length. */
socklen_t vb_endpoint_write(const struct vb_endpoint *endpoint, void *address);

bool vb_endpoint_is_own(const struct vb_endpoint *endpoint);

/* The kernel's idea of a socket's two ends. An end that it lacks is VB_PLACE_OUTSIDE, port 0. */
struct vb_endpoint vb_endpoint_local(int socket);
struct vb_endpoint vb_endpoint_peer(int socket);

/* An integer option, or -1. */
int vb_socket_option(int socket, int level, int name);
void vb_socket_set_option(int socket, int level, int name, int value);
