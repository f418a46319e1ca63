/* A running fabric: its hardware, the state of its ports, and its switches' tables. It lives in a
 * sparse memfd, which no limit on /dev/shm binds. The daemon writes it (daemon/editor.h), and
 * everyone else gets it from the daemon and maps it to read. */
#pragma once

#include "live/fabric/directory.h"
#include "live/fabric/tunnel.h"
#include "model/graph.h"
#include "switching/impairment.h"

#include <stdatomic.h>

/* Covers the state, the control messages and the arena. Processes of one fabric must agree. */
#define VB_LIVE_VERSION 3

#define VB_ENV_EXPLAIN "VERBENA_EXPLAIN" /* Set by --explain. */

#define VB_HOST_NAME_MAX VB_NODE_NAME_MAX
#define VB_NO_ADAPTER VB_NONE
/* Each port of a ConnectX card is a verbs device of its own. */
#define VB_PORT_NUMBER 1
#define VB_NET_DEVICE "ib0"
#define VB_NET_DEVICE_INDEX 7700

#define VB_MULTICAST_LID_FIRST 0xc000
#define VB_MULTICAST_LID_COUNT 0x3fff
#define VB_SERVICE_LEVELS 16
#define VB_DATA_LANES 4
#define VB_DEFAULT_SL_TO_VL UINT64_C(0x3210321032103210)
#define VB_LMC_MAX 7
#define VB_LMC_FROM_FILE UINT8_MAX

enum vb_memory_mode {
    VB_MEMORY_AUTO,
    VB_MEMORY_COPY,
};

enum vb_path_mode {
    VB_PATH_DIRECT,
    VB_PATH_PACKET,
};

enum vb_manager_mode {
    VB_MANAGER_BUILTIN,
    VB_MANAGER_NONE,
};

/* Each is indexed by its enum, and ends with NULL. */
extern const char *const vb_memory_mode_names[];
extern const char *const vb_path_mode_names[];
extern const char *const vb_manager_mode_names[];

/* These two have the values of PortInfo, which are also those of verbs. */
enum vb_logical_state {
    VB_PORT_DOWN = 1,
    VB_PORT_INIT,
    VB_PORT_ARMED,
    VB_PORT_ACTIVE,
};

enum vb_physical_state {
    VB_LINK_POLLING = 2,
    VB_LINK_DISABLED = 3,
    VB_LINK_UP = 5,
};

/* What a port counts, so that a reader who looks late misses nothing. */
enum vb_port_change {
    VB_CHANGE_INACTIVE, /* It left the active state. */
    VB_CHANGE_ACTIVE,
    VB_CHANGE_LID,
    VB_CHANGE_PKEY,
    VB_CHANGE_SM,
    VB_CHANGE_REREGISTER,
    VB_CHANGE_GID,
    VB_CHANGE_LINK_DOWN, /* Its link was up, and went down. */
    VB_CHANGE_KINDS,
};

/* Indexed like the graph's ports. Those of virtual functions follow the graph's last. */
struct vb_port_state {
    uint64_t subnet_prefix;
    uint32_t capabilities;
    uint32_t adapter; /* The verbs device, or VB_NO_ADAPTER. */
    uint16_t lid;     /* 0 on Ethernet. Of a switch's ports, only port 0 has one. */
    uint16_t sm_lid;
    uint8_t lmc;
    uint8_t sm_sl;
    uint8_t net_sl; /* What the built-in manager's path records give for its first P_Key. */
    uint8_t subnet;
    uint8_t link_layer;          /* What it speaks. Only the fabric's own layer gets a link. */
    uint8_t next_link_layer;     /* What a card's firmware will speak after a reset. */
    _Atomic uint8_t logical;     /* enum vb_logical_state */
    uint8_t physical;            /* enum vb_physical_state */
    bool unplugged;              /* By a fault, at both ends. */
    uint8_t mtu;                 /* In use, coded as in the graph. */
    uint8_t data_lanes;          /* The virtual lanes in operation. */
    struct vb_link_rate rate;    /* As last negotiated. */
    struct vb_link_rate enabled; /* The most that this end offers. */
    uint64_t sl_to_vl;           /* For packets that leave here. SL n is in bits 4n to 4n + 3. */
    struct vb_impairment impairment; /* Of what it sends. Both ends of a link have the same. */
    _Atomic uint16_t changes[VB_CHANGE_KINDS];
};

/* Indexed like the graph's nodes. */
struct vb_node_state {
    uint32_t column;     /* A switch's number among the switches, or VB_NONE. */
    uint32_t linear_top; /* A switch drops what goes to a higher LID. */
    bool off;
};

struct vb_host {
    char name[VB_HOST_NAME_MAX];
    uint32_t ipv4; /* In network byte order. No other running fabric has this address. */
    uint32_t first_adapter;
    uint32_t adapter_count;
    bool is_remote; /* It runs on another machine. */
};

/* A verbs device: a port of a host's card, or a virtual function of one. A host's functions come
 * after all its ports. */
struct vb_adapter {
    char name[VB_NODE_NAME_MAX];
    uint64_t guid; /* Of the port. */
    uint64_t node_guid;
    uint32_t host;
    uint32_t model;
    uint32_t ipv4;           /* Of its net device. A host's first adapter has the host's. */
    uint32_t port;           /* Of its state and P_Keys. */
    uint32_t cable_port;     /* In the graph. It differs from `port` only for a virtual function. */
    uint32_t first_function; /* The adapters that are this one's virtual functions. */
    uint32_t function_count;
    int32_t state_offset; /* From here to its port's state. */
};

/* The best way out of one subnet toward another. */
struct vb_gateway {
    uint32_t port;    /* Of a router, in the first subnet. */
    uint32_t routers; /* How many a packet crosses; 0 when there is no way. */
};

enum vb_section {
    VB_SECTION_HOSTS,
    VB_SECTION_ADAPTERS,
    VB_SECTION_PORT_STATES,
    VB_SECTION_NODE_STATES,
    VB_SECTION_GRAPH_HOSTS,
    VB_SECTION_NODES,
    VB_SECTION_PORTS,
    VB_SECTION_FUNCTIONS,
    VB_SECTION_GATEWAYS,
    VB_SECTION_BY_NAME,
    VB_SECTION_BY_ID,
    VB_SECTION_BY_IPV4,
    VB_SECTION_BY_LID,
    VB_SECTION_PKEYS,
    VB_SECTION_LINEAR,
    VB_SECTION_MULTICAST,
    VB_SECTION_COUNT,
};

/* The limits of a device that the user can lower. */
enum vb_limit {
    VB_LIMIT_QP,
    VB_LIMIT_QP_WR,
    VB_LIMIT_SGE,
    VB_LIMIT_CQ,
    VB_LIMIT_CQE,
    VB_LIMIT_MR,
    VB_LIMIT_MR_SIZE,
    VB_LIMIT_PD,
    VB_LIMIT_AH,
    VB_LIMIT_SRQ,
    VB_LIMIT_SRQ_WR,
    VB_LIMIT_RD_ATOM,
    VB_LIMIT_INLINE,
    VB_LIMIT_COUNT,
};

/* Indexed by the enum, and ends with NULL. */
extern const char *const vb_limit_names[];

/* Each process is held to its own RLIMIT_MEMLOCK. */
#define VB_MEMLOCK_ULIMIT UINT64_MAX

/* What the user chose. */
struct vb_fabric_settings {
    char source[256]; /* The preset, or the file's name. */
    enum vb_memory_mode memory;
    enum vb_path_mode path;
    char congestion[256]; /* For vb_cc_find(). */
    enum vb_manager_mode manager;
    uint8_t routing; /* enum vb_routing_engine */
    uint8_t lmc;
    bool paced;
    double time_scale;       /* Paced links are this many times slower, and as many times longer. */
    uint64_t sweep_delay_ns; /* From a link's change to the manager's answer. */
    uint64_t sl_to_vl;
    struct vb_tunnel_settings tunnel;
    bool direct_verbs;
    uint32_t timer_divisor;          /* Retry and RNR timers are this many times shorter. */
    uint64_t limits[VB_LIMIT_COUNT]; /* 0 leaves the card's own. */
    uint64_t memlock_bytes;          /* What a process may register; 0 for no limit. */
    /* For every command on the fabric: strings NAME=VALUE, up to an empty one. */
    char environment[2048];
};

struct vb_fabric {
    char magic[8];
    uint32_t version;
    /* Rises whenever a route, a rate or a P_Key may have changed, once the change is whole.
     * Whatever was worked out after reading it holds for as long as it stands. */
    _Atomic uint32_t epoch;
    _Atomic uint32_t capture; /* The serial number of the capture that runs, or 0. */
    uint32_t impaired_links;
    _Atomic uint32_t relay;       /* The process that serves the tunnel to other machines, or 0. */
    uint32_t tunnel_buffer_bytes; /* What the kernel lets wait in a host's socket. */
    uint32_t prefix_length;       /* Of the network that has all the hosts' addresses. */
    char name[VB_FABRIC_NAME_MAX + 1];
    struct vb_fabric_settings settings;
    enum vb_link_layer link_layer;
    uint64_t nonce; /* Random, so that identifiers derived from it differ between fabrics. */
    uint64_t network_namespace; /* The daemon's, as an inode. The hosts' addresses are in it. */
    uint32_t host_count;
    uint32_t adapter_count;
    uint32_t node_count;
    uint32_t port_count;     /* In the graph. */
    uint32_t function_count; /* Port states past those. */
    uint32_t switch_count;
    uint32_t subnet_count;
    uint64_t sections[VB_SECTION_COUNT + 1]; /* Where each starts, and where the last ends. */
};

static inline void *vb_fabric_section(const struct vb_fabric *fabric, enum vb_section section)
{
    return (char *)fabric + fabric->sections[section];
}

static inline struct vb_host *vb_fabric_host(const struct vb_fabric *fabric, uint32_t index)
{
    return (struct vb_host *)vb_fabric_section(fabric, VB_SECTION_HOSTS) + index;
}

static inline struct vb_adapter *vb_fabric_adapter(const struct vb_fabric *fabric, uint32_t index)
{
    return (struct vb_adapter *)vb_fabric_section(fabric, VB_SECTION_ADAPTERS) + index;
}

static inline const struct vb_node *vb_fabric_node(const struct vb_fabric *fabric, uint32_t node)
{
    return (const struct vb_node *)vb_fabric_section(fabric, VB_SECTION_NODES) + node;
}

static inline const struct vb_port *vb_fabric_port(const struct vb_fabric *fabric, uint32_t port)
{
    return (const struct vb_port *)vb_fabric_section(fabric, VB_SECTION_PORTS) + port;
}

static inline struct vb_node_state *vb_node_state(const struct vb_fabric *fabric, uint32_t node)
{
    return (struct vb_node_state *)vb_fabric_section(fabric, VB_SECTION_NODE_STATES) + node;
}

static inline struct vb_port_state *vb_port_state(const struct vb_fabric *fabric, uint32_t port)
{
    return (struct vb_port_state *)vb_fabric_section(fabric, VB_SECTION_PORT_STATES) + port;
}

/* VB_PKEY_TABLE_INFINIBAND entries. */
static inline uint16_t *vb_port_pkeys(const struct vb_fabric *fabric, uint32_t port)
{
    return (uint16_t *)vb_fabric_section(fabric, VB_SECTION_PKEYS) +
           (size_t)port * VB_PKEY_TABLE_INFINIBAND;
}

static inline const struct vb_port_state *vb_adapter_port(const struct vb_adapter *adapter)
{
    return (const struct vb_port_state *)((const char *)adapter + adapter->state_offset);
}

static inline bool vb_adapter_is_active(const struct vb_adapter *adapter)
{
    return vb_adapter_port(adapter)->logical == VB_PORT_ACTIVE;
}

/* The lower of the card's own limit and the user's. */
static inline uint64_t vb_limit(const struct vb_fabric *fabric, enum vb_limit limit, uint64_t own)
{
    const uint64_t lowered = fabric->settings.limits[limit];
    return lowered != 0 && lowered < own ? lowered : own;
}

static inline bool vb_fabric_spans_machines(const struct vb_fabric *fabric)
{
    return fabric->settings.tunnel.udp_port != 0;
}

/* False for VB_NO_ADAPTER. */
static inline bool vb_adapter_is_remote(const struct vb_fabric *fabric, uint32_t adapter)
{
    return vb_fabric_spans_machines(fabric) && adapter != VB_NO_ADAPTER &&
           vb_fabric_host(fabric, vb_fabric_adapter(fabric, adapter)->host)->is_remote;
}

static inline bool vb_adapter_is_function(const struct vb_adapter *adapter)
{
    return adapter->port != adapter->cable_port;
}

/* The graph's port that carries the traffic of `port`, which may be a virtual function's. */
static inline uint32_t vb_cable_port(const struct vb_fabric *fabric, uint32_t port)
{
    return port < fabric->port_count
               ? port
               : vb_fabric_adapter(fabric, vb_port_state(fabric, port)->adapter)->cable_port;
}

static inline bool vb_fabric_is_ethernet(const struct vb_fabric *fabric)
{
    return fabric->link_layer == VB_ETHERNET;
}

/* It differs from the fabric only while its link is down. */
static inline bool vb_adapter_is_ethernet(const struct vb_adapter *adapter)
{
    return vb_adapter_port(adapter)->link_layer == VB_ETHERNET;
}

/* As drivers show it: an Ethernet port without a link counts as disabled. */
static inline enum vb_physical_state vb_adapter_physical(const struct vb_fabric *fabric,
                                                         const struct vb_adapter *adapter)
{
    const uint8_t physical = vb_port_state(fabric, adapter->port)->physical;
    return physical != VB_LINK_UP && vb_fabric_is_ethernet(fabric) ? VB_LINK_DISABLED : physical;
}

/* The card that has the device. */
static inline const struct vb_node *vb_adapter_node(const struct vb_fabric *fabric,
                                                    const struct vb_adapter *adapter)
{
    return vb_fabric_node(fabric, vb_fabric_port(fabric, adapter->cable_port)->node);
}

static inline bool vb_fabric_is_all_packets(const struct vb_fabric *fabric)
{
    return fabric->settings.path == VB_PATH_PACKET ||
           atomic_load_explicit(&fabric->capture, memory_order_relaxed) != 0;
}

/* A view of the arrays in the state, which is not to be freed. */
struct vb_graph vb_fabric_graph(const struct vb_fabric *fabric);

/* Makes a state with the counts in `header`, all else zero, and maps it to write. `file` is given
 * a descriptor through which it can only be read. */
struct vb_fabric *vb_fabric_create(const struct vb_fabric *header, int *file,
                                   struct vb_error *error);
const struct vb_fabric *vb_fabric_open(const char *folder, struct vb_error *error);
void vb_fabric_close(const struct vb_fabric *fabric);

bool vb_fabric_find_host(const struct vb_fabric *fabric, const char *name, uint32_t *index,
                         struct vb_error *error);

/* Where the environment says that this process runs. */
struct vb_placement {
    char folder[PATH_MAX];
    const struct vb_fabric *fabric;
    uint32_t host;
};

bool vb_placement_from_environment(struct vb_placement *placement, struct vb_error *error);
