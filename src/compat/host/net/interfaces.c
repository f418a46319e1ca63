/* libc's lists of net devices. Results are allocated as libc's own, which frees them. */
#include "compat/host/net/devices.h"
#include "compat/host/next.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <stdlib.h>
#include <string.h>

union any_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_ll link;
    /* An InfiniBand address runs past the end of `sll_addr`. */
    uint8_t bytes[offsetof(struct sockaddr_ll, sll_addr) + VB_HARDWARE_ADDRESS_MAX];
};

struct entry {
    struct ifaddrs listed;
    union any_address address;
    union any_address mask;
    union any_address broadcast;
    char name[IF_NAMESIZE];
};

static struct sockaddr *link_address(union any_address *address, const struct vb_net_device *device,
                                     const uint8_t *hardware)
{
    address->link = (struct sockaddr_ll){.sll_family = AF_PACKET,
                                         .sll_ifindex = device->index,
                                         .sll_hatype = device->type,
                                         .sll_halen = device->hardware_length};
    memcpy(address->bytes + offsetof(struct sockaddr_ll, sll_addr), hardware,
           device->hardware_length);
    return &address->any;
}

static struct sockaddr *ipv4_address(union any_address *address, in_addr_t value)
{
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {value}};
    return &address->any;
}

static void describe_link(struct entry *entry, const struct vb_net_device *device)
{
    link_address(&entry->address, device, device->hardware);
    entry->listed.ifa_broadaddr =
        link_address(&entry->broadcast, device, device->hardware_broadcast);
}

static void describe_ipv4(struct entry *entry, const struct vb_net_device *device)
{
    const in_addr_t broadcast = vb_net_broadcast(device);
    ipv4_address(&entry->address, device->ipv4);
    entry->listed.ifa_netmask = ipv4_address(&entry->mask, device->ipv4_mask);
    entry->listed.ifa_broadaddr =
        ipv4_address(&entry->broadcast, broadcast != 0 ? broadcast : device->ipv4);
}

static void describe_ipv6(struct entry *entry, const struct vb_net_device *device)
{
    entry->address.v6 = (struct sockaddr_in6){
        .sin6_family = AF_INET6,
        .sin6_addr = device->ipv6,
        .sin6_scope_id = IN6_IS_ADDR_LINKLOCAL(&device->ipv6) ? device->index : 0};
    entry->mask.v6.sin6_family = AF_INET6;
    memset(&entry->mask.v6.sin6_addr, 0xff, device->ipv6_prefix / 8);
    entry->listed.ifa_netmask = &entry->mask.any;
}

VB_EXPORT int getifaddrs(struct ifaddrs **list)
{
    static void (*const describe[])(struct entry *, const struct vb_net_device *) = {
        describe_link, describe_ipv4, describe_ipv6};
    const struct vb_view *view = vb_view();
    if (view == NULL) {
        return VB_NEXT(getifaddrs)(list);
    }
    const size_t count = VB_COUNT(describe) * VB_NET_DEVICE_COUNT;
    struct entry *entries = calloc(count, sizeof *entries);
    if (entries == NULL) {
        return -1;
    }
    for (size_t i = 0; i < count; i++) {
        const struct vb_net_device device = vb_net_device(view, i % VB_NET_DEVICE_COUNT);
        struct entry *entry = &entries[i];
        entry->listed = (struct ifaddrs){
            .ifa_next = i + 1 < count ? &entries[i + 1].listed : NULL,
            .ifa_name = strncpy(entry->name, device.name, sizeof entry->name - 1),
            .ifa_flags = device.flags,
            .ifa_addr = &entry->address.any,
        };
        describe[i / VB_NET_DEVICE_COUNT](entry, &device);
    }
    *list = &entries->listed;
    return 0;
}

VB_EXPORT struct if_nameindex *if_nameindex(void)
{
    const struct vb_view *view = vb_view();
    if (view == NULL) {
        return VB_NEXT(if_nameindex)();
    }
    struct if_nameindex *list = calloc(VB_NET_DEVICE_COUNT + 1, sizeof *list);
    for (unsigned i = 0; list != NULL && i < VB_NET_DEVICE_COUNT; i++) {
        const struct vb_net_device device = vb_net_device(view, i);
        list[i] = (struct if_nameindex){device.index, strdup(device.name)};
        if (list[i].if_name == NULL) {
            while (i > 0) {
                free(list[--i].if_name);
            }
            free(list);
            return NULL;
        }
    }
    return list;
}

VB_EXPORT unsigned if_nametoindex(const char *name)
{
    const bool ours = strcmp(name, VB_NET_DEVICE) == 0 && vb_view() != NULL;
    return ours ? VB_NET_DEVICE_INDEX : VB_NEXT(if_nametoindex)(name);
}

VB_EXPORT char *if_indextoname(unsigned index, char name[IF_NAMESIZE])
{
    const bool ours = index == VB_NET_DEVICE_INDEX && vb_view() != NULL;
    return ours ? memcpy(name, VB_NET_DEVICE, sizeof VB_NET_DEVICE)
                : VB_NEXT(if_indextoname)(index, name);
}
