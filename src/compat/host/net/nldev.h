/* Answers to RDMA netlink questions about a host's adapters and their ports. */
#pragma once

#include "compat/host/net/netlink_packet.h"
#include "compat/host/view.h"

bool vb_nldev_is_ours(const struct vb_netlink_packet *question);
void vb_nldev_answer(const struct vb_view *view, struct vb_netlink_writer *writer);
