/* A send queue on the packet path. Its requests stay in the backlog while the requester engine
 * carries them out. Except for the task, all here is guarded by the send queue's lock. */
#pragma once

#include "live/adapter/qp.h"
#include "live/packet/station.h"
#include "transport/requester.h"
#include "wire/frame.h"

#define VB_RECEIPTS 128

/* How far a lane had been filled once a burst had joined it. */
struct vb_receipt {
    uint64_t mark;
    uint32_t process;
    uint32_t position; /* Of the burst's first work. */
};

struct vb_sender {
    struct vb_task task;
    struct vb_qp *qp;
    struct vb_transport_settings settings;
    struct vb_requester requester;
    struct vb_sent *sent;
    struct vb_cc_flow *congestion;
    uint32_t capacity;
    bool has_begun;   /* The engine is set up for this spell on the packet path. */
    bool lost_buffer; /* An unreliable request found its region gone, so no later one may leave. */

    /* Silence means nothing while the peer's process has yet to get to this. */
    struct vb_receipt last_burst;
    /* An unreliable request completes once its frames have been dealt with. An adapter would have
     * done so within a microsecond, and programs count on it. */
    struct vb_receipt *receipts;
    uint32_t receipts_taken, receipts_given;

    struct vb_work works[];
};

static inline uint32_t vb_sender_in_flight(const struct vb_sender *sender)
{
    return sender->requester.posted - sender->requester.reaped;
}

/* These three need the station's lock, and not the send queue's. */
void vb_sender_on_frame(uint32_t qpn, const struct vb_frame *frame);
/* A request has come for the queue pair. Unreliable sends have no ACK to complete them first. */
void vb_sender_before_reply(uint32_t qpn);
void vb_sender_destroy(struct vb_sender *sender);

/* feed.c: hands the engine what is new in the backlog, and gives when to do so again. */
uint64_t vb_sender_feed(struct vb_sender *sender);

/* transmit.c */

enum vb_burst_end {
    VB_BURST_DONE, /* The engine has no more for now. */
    VB_BURST_MORE,
    VB_BURST_BLOCKED,
};

/* Sends one burst. If it is blocked, `*full` is the lane to wait for. */
enum vb_burst_end vb_sender_transmit(struct vb_sender *sender, struct vb_lane **full);

/* Copies between a request's buffers and `bytes`. On failure it sets the work's status. */
bool vb_sender_copy(struct vb_sender *sender, struct vb_span span, void *bytes, uint32_t length,
                    bool to_buffers);
