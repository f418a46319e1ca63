/* The switches' forwarding tables. They are kept by destination, with a row for each LID that
 * covers all switches, so that only the LIDs in use take memory. */
#pragma once

#include "live/fabric/state.h"
#include "routing/tables.h"

/* Ethernet has no LIDs: there an adapter's row follows from its index, and all multicast is
 * flooded along the first multicast LID's tree. */
static inline uint32_t vb_ethernet_row(uint32_t adapter)
{
    return adapter + 1;
}

/* By column. It holds the complement of each port number, so that untouched memory is no route. */
static inline uint8_t *vb_linear_row(const struct vb_fabric *fabric, uint32_t lid)
{
    return (uint8_t *)vb_fabric_section(fabric, VB_SECTION_LINEAR) +
           (size_t)lid * fabric->switch_count;
}

/* The port number by which switch `node` sends to unicast `lid`, or VB_NO_ROUTE. */
static inline uint8_t vb_linear_entry(const struct vb_fabric *fabric, uint32_t node, uint32_t lid)
{
    return (uint8_t)~vb_linear_row(fabric, lid)[vb_node_state(fabric, node)->column];
}

static inline size_t vb_multicast_row_bytes(const struct vb_fabric *fabric)
{
    return (fabric->port_count + 7) / 8;
}

/* A bit for each port of the graph. */
static inline uint8_t *vb_multicast_row(const struct vb_fabric *fabric, uint16_t mlid)
{
    return (uint8_t *)vb_fabric_section(fabric, VB_SECTION_MULTICAST) +
           (size_t)(mlid - VB_MULTICAST_LID_FIRST) * vb_multicast_row_bytes(fabric);
}

/* Whether a switch sends a copy through its `port` of what goes to `mlid`. */
static inline bool vb_multicast_entry(const struct vb_fabric *fabric, uint32_t port, uint16_t mlid)
{
    return (vb_multicast_row(fabric, mlid)[port / 8] >> port % 8 & 1) != 0;
}

static inline struct vb_gateway *vb_gateway(const struct vb_fabric *fabric, uint32_t from_subnet,
                                            uint32_t to_subnet)
{
    return (struct vb_gateway *)vb_fabric_section(fabric, VB_SECTION_GATEWAYS) +
           (size_t)from_subnet * fabric->subnet_count + to_subnet;
}
