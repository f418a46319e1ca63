/* The responder's part in a request that uses up a receive, done by the requester's thread on the
 * direct path, and a packet at a time on the packet path. */
#pragma once

#include "live/adapter/transfer.h"
#include "live/shared/completion_ring.h"
#include "live/shared/receive_ring.h"

/* How a tag-matching queue has classed a message. */
struct vb_tagging {
    struct vb_tagged_outcome outcome;
    uint32_t queue;  /* The number of the tagged receives' queue, if it has matched; or 0. */
    uint8_t skipped; /* Bytes of header that do not go to the buffer. */
    uint8_t opcode;  /* enum ibv_wc_opcode */
    uint8_t wc_flags;
};

/* In a taken receive's slot, this marks a tagged one. No queue has as many slots. */
#define VB_TAGGED_SLOT 0x8000U

/* The receive that a message of several packets is filling. */
struct vb_open_receive {
    struct vb_taken_receive taken;
    uint32_t queue; /* The number of the queue that it came from; 0 when there is none. */
    struct vb_tagging tagging;
};

/* As a queue pair's record shows it. */
static inline uint32_t vb_slot_in_use(const struct vb_taken_receive *receive)
{
    return receive->position << 16 | receive->slot;
}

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
    bool is_tagged;  /* The open receive's `tagging` holds. */
    uint32_t offset;
    struct vb_open_receive *open;
};

/* Each gives what a reliable requester would learn: IBV_WC_RNR_RETRY_EXC_ERR stands for a single
 * RNR NAK, and IBV_WC_RETRY_EXC_ERR for no answer. */
enum ibv_wc_status vb_deliver_plainly(const struct vb_delivery *delivery);

/* On the direct path: delivered, and the receiver's process is to be alerted once the sender has
 * its completion. Any sooner, and the FIN of a rendezvous would overtake that. */
#define VB_RENDEZVOUS_BEGUN IBV_WC_TM_RNDV_INCOMPLETE

/* deliver_tagged.c */
enum ibv_wc_status vb_deliver_tagged(const struct vb_delivery *delivery);
void vb_tagging_apply(const struct vb_tagging *tagging, struct vb_completion_draft *draft);

static inline enum ibv_wc_status vb_deliver(const struct vb_delivery *delivery)
{
    return VB_UNLIKELY(delivery->receiver->record->tag_list != 0) ? vb_deliver_tagged(delivery)
                                                                  : vb_deliver_plainly(delivery);
}
