/* An adapter's addresses (MAC, GIDs, P_Keys), and the way back from an address to its adapter. */
#pragma once

#include "live/fabric/index.h"

#include <infiniband/verbs.h>

#define VB_DEFAULT_PKEY 0xffff
#define VB_LINK_LOCAL_PREFIX (UINT64_C(0xfe80) << 48)

/* Entries of an Ethernet adapter's GID table. */
#define VB_GID_V2_LINK_LOCAL 1
#define VB_GID_V2_IPV4 3

void vb_adapter_mac(const struct vb_adapter *adapter, uint8_t mac[6]);

uint32_t vb_gid_table_length(const struct vb_fabric *fabric);
uint32_t vb_pkey_table_length(const struct vb_fabric *fabric);

/* False for an empty entry or one past the table. On Ethernet, entries 0 and 2 are RoCE v1 and 1
 * and 3 their RoCE v2 twins; 2 and 3 hold the adapter's IPv4 address. */
bool vb_adapter_gid(const struct vb_fabric *fabric, uint32_t adapter, uint32_t index,
                    struct ibv_gid_entry *entry);

/* An InfiniBand end port's GID, or an Ethernet adapter's link-local one. */
union ibv_gid vb_port_gid(const struct vb_fabric *fabric, uint32_t port);

/* Of the hosts' IPv4 network, in network byte order. */
uint32_t vb_fabric_netmask(const struct vb_fabric *fabric);
/* The IPv6 address of an adapter's net device. */
union ibv_gid vb_adapter_link_local(const struct vb_fabric *fabric, uint32_t adapter);
/* The partition of an adapter's net device: as in IPoIB, that of its first P_Key. */
uint16_t vb_adapter_net_pkey(const struct vb_fabric *fabric, uint32_t adapter);

/* Each takes constant time, and gives VB_NONE when nothing has the address. On InfiniBand a port
 * answers to its GUID under its subnet's prefix and under the link-local one. */
uint32_t vb_port_with_gid(const struct vb_fabric *fabric, const union ibv_gid *gid);
uint32_t vb_adapter_with_gid(const struct vb_fabric *fabric, const union ibv_gid *gid);
/* In the subnet of adapter `near`. */
uint32_t vb_adapter_with_lid(const struct vb_fabric *fabric, uint32_t near, uint16_t lid);

bool vb_gid_is_ipv4(const union ibv_gid *gid);
/* A GID that starts with 0xff, or on Ethernet an IPv4 group address. */
bool vb_gid_is_multicast(const union ibv_gid *gid);
