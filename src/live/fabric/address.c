#include "live/fabric/address.h"

#include <endian.h>
#include <string.h>

static const uint8_t ipv4_prefix[12] = {[10] = 0xff, [11] = 0xff};

enum {
    ROCE_GIDS_IN_USE = 4
};

void vb_adapter_mac(const struct vb_adapter *adapter, uint8_t mac[6])
{
    /* A ConnectX GUID is its MAC with two more bytes in the middle. */
    const uint64_t guid = htobe64(adapter->guid);
    memcpy(mac, &guid, 3);
    memcpy(mac + 3, (const uint8_t *)&guid + 5, 3);
}

uint32_t vb_gid_table_length(const struct vb_fabric *fabric)
{
    return vb_fabric_is_ethernet(fabric) ? VB_GID_TABLE_ETHERNET : VB_GID_TABLE_INFINIBAND;
}

uint32_t vb_pkey_table_length(const struct vb_fabric *fabric)
{
    return vb_fabric_is_ethernet(fabric) ? 1 : VB_PKEY_TABLE_INFINIBAND;
}

union ibv_gid vb_port_gid(const struct vb_fabric *fabric, uint32_t port)
{
    return (union ibv_gid){.global = {htobe64(vb_port_state(fabric, port)->subnet_prefix),
                                      htobe64(vb_port_id(fabric, port))}};
}

uint32_t vb_fabric_netmask(const struct vb_fabric *fabric)
{
    return htobe32((uint32_t)(UINT64_MAX << (32 - fabric->prefix_length)));
}

union ibv_gid vb_adapter_link_local(const struct vb_fabric *fabric, uint32_t adapter)
{
    union ibv_gid gid = vb_port_gid(fabric, vb_fabric_adapter(fabric, adapter)->port);
    gid.global.subnet_prefix = htobe64(VB_LINK_LOCAL_PREFIX);
    return gid;
}

uint16_t vb_adapter_net_pkey(const struct vb_fabric *fabric, uint32_t adapter)
{
    return vb_port_pkeys(fabric, vb_fabric_adapter(fabric, adapter)->port)[0];
}

bool vb_adapter_gid(const struct vb_fabric *fabric, uint32_t adapter, uint32_t index,
                    struct ibv_gid_entry *entry)
{
    const struct vb_adapter *card = vb_fabric_adapter(fabric, adapter);
    const bool ethernet = vb_adapter_is_ethernet(card);
    if (index >= (ethernet ? ROCE_GIDS_IN_USE : 1)) {
        return false;
    }

    *entry = (struct ibv_gid_entry){
        .gid_index = index, .port_num = VB_PORT_NUMBER, .gid_type = IBV_GID_TYPE_IB};
    if (ethernet) {
        entry->gid_type = index % 2 == 0 ? IBV_GID_TYPE_ROCE_V1 : IBV_GID_TYPE_ROCE_V2;
        entry->ndev_ifindex = VB_NET_DEVICE_INDEX;
    }
    if (index < 2) {
        entry->gid = vb_port_gid(fabric, card->port);
    } else {
        memcpy(entry->gid.raw, ipv4_prefix, sizeof ipv4_prefix);
        memcpy(entry->gid.raw + sizeof ipv4_prefix, &card->ipv4, 4);
    }
    return true;
}

static uint32_t port_with_ipv4(const struct vb_fabric *fabric, const union ibv_gid *gid)
{
    uint32_t ipv4 = 0;
    memcpy(&ipv4, gid->raw + sizeof ipv4_prefix, sizeof ipv4);
    const uint32_t adapter = vb_adapter_with_ipv4(fabric, ipv4);
    return adapter == VB_NO_ADAPTER ? VB_NONE : vb_fabric_adapter(fabric, adapter)->port;
}

uint32_t vb_port_with_gid(const struct vb_fabric *fabric, const union ibv_gid *gid)
{
    if (vb_gid_is_ipv4(gid)) {
        return vb_fabric_is_ethernet(fabric) ? port_with_ipv4(fabric, gid) : VB_NONE;
    }
    const uint64_t prefix = be64toh(gid->global.subnet_prefix);
    const uint32_t port = vb_port_with_id(fabric, be64toh(gid->global.interface_id));
    return port == VB_NONE || prefix == VB_LINK_LOCAL_PREFIX ||
                   prefix == vb_port_state(fabric, port)->subnet_prefix
               ? port
               : VB_NONE;
}

static uint32_t adapter_of(const struct vb_fabric *fabric, uint32_t port)
{
    return port == VB_NONE ? VB_NO_ADAPTER : vb_port_state(fabric, port)->adapter;
}

uint32_t vb_adapter_with_gid(const struct vb_fabric *fabric, const union ibv_gid *gid)
{
    return adapter_of(fabric, vb_port_with_gid(fabric, gid));
}

uint32_t vb_adapter_with_lid(const struct vb_fabric *fabric, uint32_t near, uint16_t lid)
{
    const uint8_t subnet = vb_adapter_port(vb_fabric_adapter(fabric, near))->subnet;
    return adapter_of(fabric, vb_port_with_lid(fabric, subnet, lid));
}

bool vb_gid_is_ipv4(const union ibv_gid *gid)
{
    return memcmp(gid->raw, ipv4_prefix, sizeof ipv4_prefix) == 0;
}

bool vb_gid_is_multicast(const union ibv_gid *gid)
{
    return gid->raw[0] == 0xff || (vb_gid_is_ipv4(gid) && (gid->raw[12] & 0xf0) == 0xe0);
}
