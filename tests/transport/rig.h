/* A requester and a responder, joined by two channels, with memory and a judge of what arrives.
 *
 * Message n has its own slot in each side's memory and contents that follow from n, so that the
 * responder's side can tell, without asking the engines, what ought to come next. */
#pragma once

#include "channel.h"
#include "transport/requester.h"
#include "transport/responder_engine.h"

enum {
    DEPTH = 64,
    WINDOW = 64,
    RIG_MTU = 256,
    SLOT_BYTES = 32 * RIG_MTU,
    WRITABLE_BYTES = DEPTH * SLOT_BYTES,
    PATTERN_BYTES = 2 * SLOT_BYTES,
    WRITE_KEY = 0x100,
    READ_KEY = 0x200,
    COUNTER_KEY = 0x300,
    RIG_QKEY = 0x400,
};

struct rig {
    struct vb_transport_settings settings;
    uint64_t counters[VB_TRANSPORT_COUNTERS];
    struct channel out, back;
    struct vb_random random;
    uint64_t tick;

    struct vb_requester requester;
    struct vb_cc_flow *congestion;
    struct vb_work works[DEPTH];
    struct vb_sent sent[WINDOW];
    uint8_t fetched[DEPTH][SLOT_BYTES];
    uint64_t atomics_reaped;
    uint32_t succeeded;
    uint32_t flushed;
    enum ibv_wc_status error; /* The first. */

    struct vb_responder responder;
    struct vb_replies replies;
    struct vb_early early[WINDOW / 64];
    struct {
        struct vb_packet packet;
        uint8_t payload[VB_MAX_PAYLOAD_BYTES];
    } held[WINDOW];
    uint8_t pattern[PATTERN_BYTES]; /* The source of all data, and what READ_KEY opens. */
    uint8_t *writable;
    uint8_t *received;
    uint64_t counter;
    uint32_t no_receive_in; /* One message in this many finds no receive; 0 for none. */
    uint32_t executed;      /* The message after the last that arrived whole. */
    uint32_t arrived;
    uint64_t placed_early;
    bool judges; /* Otherwise the packets are not the requester's. */
};

struct rig *rig_open(enum vb_service service, bool selective, struct vb_impairment link);
void rig_close(struct rig *rig);

/* The next message, of a random length up to `most_bytes`. */
struct vb_work rig_message(struct rig *rig, enum ibv_wr_opcode opcode, uint32_t most_bytes);
void rig_post(struct rig *rig, struct vb_work work);
void rig_step(struct rig *rig);
/* Steps until all that was posted has been reaped and the channels are empty. */
void rig_finish(struct rig *rig);
