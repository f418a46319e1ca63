/* The responder's part in a request that uses up a receive, done by the requester's thread on the
 * direct path, and a packet at a time on the packet path. */
#pragma once

#include "live/adapter/transfer.h"
#include "live/shared/completion_ring.h"
#include "live/shared/receive_ring.h"

/* The receive that a message of several packets is filling. */
struct vb_open_receive {
    struct vb_taken_receive taken;
    uint32_t queue; /* The number of the queue that it came from; 0 when there is none. */
};

struct vb_delivery {
    const struct vb_target *target;
    const struct vb_target *receiver; /* The target itself, or its XRC shared receive queue. */
    const struct vb_message *message;
    /* For a write with immediate, where the message goes in place of the receive's buffers. */
    const struct vb_remote_buffers *written;
    const struct vb_datagram_source *source; /* Of a datagram, or by DC; otherwise NULL. */
    const struct ibv_send_wr *request;
    bool has_route_header; /* It is the message's first piece. */

    /* The packet path's: `message` is the part from `offset` on. */
    bool is_partial; /* More follows. */
    uint32_t offset;
    struct vb_open_receive *open;
};

/* Gives what a reliable requester would learn: IBV_WC_RNR_RETRY_EXC_ERR stands for a single RNR
 * NAK, and IBV_WC_RETRY_EXC_ERR for no answer. */
enum ibv_wc_status vb_deliver(const struct vb_delivery *delivery);
