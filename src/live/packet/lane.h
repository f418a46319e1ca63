/* Lanes carry frames between processes. Each is a ring in the receiver's area with one writer and
 * one reader, so neither ever waits for the other to finish a step. A lane loses nothing: like a
 * link with credits, a full one makes its sender wait.
 *
 * One thread of a process at a time may use these, except vb_doorbell_ring(). */
#pragma once

#include "base/list.h"
#include "live/process/self.h"

#define VB_LANE_BYTES (512 << 10)

/* What the sender knows and a port would not have to be told. */
struct vb_envelope {
    uint32_t adapter; /* The one that it arrives at. */
    uint32_t qpn;     /* It differs from the BTH's for a copy of a multicast. */
};

/* This process's ends of the lanes to and from the process in one slot. */
struct vb_lane {
    struct vb_list waiters; /* Whatever waits for the next ring of that process's bell. */
    uint32_t slot;

    uint32_t process; /* The one that `out` leads to. */
    struct vb_ring *out;
    uint64_t tail;
    uint64_t head_seen;
    uint64_t progress_seen;
    uint64_t still_since_ns;

    struct vb_ring *in;
    uint64_t head;
    uint64_t tail_seen;
};

/* NULL when the process has gone, or memory has run out. */
struct vb_lane *vb_lane_to(uint32_t process);

bool vb_lane_has_room(struct vb_lane *lane, uint32_t frames);
/* Where to build a frame, so that its payload is aligned. There must be room. */
uint8_t *vb_lane_reserve(struct vb_lane *lane, uint32_t header_bytes, uint32_t payload_bytes);
void vb_lane_commit(struct vb_lane *lane, uint32_t length, struct vb_envelope envelope);
/* Shows the receiver what has been committed. */
void vb_lane_publish(struct vb_lane *lane);

/* Whether the receiver has dealt with all before `mark`, an earlier `tail`. */
bool vb_lane_has_served(const struct vb_lane *lane, uint64_t mark);
/* The receiver is to ring our bell when it next makes progress. Look again after asking. */
void vb_lane_ask_for_notice(struct vb_lane *lane);
/* The receiver has left frames lying for so long that it must be stopped. Nobody waits for it. */
bool vb_lane_is_stuck(struct vb_lane *lane, uint64_t now_ns);

struct vb_parcel {
    const uint8_t *bytes; /* They last until vb_lane_release(). */
    uint32_t length;
    struct vb_envelope envelope;
};

/* Gives the lanes whose processes have rung since the last call, and those left with frames.
 * Processes share the bell's 64 bits, so some may have nothing new. */
uint32_t vb_lanes_rung(struct vb_lane *lanes[VB_PROCESS_SLOTS]);
/* Looks for new frames, and gives how many bytes wait. */
uint64_t vb_lane_look(struct vb_lane *lane);
bool vb_lane_take(struct vb_lane *lane, struct vb_parcel *parcel);
/* What was taken has been dealt with, and its answers have left. */
void vb_lane_release(struct vb_lane *lane);
/* Whether a lane was released with frames left in it. */
bool vb_lanes_have_more(void);

/* Calls a process to its lanes, and wakes its service thread unless a poller is watching. */
void vb_doorbell_ring(struct vb_process_record *record);

void vb_lanes_forget(void);
