/* What the files of this folder share. An "end port" is one that has a LID: an adapter's, a virtual
 * function's, a router's, or a switch's port 0. */
#pragma once

#include "daemon/agents/agents.h"
#include "live/fabric/address.h"
#include "wire/mad/smp.h"

#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <stdlib.h>

/* The built-in manager's SM_Key. It is OpenSM's default, as OpenSM ignores a master with another.
 */
#define VB_MANAGER_KEY 1

/* What managers may set on a port and only they read back. All zero is the state at power-on. */
struct vb_port_settings {
    uint8_t info[VB_SMP_DATA_BYTES]; /* The fields of PortInfo that the fabric's state lacks. */
    uint8_t *arbitration;            /* The low and the high table, once one is set. */
    uint64_t lease_end_ns;           /* Of the M_Key, after a violation; else 0. */
    uint16_t speeds_off;             /* A bit for each enum vb_speed. */
    uint8_t widths_off;              /* Coded as in PortInfo. */
    bool timeout_set;
    /* Of a switch, on its port 0. */
    bool change_seen;
    uint8_t lifetime;
    uint32_t default_ports;
};

struct vb_managed_port {
    struct vb_port_settings settings;
    struct vb_agent *agents;     /* Those that processes have registered on it. */
    uint64_t *counters_at_reset; /* NULL until the first. */
};

struct vb_agents {
    struct vb_agents_setup setup;
    const struct vb_fabric *fabric;
    struct vb_watch listener;
    struct vb_link_observer observer;
    struct vb_list manager_claims;
    struct vb_list memberships;
    struct vb_list traps;
    struct vb_timer trap_timer;
    struct vb_list transfers;
    struct vb_list groups;
    uint32_t multicast_lids_used; /* The most at any time. */
    struct vb_list services;
    uint32_t serial;                /* For transactions and agents. */
    uint32_t activity;              /* Of the built-in manager: its sweeps and its answers. */
    struct vb_managed_port ports[]; /* Indexed like the port states. */
};

/* A MAD, or a whole RMPP message, at an end port. */
struct vb_datagram {
    uint8_t *bytes; /* At least VB_MAD_BYTES. */
    uint32_t length;
    struct vb_mad mad;
    bool whole;
    uint32_t port;
    uint8_t entry;         /* The number of the node's port that it came in by. */
    ib_mad_addr_t address; /* Where it goes; once it has arrived, where it came from. */
};

static inline const struct vb_node *vb_node_of(const struct vb_fabric *fabric, uint32_t port)
{
    return vb_fabric_node(fabric, vb_fabric_port(fabric, vb_cable_port(fabric, port))->node);
}

static inline bool vb_on_switch(const struct vb_fabric *fabric, uint32_t port)
{
    return vb_node_of(fabric, port)->kind == VB_NODE_SWITCH;
}

/* The end port that takes what comes in by `port`. */
static inline uint32_t vb_end_port(const struct vb_fabric *fabric, uint32_t port)
{
    return vb_on_switch(fabric, port) ? vb_node_of(fabric, port)->first_port : port;
}

static inline bool vb_hosts_builtin_manager(const struct vb_fabric *fabric, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(fabric, port);
    return fabric->settings.manager == VB_MANAGER_BUILTIN && port < fabric->port_count &&
           state->lid != 0 && state->lid == state->sm_lid;
}

/* Queue pair 0, which virtual functions and Ethernet ports lack. */
static inline bool vb_has_subnet_interface(const struct vb_fabric *fabric, uint32_t port)
{
    return !vb_fabric_is_ethernet(fabric) && port < fabric->port_count;
}
