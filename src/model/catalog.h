/* The hardware that Verbena models. catalog.c gives the source of every figure. */
#pragma once

#include "base/error.h"

enum vb_link_layer {
    VB_INFINIBAND,
    VB_ETHERNET,
};

/* Indexed by enum vb_link_layer; ends with NULL. */
extern const char *const vb_link_layer_names[];

enum vb_speed {
    VB_SDR,
    VB_DDR,
    VB_QDR,
    VB_FDR10,
    VB_FDR,
    VB_EDR,
    VB_HDR,
    VB_NDR,
    VB_XDR,
};

struct vb_speed_info {
    const char *name;
    uint32_t nominal_lane_mbps; /* What sysfs and ibstat multiply by the width. */
    uint32_t verbs_code;        /* `active_speed_ex`; `active_speed` saturates at NDR's code. */
    uint64_t data_lane_bps;     /* What is left after the encoding. */
};

const struct vb_speed_info *vb_speed_info(enum vb_speed speed);

struct vb_link_rate {
    uint8_t speed; /* enum vb_speed */
    uint8_t lanes; /* 0: the hardware lacks this link layer. */
};

/* The nominal rate, as in "56 Gb/sec (4X FDR)". */
uint32_t vb_link_rate_mbps(struct vb_link_rate rate);
/* The bits of packets that a link carries in a second: 54.55 G for the same link. */
uint64_t vb_link_data_bps(struct vb_link_rate rate);

static inline double vb_gbps(struct vb_link_rate rate)
{
    return vb_link_rate_mbps(rate) / 1e3;
}

/* What a PCIe link carries one way after its encoding, before the headers of its packets. */
uint64_t vb_pcie_bps(unsigned generation, unsigned lanes);

#define VB_PCI_VENDOR 0x15b3
#define VB_VERBS_VENDOR 0x02c9

struct vb_adapter_model {
    const char *name;
    const char *title;
    uint16_t pci_device; /* Also `vendor_part_id`, and after "MT" the CA type. */
    uint8_t firmware_major;
    uint8_t pcie_generation;
    uint8_t pcie_lanes;
    uint8_t default_link_layer;
    struct vb_link_rate rate[2]; /* Of one port, by link layer. */
    uint32_t max_qp;
    uint32_t max_pd;
    bool selective_repeat; /* Otherwise it goes back N. */
};

/* NULL past the last model. */
const struct vb_adapter_model *vb_adapter_model(size_t index);
bool vb_adapter_model_find(const char *name, size_t *index, struct vb_error *error);

/* The identity strings, which say that the card is Verbena's. */
#define VB_IDENTITY_MAX 64
void vb_adapter_firmware(const struct vb_adapter_model *model, char text[VB_IDENTITY_MAX]);
void vb_adapter_board_id(const struct vb_adapter_model *model, char text[VB_IDENTITY_MAX]);

struct vb_switch_model {
    const char *name;
    uint16_t device_id;
    uint16_t ports;
    uint8_t link_layer;
    uint8_t fastest;       /* enum vb_speed */
    uint8_t lanes;         /* Of a port that is not split. */
    uint8_t sharp_version; /* 0: it cannot reduce. */
    uint16_t sharp_trees;  /* Streaming trees in a subnet. */
    uint32_t latency_ns;
    uint32_t port_buffer_bytes; /* An Ethernet switch pools those of all its ports. */
};

/* NULL past the last model. */
const struct vb_switch_model *vb_switch_model(size_t index);
bool vb_switch_model_find(const char *name, size_t *index, struct vb_error *error);
/* The first model, the default one, or a later one when only that keeps up with `speed`. */
size_t vb_switch_model_for(enum vb_link_layer link_layer, enum vb_speed speed);

#define VB_RAILS_MAX 8

/* A GPU server. GPU n sends through the adapter of rail n. */
struct vb_system_model {
    const char *name;
    const char *adapter;
    const char *fabric_switch;   /* On InfiniBand. */
    const char *storage_adapter; /* Of the north-south plane. */
    uint8_t storage_ports;
    uint8_t gpus;
    uint8_t pcie_generation; /* Of the x16 link between a GPU and its adapter. */
    uint8_t domain_hosts;    /* Servers that one NVLink domain spans. */
    uint16_t nvlink_GBps;    /* Of one GPU, one way. */
    /* The leaves and spines of one rail of a scalable unit, where the maker fixes them. */
    uint8_t pod_leaves;
    uint8_t pod_spines;
    uint8_t device_numbers[VB_RAILS_MAX]; /* The N of each rail's mlx5_N. */
};

/* NULL past the last model. */
const struct vb_system_model *vb_system_model(size_t index);
bool vb_system_model_find(const char *name, size_t *index, struct vb_error *error);

/* Limits that all the adapter models share. */
enum {
    VB_MAX_QP_WR = 32768,
    VB_MAX_SGE = 30,
    VB_MAX_CQ = 1 << 24,
    VB_MAX_CQE = (1 << 22) - 1,
    VB_MAX_SRQ = 1 << 23,
    VB_MAX_SRQ_WR = 32767,
    VB_MAX_SRQ_SGE = 31,
    VB_MAX_KEYS = 1 << 24,
    VB_MAX_MESSAGE = 1 << 30,
    VB_MAX_RD_ATOMIC = 16,
    VB_MAX_MCAST_GROUPS = 1 << 21,
    VB_MAX_MCAST_QP_ATTACH = 240,
    VB_MAX_INLINE_CONNECTED = 988,
    VB_MAX_INLINE_DATAGRAM = 956,
    VB_MAX_DEVICE_MEMORY = 128 * 1024,
    VB_PKEY_TABLE_INFINIBAND = 128,
    VB_GID_TABLE_INFINIBAND = 8,
    VB_GID_TABLE_ETHERNET = 255,
    VB_COMPLETION_VECTORS = 63,
    VB_ACK_DELAY = 16,
    VB_SUBNET_TIMEOUT = 18,
    VB_PORT_CAPABILITIES2_INFINIBAND = 0x0032,
    VB_PORT_CAPABILITIES_ETHERNET = 0x04010000,
};
#define VB_PORT_CAPABILITIES_INFINIBAND 0xa259e848U
