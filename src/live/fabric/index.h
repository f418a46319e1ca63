/* From names and addresses to hosts and ports, in constant time. Each lookup gives VB_NONE when
 * nothing matches. */
#pragma once

#include "live/fabric/state.h"

/* A fabric's addresses are 127.N.0.1 and those that follow, short of the broadcast address. */
#define VB_ADDRESSES_MAX 65534

/* In any letter case. */
uint32_t vb_host_named(const struct vb_fabric *fabric, const char *name);
/* `ipv4` is in network byte order. */
uint32_t vb_host_with_ipv4(const struct vb_fabric *fabric, uint32_t ipv4);
uint32_t vb_adapter_with_ipv4(const struct vb_fabric *fabric, uint32_t ipv4);

/* The low half of an end port's GID: its GUID, or on Ethernet what its MAC makes. */
uint64_t vb_port_id(const struct vb_fabric *fabric, uint32_t port);
uint32_t vb_port_with_id(const struct vb_fabric *fabric, uint64_t id);

/* Any of a port's LIDs under LMC. Of two ports with one LID, it is the one that got it last. */
uint32_t vb_port_with_lid(const struct vb_fabric *fabric, uint8_t subnet, uint16_t lid);

/* For the daemon. */
size_t vb_index_slots(size_t entries);
void vb_index_build(struct vb_fabric *fabric);
/* Enters the LIDs that a port now has. */
void vb_index_lids(struct vb_fabric *fabric, uint32_t port);

static inline bool vb_port_has_lid(const struct vb_port_state *state, uint16_t lid)
{
    return state->lid != 0 && lid >> state->lmc == state->lid >> state->lmc;
}

/* Adapters' and routers' ports, virtual functions, and port 0 of switches. */
static inline bool vb_port_is_end(const struct vb_fabric *fabric, uint32_t port)
{
    if (port >= fabric->port_count) {
        return true;
    }
    const struct vb_port *own = vb_fabric_port(fabric, port);
    return (vb_fabric_node(fabric, own->node)->kind == VB_NODE_SWITCH) == (own->number == 0);
}
