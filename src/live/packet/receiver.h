/* A queue pair's responder engine on the packet path. It goes by the queue pair's shared record,
 * as a requester on the direct path does. All here needs the station's lock. */
#pragma once

#include "live/adapter/deliver.h"
#include "live/packet/course.h"
#include "live/packet/station.h"
#include "transport/responder_engine.h"

struct vb_receiver {
    struct vb_task task;
    struct vb_target target;
    bool is_outdated; /* The settings are of an earlier version than `target`. */
    struct vb_transport_settings settings;
    struct vb_responder responder;
    struct vb_origin origin; /* Of its answers. */
    struct vb_heading heading;
    struct vb_open_receive receive;
    const struct vb_frame *frame; /* The one that the engine is being given. */
    struct vb_held **held;        /* By slot; NULL until one is held. */
    struct vb_early early[VB_WINDOW_PACKETS / 64];
    struct vb_replies replies;
};

void vb_receiver_on_frame(struct vb_envelope envelope, const struct vb_frame *frame);
/* Sends the acknowledgement that it may still owe, and frees it. */
void vb_receiver_destroy(struct vb_receiver *receiver);

/* requests.c: the engine's calls. */
extern const struct vb_responder_calls vb_receiver_calls;
/* Fetches a read response's payload. */
bool vb_receiver_read(struct vb_receiver *receiver, const struct vb_read_source *source,
                      uint8_t *bytes, uint32_t length);
void vb_receiver_drop_held(struct vb_receiver *receiver);
