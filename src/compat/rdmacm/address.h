/* Socket addresses, and the hosts that they stand for. */
#pragma once

#include "compat/rdmacm/library.h"
#include "live/fabric/services.h"
#include "wire/mad/cm.h"

#define VB_CM_NO_HOST VB_NONE

/* 0 for NULL and for a family that is not ours. */
socklen_t vb_cm_address_length(const struct sockaddr *address);
union vb_cm_address vb_cm_address_copy(const struct sockaddr *address);
/* The same, except that an IPv4-mapped address becomes an IPv4 one. */
union vb_cm_address vb_cm_address_plain(const struct sockaddr *address);
/* The inverse: an IPv4 address in the form that sockets of `domain` use. */
union vb_cm_address vb_cm_address_in_domain(const struct sockaddr *address, int domain);
enum vb_cm_family vb_cm_address_family(const struct sockaddr *address);
/* Every address as 16 bytes; an IPv4 one in its mapped form. */
union ibv_gid vb_cm_address_as_gid(const struct sockaddr *address);

/* Ports are in host byte order. */
uint16_t vb_cm_address_port(const struct sockaddr *address);
void vb_cm_address_set_port(struct sockaddr *address, enum rdma_port_space space, uint16_t port);

bool vb_cm_address_is_wildcard(const struct sockaddr *address);
/* A wildcard or localhost. Linux's connection manager treats the two alike. */
bool vb_cm_address_is_local(const struct sockaddr *address);
bool vb_cm_address_is_multicast(const struct sockaddr *address);
/* Whether the fabric's net device would look for it, or it belongs to another network. */
bool vb_cm_address_is_on_link(const struct sockaddr *address);

/* The host that has the address, which is this one for a local address; or VB_CM_NO_HOST. */
uint32_t vb_cm_address_host(const struct sockaddr *address);
/* The host whose addresses belong to the adapter with this GID, or VB_CM_NO_HOST. */
uint32_t vb_cm_host_with_gid(const union ibv_gid *gid);
/* This host's address as `peer` sees it, in the same form and with port 0. */
union vb_cm_address vb_cm_address_towards(const struct sockaddr *peer);

/* On Ethernet, the RoCE v2 GID. */
union ibv_gid vb_cm_gid(uint32_t host, enum vb_cm_family family);
/* The partition of this host's addresses, with the bit of a full member. */
uint16_t vb_cm_pkey(void);
