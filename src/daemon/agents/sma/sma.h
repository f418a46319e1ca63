/* Each node's subnet management agent. InfiniBand vol. 1, 14.3. */
#pragma once

#include "daemon/agents/core.h"

/* One attribute of one node, on its way in or out. */
struct vb_access {
    struct vb_agents *agents;
    const struct vb_fabric *fabric;
    const struct vb_node *node;
    uint32_t port; /* The end port that was asked. */
    uint8_t entry;
    uint32_t modifier;
    uint8_t *data; /* VB_SMP_DATA_BYTES; zeroed for a getter. */
};

/* A getter or a setter. False for an invalid modifier or value. */
typedef bool vb_accessor(const struct vb_access *access);

void vb_sma_receive(struct vb_agents *agents, struct vb_datagram *datagram);

/* What a Get from the subnet manager would bring back. */
bool vb_sma_read(struct vb_agents *agents, uint32_t port, uint16_t attribute, uint32_t modifier,
                 uint8_t data[VB_SMP_DATA_BYTES]);

/* The node's port with that number, or VB_NONE. Only a switch has a port 0: on any other node, 0
 * is the port that was asked. */
uint32_t vb_access_port(const struct vb_access *access, uint32_t number);

/* Entries in the P_Key table of an end port. */
static inline uint32_t vb_partition_capacity(const struct vb_node *node)
{
    return node->kind == VB_NODE_SWITCH ? 8 : VB_PKEY_TABLE_INFINIBAND;
}
