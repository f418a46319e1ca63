#include "compat/host/net/rtnetlink.h"

#include "compat/host/net/devices.h"

#include <linux/if.h>
#include <linux/rtnetlink.h>
#include <string.h>

/* Copies what there is of the question's fixed part. Old programs send only its first byte. */
static void read_body(const struct vb_netlink_packet *question, void *body, size_t size)
{
    memset(body, 0, size);
    memcpy(body, question->bytes + NLMSG_HDRLEN, vb_min(size, question->length - NLMSG_HDRLEN));
}

static bool asks_for_net_device(const struct vb_netlink_packet *question)
{
    struct ifinfomsg link;
    char name[sizeof VB_NET_DEVICE];
    read_body(question, &link, sizeof link);
    return link.ifi_index == VB_NET_DEVICE_INDEX ||
           (vb_netlink_read(question, sizeof link, IFLA_IFNAME, name, sizeof name) &&
            memcmp(name, VB_NET_DEVICE, sizeof name) == 0);
}

/* The host to which the question asks the way, or NULL. */
static const struct vb_host *route_target(const struct vb_view *view,
                                          const struct vb_netlink_packet *question)
{
    in_addr_t target = 0;
    return vb_netlink_read(question, sizeof(struct rtmsg), RTA_DST, &target, sizeof target)
               ? vb_view_host_at(view, target)
               : NULL;
}

bool vb_rtnetlink_is_ours(const struct vb_view *view, const struct vb_netlink_packet *question)
{
    if (question->length <= NLMSG_HDRLEN ||
        vb_netlink_header(question)->nlmsg_len > question->length) {
        return false;
    }
    switch (vb_netlink_header(question)->nlmsg_type) {
    case RTM_GETLINK:
        return vb_netlink_is_dump(question) || asks_for_net_device(question);
    case RTM_GETADDR:
        return vb_netlink_is_dump(question);
    case RTM_GETROUTE:
        return vb_netlink_is_dump(question) || route_target(view, question) != NULL;
    default:
        return false;
    }
}

static bool is_loopback(const struct vb_net_device *device)
{
    return (device->flags & IFF_LOOPBACK) != 0;
}

static void write_link(struct vb_netlink_writer *writer, const struct vb_net_device *device)
{
    const struct ifinfomsg link = {
        .ifi_type = device->type, .ifi_index = device->index, .ifi_flags = device->flags};
    const uint8_t carrier = (device->flags & IFF_RUNNING) != 0;
    const uint8_t state = is_loopback(device) ? IF_OPER_UNKNOWN
                          : carrier           ? IF_OPER_UP
                                              : IF_OPER_DOWN;
    vb_netlink_begin(writer, RTM_NEWLINK, &link, sizeof link);
    vb_netlink_add_text(writer, IFLA_IFNAME, device->name);
    vb_netlink_add_number(writer, IFLA_TXQLEN, device->queue_length);
    vb_netlink_add(writer, IFLA_OPERSTATE, &state, sizeof state);
    vb_netlink_add(writer, IFLA_LINKMODE, &(uint8_t){IF_LINK_MODE_DEFAULT}, sizeof(uint8_t));
    vb_netlink_add_number(writer, IFLA_MTU, device->mtu);
    vb_netlink_add_number(writer, IFLA_GROUP, 0);
    vb_netlink_add(writer, IFLA_CARRIER, &carrier, sizeof carrier);
    vb_netlink_add_text(writer, IFLA_QDISC, is_loopback(device) ? "noqueue" : "mq");
    vb_netlink_add(writer, IFLA_ADDRESS, device->hardware, device->hardware_length);
    vb_netlink_add(writer, IFLA_BROADCAST, device->hardware_broadcast, device->hardware_length);
}

static void write_address(struct vb_netlink_writer *writer, const struct vb_net_device *device,
                          int family)
{
    const uint8_t wide_scope = family == AF_INET ? RT_SCOPE_UNIVERSE : RT_SCOPE_LINK;
    const struct ifaddrmsg address = {
        .ifa_family = family,
        .ifa_prefixlen = family == AF_INET ? device->ipv4_prefix : device->ipv6_prefix,
        .ifa_flags = IFA_F_PERMANENT,
        .ifa_scope = is_loopback(device) ? RT_SCOPE_HOST : wide_scope,
        .ifa_index = device->index,
    };
    const struct ifa_cacheinfo forever = {.ifa_prefered = UINT32_MAX, .ifa_valid = UINT32_MAX};
    vb_netlink_begin(writer, RTM_NEWADDR, &address, sizeof address);
    if (family == AF_INET) {
        vb_netlink_add_number(writer, IFA_ADDRESS, device->ipv4);
        vb_netlink_add_number(writer, IFA_LOCAL, device->ipv4);
        if (!is_loopback(device)) {
            vb_netlink_add_number(writer, IFA_BROADCAST, vb_net_broadcast(device));
        }
        vb_netlink_add_text(writer, IFA_LABEL, device->name);
    } else {
        vb_netlink_add(writer, IFA_ADDRESS, &device->ipv6, sizeof device->ipv6);
    }
    vb_netlink_add(writer, IFA_CACHEINFO, &forever, sizeof forever);
}

static void write_route(struct vb_netlink_writer *writer, const struct vb_net_device *device,
                        int family, const void *target, uint8_t prefix)
{
    const struct rtmsg route = {
        .rtm_family = family,
        .rtm_dst_len = prefix,
        .rtm_table = RT_TABLE_MAIN,
        .rtm_protocol = RTPROT_KERNEL,
        .rtm_scope = family == AF_INET ? RT_SCOPE_LINK : RT_SCOPE_UNIVERSE,
        .rtm_type = RTN_UNICAST,
    };
    vb_netlink_begin(writer, RTM_NEWROUTE, &route, sizeof route);
    vb_netlink_add_number(writer, RTA_TABLE, RT_TABLE_MAIN);
    vb_netlink_add(writer, RTA_DST, target,
                   family == AF_INET ? sizeof(in_addr_t) : sizeof(struct in6_addr));
    vb_netlink_add_number(writer, RTA_OIF, device->index);
    if (family == AF_INET) {
        vb_netlink_add_number(writer, RTA_PREFSRC, device->ipv4);
    }
}

static void write_network_route(struct vb_netlink_writer *writer,
                                const struct vb_net_device *device, int family)
{
    if (family == AF_INET) {
        const in_addr_t network = device->ipv4 & device->ipv4_mask;
        write_route(writer, device, family, &network, device->ipv4_prefix);
    } else {
        struct in6_addr network = {0};
        memcpy(&network, &device->ipv6, device->ipv6_prefix / 8);
        write_route(writer, device, family, &network, device->ipv6_prefix);
    }
}

static void write_dump(struct vb_netlink_writer *writer, const struct vb_view *view,
                       const struct vb_netlink_packet *question)
{
    static const int families[] = {AF_INET, AF_INET6};
    const uint16_t type = vb_netlink_header(question)->nlmsg_type;
    struct rtgenmsg wanted;
    read_body(question, &wanted, sizeof wanted);

    for (unsigned which = 0; which < VB_NET_DEVICE_COUNT; which++) {
        const struct vb_net_device device = vb_net_device(view, which);
        if (type == RTM_GETLINK && wanted.rtgen_family != AF_BRIDGE) {
            write_link(writer, &device);
        }
        for (size_t i = 0; i < VB_COUNT(families); i++) {
            if (wanted.rtgen_family != AF_UNSPEC && wanted.rtgen_family != families[i]) {
                continue;
            }
            if (type == RTM_GETADDR) {
                write_address(writer, &device, families[i]);
            } else if (type == RTM_GETROUTE && !is_loopback(&device)) {
                write_network_route(writer, &device, families[i]);
            }
        }
    }
}

void vb_rtnetlink_answer(const struct vb_view *view, struct vb_netlink_writer *writer)
{
    const struct vb_netlink_packet *question = writer->question;
    const struct vb_net_device device = vb_net_device(view, VB_NET_FABRIC);
    const struct vb_host *target = route_target(view, question);
    if (vb_netlink_is_dump(question)) {
        write_dump(writer, view, question);
    } else if (vb_netlink_header(question)->nlmsg_type == RTM_GETROUTE && target != NULL) {
        write_route(writer, &device, AF_INET, &target->ipv4, 32);
    } else {
        write_link(writer, &device);
    }
    vb_netlink_finish(writer, 0);
}
