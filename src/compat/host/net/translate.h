/* Between the addresses that a program uses and the one address that its host really has.
 *
 * The wildcard, localhost and the net device's IPv6 address all stand for the host's IPv4 address.
 * What the program asked for is noted in the socket, and shown to it again. Only
 * vb_translate_bind and vb_translate_listen change errno. */
#pragma once

#include "compat/host/net/endpoint.h"

/* As bind and listen. */
int vb_translate_bind(int socket, const struct sockaddr *address, socklen_t length);
int vb_translate_listen(int socket, int backlog);

/* Readies `socket` to reach `address`, and gives the address for the kernel: `address` itself, or
 * `room`, in which case `*length` may shrink. */
const struct sockaddr *vb_translate_destination(int socket, const struct sockaddr *address,
                                                socklen_t *length, union vb_address *room);

/* Each rewrites, in place, an address that the kernel gave. */
void vb_translate_local(int socket, void *address, socklen_t length);
void vb_translate_peer(int socket, void *address, socklen_t length);
