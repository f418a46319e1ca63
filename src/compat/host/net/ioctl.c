/* The ioctls of netdevice(7). */
#include "compat/host/net/devices.h"
#include "compat/host/next.h"

#include <errno.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>

static void put_ipv4(struct ifreq *request, in_addr_t value)
{
    const struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {value}};
    memcpy(&request->ifr_addr, &address, sizeof address);
}

static void put_name(struct ifreq *request, const char *name)
{
    memset(request->ifr_name, 0, sizeof request->ifr_name);
    memcpy(request->ifr_name, name, strlen(name) + 1);
}

static int list_devices(const struct vb_view *view, struct ifconf *list)
{
    size_t count = VB_NET_DEVICE_COUNT;
    if (list->ifc_req != NULL) {
        count = list->ifc_len < 0 ? 0 : vb_min(count, list->ifc_len / sizeof(struct ifreq));
        for (unsigned i = 0; i < count; i++) {
            const struct vb_net_device device = vb_net_device(view, i);
            struct ifreq entry = {0};
            put_name(&entry, device.name);
            put_ipv4(&entry, device.ipv4);
            memcpy(list->ifc_buf + i * sizeof entry, &entry, sizeof entry);
        }
    }
    list->ifc_len = (int)(count * sizeof(struct ifreq));
    return 0;
}

static int describe(const struct vb_net_device *device, unsigned long code, struct ifreq *request)
{
    switch (code) {
    case SIOCGIFNAME:
        put_name(request, device->name);
        return 0;
    case SIOCGIFINDEX:
        request->ifr_ifindex = device->index;
        return 0;
    case SIOCGIFFLAGS:
        request->ifr_flags = (short)device->flags;
        return 0;
    case SIOCGIFADDR:
    case SIOCGIFDSTADDR:
        put_ipv4(request, device->ipv4);
        return 0;
    case SIOCGIFBRDADDR:
        put_ipv4(request, vb_net_broadcast(device));
        return 0;
    case SIOCGIFNETMASK:
        put_ipv4(request, device->ipv4_mask);
        return 0;
    case SIOCGIFMTU:
        request->ifr_mtu = (int)device->mtu;
        return 0;
    case SIOCGIFTXQLEN:
        request->ifr_qlen = (int)device->queue_length;
        return 0;
    case SIOCGIFHWADDR:
        request->ifr_hwaddr.sa_family = device->type;
        memcpy(request->ifr_hwaddr.sa_data, device->hardware, sizeof request->ifr_hwaddr.sa_data);
        return 0;
    case SIOCGIFMETRIC:
    case SIOCGIFMAP:
        memset(&request->ifr_ifru, 0, sizeof request->ifr_ifru);
        return 0;
    default:
        errno = EOPNOTSUPP;
        return -1;
    }
}

static bool concerns_net_device(unsigned long code, const struct ifreq *request)
{
    if (code == SIOCGIFNAME) {
        return request->ifr_ifindex == VB_NET_DEVICE_INDEX;
    }
    /* The rest of this range takes a device's name first. */
    const bool by_name = (code >= SIOCGIFFLAGS && code <= SIOCSIFHWBROADCAST) ||
                         (code >= SIOCGIFTXQLEN && code <= SIOCETHTOOL) || code == SIOCGIFMAP;
    return by_name && strncmp(request->ifr_name, VB_NET_DEVICE, sizeof request->ifr_name) == 0;
}

VB_EXPORT int ioctl(int file, unsigned long code, ...)
{
    va_list arguments;
    va_start(arguments, code);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);

    const bool ours =
        argument != NULL && (code == SIOCGIFCONF || concerns_net_device(code, argument));
    const struct vb_view *view = ours ? vb_view() : NULL;
    if (view == NULL) {
        return VB_NEXT(ioctl)(file, code, argument);
    }
    if (code == SIOCGIFCONF) {
        return list_devices(view, argument);
    }
    const struct vb_net_device device = vb_net_device(view, VB_NET_FABRIC);
    return describe(&device, code, argument);
}
