/* Carries datagrams over the links and tables as they stand, and hands them to whoever takes them
 * at the other end. All of it happens within the call, answers from agents included. */
#pragma once

#include "daemon/agents/core.h"

/* May change the datagram and its bytes. What cannot be delivered is lost, as on a wire. */
void vb_transmit(struct vb_agents *agents, struct vb_datagram *datagram);

/* Sends a request that has arrived back as its own response. */
void vb_respond(struct vb_agents *agents, struct vb_datagram *request, uint16_t status);

/* The index in the port's table of a key that may talk with `pkey`, or -1. */
int vb_partner_pkey_index(const struct vb_fabric *fabric, uint32_t port, uint16_t pkey);
/* The first key of port `from` with which it may talk to `to`, or 0. Unless it is 0, `only` names
 * the partition, with the membership bit set. */
uint16_t vb_shared_pkey(const struct vb_fabric *fabric, uint32_t from, uint32_t to, uint16_t only);
