/* Answers to rtnetlink(7) questions about a host's links, addresses and routes. */
#pragma once

#include "compat/host/view.h"

#include <linux/netlink.h>

#define VB_NETLINK_PACKET_MAX 1024

struct vb_netlink_packet {
    size_t length;
    _Alignas(struct nlmsghdr) char bytes[VB_NETLINK_PACKET_MAX];
};

/* Whether the packet begins with a question that the kernel would answer for the wrong machine. */
bool vb_rtnetlink_is_ours(const struct vb_view *view, const struct vb_netlink_packet *question);

/* The whole answer, for the socket whose port id is `port`. */
void vb_rtnetlink_answer(const struct vb_view *view, const struct vb_netlink_packet *question,
                         uint32_t port, struct vb_netlink_packet *answer);
