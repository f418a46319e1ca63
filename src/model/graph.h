/* A fabric's hardware and cabling, as flat arrays that refer to each other by index. They hold no
 * pointers, so a running fabric keeps them, as they are, in its state file. */
#pragma once

#include "model/catalog.h"

#define VB_NONE UINT32_MAX
#define VB_NODE_NAME_MAX 64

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
    uint8_t model;                          /* In the catalog of its kind. */
    uint8_t port_count;
    uint8_t subnet; /* Counted from 0. A router is in none: each port is in its peer's. */
    uint8_t virtual_functions; /* Of each of an adapter's ports. */
    uint32_t host;             /* VB_NONE for all but a host's adapter. */
    /* Port n is at first_port + n, for n from 0 to port_count. Only a switch uses its port 0. */
    uint32_t first_port;
    uint64_t guid;
};

struct vb_port {
    uint64_t guid; /* A switch's ports all have the switch's. */
    uint32_t node;
    uint32_t peer; /* The port at the cable's other end, or VB_NONE. */
    uint32_t cable_cm;
    struct vb_link_rate most; /* The best that this end, with its cable, can do. */
    uint8_t mtu;              /* The largest: 1 for 256 bytes, up to 5 for 4096. */
    uint8_t number;
};

/* A host's adapters are consecutive nodes. */
struct vb_graph_host {
    char name[VB_NODE_NAME_MAX];
    uint32_t first_node;
    uint32_t node_count;
};

struct vb_graph {
    struct vb_graph_host *hosts;
    struct vb_node *nodes;
    struct vb_port *ports;
    uint32_t host_count;
    uint32_t node_count;
    uint32_t port_count;
    enum vb_link_layer link_layer;
};
