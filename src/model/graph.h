/* A fabric's hardware and cabling, as flat arrays that refer to each other by index. They hold no
 * pointers, so a running fabric keeps them, as they are, in its state file. */
#pragma once

#include "model/catalog.h"
#include "model/partitions.h"

#define VB_NONE UINT32_MAX
#define VB_NO_RAIL UINT8_MAX
#define VB_NO_SYSTEM UINT8_MAX
#define VB_NODE_NAME_MAX 64
/* Port numbers have eight bits; 0 is the switch itself and 255 is reserved. */
#define VB_NODE_PORTS_MAX 254
#define VB_PORT_NAME_MAX (2 * VB_NODE_NAME_MAX + 4)
#define VB_MTU_4096 5
/* Light in glass covers a metre in about 5 ns. */
#define VB_CABLE_PS_PER_CM UINT64_C(50)

enum vb_node_kind {
    VB_NODE_ADAPTER,
    VB_NODE_SWITCH,
    VB_NODE_ROUTER,
};

/* What a subnet manager sees as one node. */
struct vb_node {
    char name[VB_NODE_NAME_MAX];            /* "leaf1"; for an adapter its device, "mlx5_0". */
    char description[VB_NODE_NAME_MAX + 1]; /* Its NodeDescription. */
    uint8_t kind;                           /* enum vb_node_kind */
    uint8_t model;                          /* An adapter's model; else a switch's. */
    uint8_t port_count;                     /* Only imported adapters have more than one. */
    uint8_t subnet;                         /* That of its first cabled port. */
    uint8_t virtual_functions;              /* How many; they start at `first_function`. */
    uint8_t tier;  /* A switch's hops from the nearest host: 1 is a leaf. Else 0. */
    uint8_t rail;  /* The GPU that an adapter serves, or VB_NO_RAIL. */
    uint8_t plane; /* Which of its card's ports it is, where they go to separate planes. */
    uint8_t pcie_generation; /* Of an adapter's slot. The card may be slower. */
    uint8_t pcie_lanes;
    bool north_south; /* An adapter of the storage plane, which collectives leave alone. */
    bool enhanced_port0;
    uint16_t device_id; /* The model's, unless it was imported. */
    uint32_t vendor_id;
    uint32_t latency_ns;        /* Through a switch or router. */
    uint32_t port_buffer_bytes; /* Likewise. */
    uint32_t host;              /* VB_NONE for all but a host's adapter. */
    uint32_t first_function;
    /* Port n is at first_port + n, for n from 0 to port_count. Only a switch uses its port 0. */
    uint32_t first_port;
    uint64_t guid;
    uint64_t system_guid;
};

struct vb_port {
    uint64_t guid; /* A switch's ports all have the switch's. */
    uint32_t node;
    uint32_t peer; /* The port at the cable's other end, or VB_NONE. */
    uint32_t cable_cm;
    struct vb_link_rate supported; /* By the hardware alone. */
    struct vb_link_rate most;      /* The best that this end, with its cable, can do. */
    uint8_t mtu;                   /* The largest: 1 for 256 bytes, up to 5 for 4096. */
    uint8_t number;
    /* Counted from 0. Cables and switches join ports into a subnet; routers and hosts do not. */
    uint8_t subnet;
    uint8_t lmc;
    uint16_t lid; /* The one that the file asks for, or 0. A switch's is on its port 0. */
};

/* A host's adapters are consecutive nodes. */
struct vb_graph_host {
    char name[VB_NODE_NAME_MAX];
    uint32_t first_node;
    uint32_t node_count;
    uint32_t nvlink_domain; /* The first host of its domain; itself when it is alone. */
    uint32_t address;       /* On the real network, in host byte order; or 0. */
    uint8_t system;         /* In the catalog, or VB_NO_SYSTEM. */
};

/* A virtual function: a device of its own on its adapter's host, behind the adapter's port 1. */
struct vb_function {
    char name[VB_NODE_NAME_MAX];
    uint64_t guid;
    uint32_t node;
    uint16_t pkey; /* Its only partition, with the membership bit; 0 leaves it to `partitions`. */
};

struct vb_graph {
    struct vb_graph_host *hosts;
    struct vb_node *nodes; /* The hosts' adapters come first, in the hosts' order. */
    struct vb_port *ports;
    struct vb_function *functions;
    uint32_t host_count;
    uint32_t adapter_count; /* Those of hosts. A switch's aggregation node is an adapter too. */
    uint32_t node_count;
    uint32_t port_count;
    uint32_t function_count;
    uint32_t subnet_count;
    struct vb_partitions partitions; /* Empty unless the file has some. */
    enum vb_link_layer link_layer;
};

void vb_graph_free(struct vb_graph *graph);

/* What the two ends of a cable agree on. All zero for a port without one. */
struct vb_link {
    struct vb_link_rate rate;
    uint8_t mtu;
    uint64_t data_bps;
    uint64_t delay_ps; /* One way. */
};

struct vb_link vb_graph_link(const struct vb_graph *graph, uint32_t port);
/* The same for two ports that need not be in a graph, such as copies with a lower `most`. */
struct vb_link vb_link_negotiate(const struct vb_port *near, const struct vb_port *far,
                                 enum vb_link_layer link_layer);

/* A port is `leaf1/7`, `node1/mlx5_0`, or `node1/mlx5_0/2` for an adapter's second. */
bool vb_graph_find_port(const struct vb_graph *graph, const char *name, uint32_t *port,
                        struct vb_error *error);
/* Finds a node that is on no host: a switch, a router or an aggregation node. */
bool vb_graph_find_switch(const struct vb_graph *graph, const char *name, uint32_t *node,
                          struct vb_error *error);
/* Each returns `name`. A node is `leaf1` or `node1/mlx5_0`. */
const char *vb_graph_port_name(const struct vb_graph *graph, uint32_t port,
                               char name[VB_PORT_NAME_MAX]);
const char *vb_graph_node_name(const struct vb_graph *graph, uint32_t node,
                               char name[VB_PORT_NAME_MAX]);
