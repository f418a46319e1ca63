/* Handing events to the program. */
#include "compat/rdmacm/channel.h"
#include "compat/rdmacm/connection.h"
#include "compat/rdmacm/multicast.h"
#include "compat/rdmacm/newer.h"
#include "compat/rdmacm/queue_pair.h"
#include "compat/rdmacm/resolve.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>

static int attend(struct vb_cm_id *id)
{
    if (vb_cm_id_has_lost_device(id)) {
        return vb_cm_id_remove(id);
    }
    switch (id->stage) {
    case VB_CM_LISTENING:
        return vb_cm_admit(id);
    case VB_CM_ARRIVING:
        return vb_cm_hear_request(id);
    case VB_CM_SEEKING_ADDRESS:
    case VB_CM_SEEKING_ROUTE:
        return vb_cm_give_up_seeking(id);
    default:
        return vb_cm_advance(id);
    }
}

/* What librdmacm does to the id's queue pair as the program takes an event. */
static void deliver(struct vb_cm_event *event)
{
    struct vb_cm_id *id = event->owner;
    id->unacknowledged++;
    if (id->public.qp == NULL) {
        return;
    }
    if (event->public.event == RDMA_CM_EVENT_CONNECT_RESPONSE) {
        event->public.status = -vb_cm_finish_connecting(id);
        event->public.event =
            event->public.status == 0 ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_ERROR;
    } else if (event->public.event == RDMA_CM_EVENT_REJECTED) {
        vb_cm_queue_pair_fail(id);
    } else if (event->public.event == RDMA_CM_EVENT_MULTICAST_JOIN) {
        event->public.status = -vb_cm_attach_group(id, event->group);
        if (event->public.status != 0) {
            event->public.event = RDMA_CM_EVENT_MULTICAST_ERROR;
        }
    }
}

static int fetch(struct vb_cm_channel *channel, struct rdma_cm_event **fetched)
{
    int cause = 0;
    channel->fetching = true;
    while (cause == 0 && vb_list_is_empty(&channel->queue)) {
        struct vb_cm_id *id = vb_cm_channel_stirring(channel);
        cause = id == NULL ? EAGAIN : attend(id);
    }
    channel->fetching = false;
    struct vb_cm_event *event = vb_cm_channel_take(channel);
    if (event == NULL) {
        return cause;
    }
    deliver(event);
    *fetched = &event->public;
    return 0;
}

static void stop_sleeping(void *sleeping_on)
{
    struct vb_cm_channel *channel = sleeping_on;
    vb_cm_lock();
    channel->sleepers--;
    vb_cm_channel_collect(channel);
    vb_cm_unlock();
}

/* On hardware a thread sleeps on when its channel is destroyed, and programs count on that as they
 * exit. poll ignores the descriptor of a destroyed channel, which is -1.
 * A cancellation here would leave AddressSanitizer's marks on the stack, so it sets none. */
__attribute__((no_sanitize_address)) static int sleep_until_fetched(struct vb_cm_channel *channel,
                                                                    struct rdma_cm_event **event)
{
    for (;;) {
        vb_cm_lock();
        struct pollfd readable = {.fd = channel->public.fd, .events = POLLIN};
        const int cause = fetch(channel, event);
        vb_cm_unlock();
        if (cause != EAGAIN) {
            return cause;
        }
        if (poll(&readable, 1, -1) < 0) {
            const int failure = errno;
            if (failure != EINTR || !vb_cm_signals_restart()) {
                return failure;
            }
        }
    }
}

VB_EXPORT int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
    if (channel == NULL || event == NULL) {
        return vb_cm_result(EINVAL);
    }
    struct vb_cm_channel *self = vb_cm_channel(channel);
    vb_cm_lock();
    int cause = fetch(self, event);
    const bool sleeps = cause == EAGAIN && (fcntl(channel->fd, F_GETFL) & O_NONBLOCK) == 0;
    self->sleepers += sleeps;
    vb_cm_unlock();
    if (sleeps) {
        pthread_cleanup_push(stop_sleeping, self);
        cause = sleep_until_fetched(self, event);
        pthread_cleanup_pop(true);
    }
    return vb_cm_result(cause);
}

VB_EXPORT int rdma_ack_cm_event(struct rdma_cm_event *event)
{
    if (event == NULL) {
        return vb_cm_result(EINVAL);
    }
    struct vb_cm_event *self = VB_CONTAINER(event, struct vb_cm_event, public);
    vb_cm_lock();
    self->owner->unacknowledged--;
    vb_cm_announce_acknowledgement();
    vb_cm_unlock();
    free(self);
    return 0;
}

void vb_cm_acknowledge_held(struct rdma_cm_id *id)
{
    if (id->event != NULL) {
        rdma_ack_cm_event(id->event);
        id->event = NULL;
    }
}

int vb_cm_complete(struct rdma_cm_id *id, int cause)
{
    if (cause != 0 || !vb_cm_id(id)->synchronous) {
        return vb_cm_result(cause);
    }
    vb_cm_acknowledge_held(id);
    if (rdma_get_cm_event(id->channel, &id->event) != 0 || id->event == NULL) {
        return -1;
    }
    const bool rejected = id->event->event == RDMA_CM_EVENT_REJECTED;
    return vb_cm_result(rejected ? ECONNREFUSED : abs(id->event->status));
}

VB_EXPORT int rdma_write_cm_event(struct rdma_cm_id *id, enum rdma_cm_event_type event, int status,
                                  uint64_t arg)
{
    if ((int)event != VB_CM_EVENT_USER) {
        return vb_cm_result(EINVAL);
    }
    vb_cm_lock();
    struct vb_cm_event *posted = vb_cm_channel_post(vb_cm_id(id), event, status);
    if (posted != NULL) {
        memcpy(&posted->public.param, &arg, sizeof arg);
    }
    vb_cm_unlock();
    return posted == NULL ? -1 : 0;
}

VB_EXPORT const char *rdma_event_str(enum rdma_cm_event_type event)
{
    static const char *const names[] = {
        [RDMA_CM_EVENT_ADDR_RESOLVED] = "RDMA_CM_EVENT_ADDR_RESOLVED",
        [RDMA_CM_EVENT_ADDR_ERROR] = "RDMA_CM_EVENT_ADDR_ERROR",
        [RDMA_CM_EVENT_ROUTE_RESOLVED] = "RDMA_CM_EVENT_ROUTE_RESOLVED",
        [RDMA_CM_EVENT_ROUTE_ERROR] = "RDMA_CM_EVENT_ROUTE_ERROR",
        [RDMA_CM_EVENT_CONNECT_REQUEST] = "RDMA_CM_EVENT_CONNECT_REQUEST",
        [RDMA_CM_EVENT_CONNECT_RESPONSE] = "RDMA_CM_EVENT_CONNECT_RESPONSE",
        [RDMA_CM_EVENT_CONNECT_ERROR] = "RDMA_CM_EVENT_CONNECT_ERROR",
        [RDMA_CM_EVENT_UNREACHABLE] = "RDMA_CM_EVENT_UNREACHABLE",
        [RDMA_CM_EVENT_REJECTED] = "RDMA_CM_EVENT_REJECTED",
        [RDMA_CM_EVENT_ESTABLISHED] = "RDMA_CM_EVENT_ESTABLISHED",
        [RDMA_CM_EVENT_DISCONNECTED] = "RDMA_CM_EVENT_DISCONNECTED",
        [RDMA_CM_EVENT_DEVICE_REMOVAL] = "RDMA_CM_EVENT_DEVICE_REMOVAL",
        [RDMA_CM_EVENT_MULTICAST_JOIN] = "RDMA_CM_EVENT_MULTICAST_JOIN",
        [RDMA_CM_EVENT_MULTICAST_ERROR] = "RDMA_CM_EVENT_MULTICAST_ERROR",
        [RDMA_CM_EVENT_ADDR_CHANGE] = "RDMA_CM_EVENT_ADDR_CHANGE",
        [RDMA_CM_EVENT_TIMEWAIT_EXIT] = "RDMA_CM_EVENT_TIMEWAIT_EXIT",
        [VB_CM_EVENT_ADDRINFO_RESOLVED] = "RDMA_CM_EVENT_ADDRINFO_RESOLVED",
        [VB_CM_EVENT_ADDRINFO_ERROR] = "RDMA_CM_EVENT_ADDRINFO_ERROR",
    };
    return (unsigned)event < VB_COUNT(names) ? names[event] : "UNKNOWN EVENT";
}
