/* The station is this process's part of its adapters on the packet path. In each round it takes
 * the frames that have come, and gives a turn to each task that has something to do.
 *
 * Any thread may work it: one that posts, one that polls, or the service thread (duty.c). Its lock
 * comes before a send queue's, so a thread that has one of those may only try for it. */
#pragma once

#include "base/spinlock.h"
#include "live/packet/lane.h"
#include "transport/connection.h"

#define VB_BURST_FRAMES 16 /* The most that a task sends in one turn. */
#define VB_WINDOW_PACKETS 1024

struct vb_task {
    void (*run)(struct vb_task *task);
    struct vb_list queued; /* Among the ready, or among a lane's waiters. */
    struct vb_list timed;
    uint64_t wake_ns;
    /* For vb_task_hand_in(). */
    struct vb_task *next_handed_in;
    atomic_bool is_handed_in;
};

/* The engines of a queue pair. Either may be NULL, or left from an earlier holder of the index. */
struct vb_engines {
    struct vb_sender *sender;
    struct vb_receiver *receiver;
};

struct vb_station {
    struct vb_spinlock lock;
    _Atomic uint64_t next_wake_ns;
    uint64_t now_ns;            /* When the lock was taken. */
    struct vb_visitor *visitor; /* Of the thread that has it. */
    struct vb_engines *engines;
    struct vb_transport_settings defaults;
};

extern struct vb_station vb_station;

/* Does nothing when called again. A failure is reported on stderr. */
bool vb_station_start(void);
bool vb_station_has_started(void);
void vb_station_forget(void);

bool vb_station_try_lock(void);
/* False when this thread can get no visitor's record. */
bool vb_station_lock(void);
/* True when work is left for another round. */
bool vb_station_unlock(void);

/* All that follows needs the lock, but for vb_task_hand_in(). */

/* True when there was anything to do. */
bool vb_station_round(void);

static inline struct vb_engines *vb_engines_of(uint32_t qpn)
{
    return &vb_station.engines[qpn % VB_QP_SLOTS];
}

/* What the engines count from now on is this adapter's. */
void vb_station_count_for(uint32_t adapter);

/* The engines' clock. */
uint64_t vb_station_now_ps(void);
uint64_t vb_station_time_ns(uint64_t ps);

void vb_task_init(struct vb_task *task, void (*run)(struct vb_task *task));
void vb_task_make_ready(struct vb_task *task);
/* For an answer, which must leave before whatever the program has posted in reply. */
void vb_task_make_urgent(struct vb_task *task);
/* Makes it ready in the next round. */
void vb_task_hand_in(struct vb_task *task);
/* Replaces its timer. */
void vb_task_wake_at(struct vb_task *task, uint64_t wake_ns);
/* Runs it when the lane's receiver has served more than it had when this process last looked, or
 * is found gone or stuck. */
void vb_task_await(struct vb_task *task, struct vb_lane *lane, uint64_t head_seen);
void vb_task_cancel(struct vb_task *task);
