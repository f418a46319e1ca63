#include "compat/rdmacm/channel.h"

#include "base/clock.h"
#include "compat/watch/unplugging.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

static struct vb_cm_channel *channel_of(const struct vb_cm_id *id)
{
    return vb_cm_channel(id->public.channel);
}

static void close_descriptors(struct vb_cm_channel *channel)
{
    int *const descriptors[] = {&channel->public.fd, &channel->flag, &channel->timer};
    const int cause = errno;
    for (size_t i = 0; i < VB_COUNT(descriptors); i++) {
        if (*descriptors[i] >= 0) {
            close(*descriptors[i]);
        }
        *descriptors[i] = -1;
    }
    errno = cause;
}

static bool add_own(const struct vb_cm_channel *channel, int descriptor)
{
    struct epoll_event interest = {.events = EPOLLIN};
    return descriptor >= 0 &&
           epoll_ctl(channel->public.fd, EPOLL_CTL_ADD, descriptor, &interest) == 0;
}

static bool hear_of_unplugging(struct vb_cm_channel *channel)
{
    const int descriptor = verbena_unplugging_descriptor();
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET, .data.ptr = channel};
    return descriptor < 0 ||
           epoll_ctl(channel->public.fd, EPOLL_CTL_ADD, descriptor, &interest) == 0;
}

struct rdma_event_channel *vb_cm_channel_new(void)
{
    struct vb_cm_channel *channel = calloc(1, sizeof *channel);
    if (channel == NULL) {
        return NULL;
    }
    channel->public.fd = epoll_create1(EPOLL_CLOEXEC);
    channel->flag = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    channel->timer = vb_cm_make_room(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK));
    channel->timer_ns = VB_NEVER;
    vb_list_init(&channel->ids);
    vb_list_init(&channel->deadlines);
    vb_list_init(&channel->queue);
    if (channel->public.fd < 0 || !add_own(channel, channel->flag) ||
        !add_own(channel, channel->timer) || !hear_of_unplugging(channel)) {
        close_descriptors(channel);
        free(channel);
        return NULL;
    }
    return &channel->public;
}

void vb_cm_channel_collect(struct vb_cm_channel *channel)
{
    if (channel->public.fd < 0 && channel->sleepers == 0 && vb_list_is_empty(&channel->ids)) {
        free(channel);
    }
}

VB_EXPORT struct rdma_event_channel *rdma_create_event_channel(void)
{
    return vb_cm_result(vb_cm_start()) == 0 ? vb_cm_channel_new() : NULL;
}

VB_EXPORT void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
    struct vb_cm_channel *self = vb_cm_channel(channel);
    vb_cm_lock();
    VB_LIST_EACH (link, &self->ids) {
        vb_cm_id_retire(VB_CONTAINER(link, struct vb_cm_id, in_channel));
    }
    close_descriptors(self);
    vb_cm_channel_collect(self);
    vb_cm_unlock();
}

static void update_flag(struct vb_cm_channel *channel)
{
    const bool waiting = !vb_list_is_empty(&channel->queue);
    if (waiting == channel->flag_raised || channel->fetching) {
        return;
    }
    eventfd_t count = 1;
    if (waiting) {
        eventfd_write(channel->flag, count);
    } else {
        eventfd_read(channel->flag, &count);
    }
    channel->flag_raised = waiting;
}

void vb_cm_channel_leave(struct vb_cm_id *id)
{
    struct vb_cm_channel *channel = channel_of(id);
    vb_list_remove(&id->in_channel);
    if (id->synchronous) {
        close_descriptors(channel);
    }
    vb_cm_channel_collect(channel);
}

void vb_cm_channel_move(struct vb_cm_id *id, struct rdma_event_channel *to)
{
    struct vb_cm_channel *target = vb_cm_channel(to);
    const uint32_t watched = id->watched;
    const uint64_t deadline_ns = id->deadline_ns;
    if (id->public.channel != NULL) {
        vb_cm_channel_watch(id, 0);
        vb_cm_channel_set_deadline(id, VB_NEVER);
        VB_LIST_EACH (link, &channel_of(id)->queue) {
            if (VB_CONTAINER(link, struct vb_cm_event, in_queue)->owner == id) {
                vb_list_remove(link);
                vb_list_append(&target->queue, link);
            }
        }
        update_flag(channel_of(id));
        vb_cm_channel_leave(id);
    }
    id->public.channel = to;
    vb_list_append(&target->ids, &id->in_channel);
    vb_cm_channel_watch(id, watched);
    vb_cm_channel_set_deadline(id, deadline_ns);
    update_flag(target);
}

void vb_cm_channel_watch(struct vb_cm_id *id, uint32_t epoll_events)
{
    if (epoll_events == id->watched || id->socket < 0) {
        return;
    }
    const int change = id->watched == 0    ? EPOLL_CTL_ADD
                       : epoll_events == 0 ? EPOLL_CTL_DEL
                                           : EPOLL_CTL_MOD;
    struct epoll_event interest = {.events = epoll_events, .data.ptr = id};
    if (epoll_ctl(id->public.channel->fd, change, id->socket, &interest) != 0 &&
        change == EPOLL_CTL_ADD) {
        vb_warn("rdma_cm: cannot watch a connection, so its events are lost: %s", strerror(errno));
        return;
    }
    id->watched = epoll_events;
}

static struct vb_cm_id *id_with_deadline(struct vb_list *link)
{
    return VB_CONTAINER(link, struct vb_cm_id, in_deadlines);
}

void vb_cm_channel_set_deadline(struct vb_cm_id *id, uint64_t deadline_ns)
{
    struct vb_cm_channel *channel = channel_of(id);
    struct vb_list *head = &channel->deadlines;
    vb_list_remove(&id->in_deadlines);
    id->deadline_ns = deadline_ns;
    if (deadline_ns != VB_NEVER) {
        struct vb_list *later = head;
        while (later->previous != head &&
               id_with_deadline(later->previous)->deadline_ns > deadline_ns) {
            later = later->previous;
        }
        vb_list_append(later, &id->in_deadlines);
    }

    const uint64_t first_ns =
        vb_list_is_empty(head) ? VB_NEVER : id_with_deadline(head->next)->deadline_ns;
    if (first_ns != channel->timer_ns) {
        /* Setting the timer also clears an expiry that nobody has read. */
        const struct itimerspec once = {.it_value =
                                            vb_timespec(first_ns == VB_NEVER ? 0 : first_ns)};
        timerfd_settime(channel->timer, TFD_TIMER_ABSTIME, &once, NULL);
        channel->timer_ns = first_ns;
    }
}

/* Makes the ids of an unplugged device due at once. */
static void stir_unplugged(struct vb_cm_channel *channel)
{
    VB_LIST_EACH (link, &channel->ids) {
        struct vb_cm_id *id = VB_CONTAINER(link, struct vb_cm_id, in_channel);
        if (vb_cm_id_has_lost_device(id)) {
            vb_cm_channel_set_deadline(id, vb_now_ns());
        }
    }
}

struct vb_cm_id *vb_cm_channel_stirring(struct vb_cm_channel *channel)
{
    while (channel->timer_ns > vb_now_ns()) {
        struct epoll_event ready;
        if (epoll_wait(channel->public.fd, &ready, 1, 0) != 1) {
            return NULL;
        }
        if (ready.data.ptr != channel) {
            return ready.data.ptr;
        }
        stir_unplugged(channel);
    }
    return id_with_deadline(channel->deadlines.next);
}

struct vb_cm_event *vb_cm_channel_post(struct vb_cm_id *id, int type, int status)
{
    struct vb_cm_event *event = calloc(1, sizeof *event);
    if (event != NULL) {
        event->public.id = &id->public;
        event->public.event = (enum rdma_cm_event_type)type;
        event->public.status = status;
        event->owner = id;
        vb_list_append(&channel_of(id)->queue, &event->in_queue);
        update_flag(channel_of(id));
    }
    return event;
}

int vb_cm_channel_report(struct vb_cm_id *id, int type, int status)
{
    return vb_cm_channel_post(id, type, status) == NULL ? ENOMEM : 0;
}

struct vb_cm_event *vb_cm_channel_take(struct vb_cm_channel *channel)
{
    if (vb_list_is_empty(&channel->queue)) {
        return NULL;
    }
    struct vb_list *first = channel->queue.next;
    vb_list_remove(first);
    update_flag(channel);
    return VB_CONTAINER(first, struct vb_cm_event, in_queue);
}

void vb_cm_channel_drop_events(struct vb_cm_id *id, const struct vb_cm_group *group)
{
    VB_LIST_EACH (link, &channel_of(id)->queue) {
        struct vb_cm_event *event = VB_CONTAINER(link, struct vb_cm_event, in_queue);
        if (event->owner == id && (group == NULL || event->group == group)) {
            vb_list_remove(link);
            free(event);
        }
    }
    update_flag(channel_of(id));
}
