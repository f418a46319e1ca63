#include "live/fabric/address.h"

#include <endian.h>
#include <string.h>

static const uint64_t link_local_prefix = UINT64_C(0xfe80) << 48;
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

/* RFC 4291, appendix A. */
static uint64_t interface_id_from_mac(uint64_t guid)
{
    const uint64_t middle = UINT64_C(0xffff) << 24;
    return ((guid & ~middle) | UINT64_C(0xfffe) << 24) ^ UINT64_C(2) << 56;
}

bool vb_adapter_gid(const struct vb_fabric *fabric, uint32_t adapter, uint32_t index,
                    struct ibv_gid_entry *entry)
{
    const struct vb_adapter *card = vb_fabric_adapter(fabric, adapter);
    const bool ethernet = vb_fabric_is_ethernet(fabric);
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
        entry->gid.global.subnet_prefix = htobe64(link_local_prefix);
        entry->gid.global.interface_id =
            htobe64(ethernet ? interface_id_from_mac(card->guid) : card->guid);
    } else {
        memcpy(entry->gid.raw, ipv4_prefix, sizeof ipv4_prefix);
        memcpy(entry->gid.raw + sizeof ipv4_prefix, &vb_fabric_host(fabric, card->host)->ipv4, 4);
    }
    return true;
}

uint32_t vb_adapter_with_lid(const struct vb_fabric *fabric, uint16_t lid)
{
    for (uint32_t adapter = 0; lid != 0 && adapter < fabric->adapter_count; adapter++) {
        if (vb_fabric_adapter(fabric, adapter)->lid == lid) {
            return adapter;
        }
    }
    return VB_NO_ADAPTER;
}

uint32_t vb_adapter_with_gid(const struct vb_fabric *fabric, const union ibv_gid *gid)
{
    for (uint32_t adapter = 0; adapter < fabric->adapter_count; adapter++) {
        struct ibv_gid_entry entry;
        for (uint32_t index = 0; vb_adapter_gid(fabric, adapter, index, &entry); index++) {
            if (memcmp(&entry.gid, gid, sizeof *gid) == 0) {
                return adapter;
            }
        }
    }
    return VB_NO_ADAPTER;
}

bool vb_gid_is_ipv4(const union ibv_gid *gid)
{
    return memcmp(gid->raw, ipv4_prefix, sizeof ipv4_prefix) == 0;
}

bool vb_gid_is_multicast(const union ibv_gid *gid)
{
    return gid->raw[0] == 0xff || (vb_gid_is_ipv4(gid) && (gid->raw[12] & 0xf0) == 0xe0);
}
