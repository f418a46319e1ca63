/* A host's net devices: loopback, and the one on its first adapter.
 *
 * The machine's other devices are not listed. Middleware would publish their addresses, which all
 * hosts share and where no host listens. */
#pragma once

#include "compat/host/view.h"

#define VB_HARDWARE_ADDRESS_MAX 20

struct vb_net_device {
    const char *name;
    int index;
    unsigned flags;
    uint16_t type; /* ARPHRD_ */
    uint32_t mtu;
    uint32_t queue_length;
    uint8_t hardware_length;
    uint8_t hardware[VB_HARDWARE_ADDRESS_MAX];
    uint8_t hardware_broadcast[VB_HARDWARE_ADDRESS_MAX];
    in_addr_t ipv4;
    in_addr_t ipv4_mask;
    uint8_t ipv4_prefix;
    uint8_t ipv6_prefix;
    struct in6_addr ipv6;
};

enum {
    VB_NET_LOOPBACK,
    VB_NET_FABRIC,
    VB_NET_DEVICE_COUNT,
};

struct vb_net_device vb_net_device(const struct vb_view *view, unsigned which);

/* 0 for a device that does not broadcast. */
in_addr_t vb_net_broadcast(const struct vb_net_device *device);
