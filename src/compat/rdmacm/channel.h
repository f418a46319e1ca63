/* An event channel. Its descriptor is an epoll set of the ids' sockets, a timer for their deadlines
 * and a flag for events that are already made. Nothing moves until the program asks for an event,
 * so the library needs no thread. All of this needs the lock, unless it says otherwise. */
#pragma once

#include "compat/rdmacm/id.h"

/* Events that are newer than the headers that we build with. */
enum {
    VB_CM_EVENT_ADDRINFO_RESOLVED = 16,
    VB_CM_EVENT_ADDRINFO_ERROR = 17,
    VB_CM_EVENT_USER = 18,
};

struct vb_cm_group;

struct vb_cm_event {
    struct rdma_cm_event public;
    struct vb_list in_queue;
    struct vb_cm_id *owner;    /* Cannot be destroyed until the event is acknowledged. */
    struct vb_cm_group *group; /* Of a multicast event, while it waits. */
    uint8_t private_data[VB_CM_PRIVATE_MAX];
};

struct vb_cm_channel {
    struct rdma_event_channel public; /* The descriptor is -1 once the channel is destroyed. */
    int flag;
    int timer;
    bool flag_raised;
    bool fetching; /* An event that is made now is taken at once, and need not raise the flag. */
    uint64_t timer_ns;
    unsigned sleepers;
    struct vb_list ids;
    struct vb_list deadlines; /* Earliest first. */
    struct vb_list queue;
};

static inline struct vb_cm_channel *vb_cm_channel(struct rdma_event_channel *public)
{
    return VB_CONTAINER(public, struct vb_cm_channel, public);
}

/* NULL and errno on failure. */
struct rdma_event_channel *vb_cm_channel_new(void);
/* Frees a destroyed channel once no id and no sleeping thread refers to it. */
void vb_cm_channel_collect(struct vb_cm_channel *channel);

/* Brings the id's socket, deadline and waiting events along. */
void vb_cm_channel_move(struct vb_cm_id *id, struct rdma_event_channel *to);
void vb_cm_channel_leave(struct vb_cm_id *id);

void vb_cm_channel_watch(struct vb_cm_id *id, uint32_t epoll_events);
void vb_cm_channel_set_deadline(struct vb_cm_id *id, uint64_t deadline_ns);
/* An id whose socket is ready, whose deadline has passed or whose device has gone; or NULL. */
struct vb_cm_id *vb_cm_channel_stirring(struct vb_cm_channel *channel);

/* Queues an event that the caller may go on to fill in. NULL and errno on failure. */
struct vb_cm_event *vb_cm_channel_post(struct vb_cm_id *id, int type, int status);
/* The same for an event without parameters; gives an errno value. */
int vb_cm_channel_report(struct vb_cm_id *id, int type, int status);
struct vb_cm_event *vb_cm_channel_take(struct vb_cm_channel *channel);
/* Drops the id's waiting events: those of one multicast group, or with NULL all. */
void vb_cm_channel_drop_events(struct vb_cm_id *id, const struct vb_cm_group *group);

/* These two are called without the lock. The first acknowledges a synchronous id's last event. The
 * second ends a public call that leads to an event: a synchronous id waits for it. */
void vb_cm_acknowledge_held(struct rdma_cm_id *id);
int vb_cm_complete(struct rdma_cm_id *id, int cause);
