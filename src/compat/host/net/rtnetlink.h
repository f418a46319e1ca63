/* Answers to rtnetlink(7) questions about a host's links, addresses and routes. */
#pragma once

#include "compat/host/net/netlink_packet.h"
#include "compat/host/view.h"

/* Whether the packet begins with a question that the kernel would answer for the wrong machine. */
bool vb_rtnetlink_is_ours(const struct vb_view *view, const struct vb_netlink_packet *question);
void vb_rtnetlink_answer(const struct vb_view *view, struct vb_netlink_writer *writer);
