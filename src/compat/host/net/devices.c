#include "compat/host/net/devices.h"

#include "live/fabric/address.h"

#include <net/ethernet.h>
#include <net/if.h>
#include <net/if_arp.h>
#include <string.h>

enum {
    /* IFF_LOWER_UP, whose header clashes with <net/if.h>. */
    CARRIER_FLAG = 1 << 16,
    /* An InfiniBand MTU of 4096, less the IPoIB header. */
    INFINIBAND_MTU = 4092,
    /* Jumbo frames, without which RoCE could not use that MTU. */
    ETHERNET_MTU = 9000,
};

static struct vb_net_device loopback(void)
{
    return (struct vb_net_device){
        .name = "lo",
        .index = 1,
        .flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING | CARRIER_FLAG,
        .type = ARPHRD_LOOPBACK,
        .mtu = 65536,
        .queue_length = 1000,
        .hardware_length = ETHER_ADDR_LEN,
        .ipv4 = htonl(INADDR_LOOPBACK),
        .ipv4_mask = htonl(IN_CLASSA_NET),
        .ipv4_prefix = 8,
        .ipv6_prefix = 128,
        .ipv6 = in6addr_loopback,
    };
}

static void make_ethernet(struct vb_net_device *device, const struct vb_adapter *adapter)
{
    device->type = ARPHRD_ETHER;
    device->mtu = ETHERNET_MTU;
    device->queue_length = 1000;
    device->hardware_length = ETHER_ADDR_LEN;
    vb_adapter_mac(adapter, device->hardware);
    memset(device->hardware_broadcast, 0xff, ETHER_ADDR_LEN);
}

/* RFC 4391: an address is a byte of flags, a queue pair number and a GID. */
static void make_infiniband(struct vb_net_device *device, const struct vb_view *view)
{
    static const uint8_t queue_pair[4] = {0x00, 0x00, 0x00, 0x48};
    static const uint8_t broadcast[VB_HARDWARE_ADDRESS_MAX] = {
        0x00, 0xff, 0xff, 0xff, 0xff, 0x12, 0x40, 0x1b, 0xff, 0xff, [16] = 0xff, 0xff, 0xff, 0xff};
    device->type = ARPHRD_INFINIBAND;
    device->mtu = INFINIBAND_MTU;
    device->queue_length = 256;
    device->hardware_length = VB_HARDWARE_ADDRESS_MAX;
    memcpy(device->hardware, queue_pair, sizeof queue_pair);
    const union ibv_gid gid = vb_port_gid(view->fabric, vb_view_net_adapter(view)->port);
    memcpy(device->hardware + sizeof queue_pair, &gid, sizeof gid);
    memcpy(device->hardware_broadcast, broadcast, sizeof broadcast);
    const size_t pkey_at = 8;
    const uint16_t pkey =
        htons(vb_adapter_net_pkey(view->fabric, view->host->first_adapter) | VB_PKEY_FULL);
    memcpy(device->hardware_broadcast + pkey_at, &pkey, sizeof pkey);
}

struct vb_net_device vb_net_device(const struct vb_view *view, unsigned which)
{
    if (which == VB_NET_LOOPBACK) {
        return loopback();
    }
    const struct vb_adapter *adapter = vb_view_net_adapter(view);
    struct vb_net_device device = {
        .name = VB_NET_DEVICE,
        .index = VB_NET_DEVICE_INDEX,
        .flags = IFF_UP | IFF_BROADCAST | IFF_MULTICAST |
                 (vb_adapter_is_active(adapter) ? IFF_RUNNING | CARRIER_FLAG : 0),
        .ipv4 = view->host->ipv4,
        .ipv4_mask = vb_fabric_netmask(view->fabric),
        .ipv4_prefix = (uint8_t)view->fabric->prefix_length,
        .ipv6_prefix = 64,
        .ipv6 = vb_view_link_local(view, view->host),
    };
    if (vb_adapter_is_ethernet(adapter)) {
        make_ethernet(&device, adapter);
    } else {
        make_infiniband(&device, view);
    }
    return device;
}

in_addr_t vb_net_broadcast(const struct vb_net_device *device)
{
    return (device->flags & IFF_BROADCAST) != 0 ? device->ipv4 | ~device->ipv4_mask : 0;
}
