/* The description of a running fabric: its hosts, adapters and ports. The daemon writes it to the
 * fabric's state file, and everyone else maps that file to read. */
#pragma once

#include "live/fabric/directory.h"
#include "model/topology.h"

#include <stdatomic.h>

/* Covers the state file, the control messages and the arena. Processes of one fabric must agree. */
#define VB_LIVE_VERSION 1

#define VB_HOST_NAME_MAX 64
#define VB_NO_ADAPTER UINT32_MAX
/* Each port of a ConnectX card is a verbs device of its own. */
#define VB_PORT_NUMBER 1
#define VB_NET_DEVICE "ib0"
#define VB_NET_DEVICE_INDEX 7700

enum vb_memory_mode {
    VB_MEMORY_AUTO,
    VB_MEMORY_COPY,
};

/* Indexed by enum vb_memory_mode; ends with NULL. */
extern const char *const vb_memory_mode_names[];

struct vb_host {
    char name[VB_HOST_NAME_MAX];
    uint32_t ipv4; /* In network byte order. No other running fabric has this address. */
    uint32_t first_adapter;
    uint32_t adapter_count;
};

struct vb_adapter {
    char name[16];
    uint64_t guid;
    uint32_t host;
    uint32_t model;
    struct vb_link_rate rate;
    uint16_t lid; /* 0 on Ethernet. */
    uint16_t sm_lid;
    atomic_bool active;
    uint16_t pkeys[VB_PKEY_TABLE_INFINIBAND];
};

struct vb_fabric {
    char magic[8];
    uint32_t version;
    /* Rises whenever a route may have changed. Cached routes hold only while it stands. */
    _Atomic uint32_t epoch;
    char name[VB_FABRIC_NAME_MAX + 1];
    struct vb_topology topology;
    enum vb_memory_mode memory;
    uint64_t nonce; /* Random, so that identifiers derived from it differ between fabrics. */
    uint32_t host_count;
    uint32_t adapter_count;
    /* The hosts follow, then the adapters. */
};

static inline struct vb_host *vb_fabric_host(const struct vb_fabric *fabric, uint32_t index)
{
    return (struct vb_host *)(fabric + 1) + index;
}

static inline struct vb_adapter *vb_fabric_adapter(const struct vb_fabric *fabric, uint32_t index)
{
    const uintptr_t hosts_end = (uintptr_t)vb_fabric_host(fabric, fabric->host_count);
    return (struct vb_adapter *)vb_round_up(hosts_end, _Alignof(struct vb_adapter)) + index;
}

static inline bool vb_fabric_is_ethernet(const struct vb_fabric *fabric)
{
    return fabric->topology.link_layer == VB_ETHERNET;
}

/* Makes the state file in `folder`, with room for the hosts and adapters, and maps it to write. */
struct vb_fabric *vb_fabric_create(const char *folder, uint32_t host_count, uint32_t adapter_count,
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
