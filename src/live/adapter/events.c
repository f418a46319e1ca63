#include "live/adapter/events.h"

#include "base/error.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/uio.h>
#include <unistd.h>

enum {
    FIRST_CAPACITY = 16
};

bool vb_event_queue_init(struct vb_event_queue *queue)
{
    *queue = (struct vb_event_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                     .descriptor = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE)};
    return queue->descriptor >= 0;
}

void vb_event_queue_destroy(struct vb_event_queue *queue)
{
    if (queue->descriptor >= 0) {
        close(queue->descriptor);
    }
    free(queue->events);
}

static struct vb_event *event_at(const struct vb_event_queue *queue, uint32_t index)
{
    return &queue->events[(queue->first + index) & (queue->capacity - 1)];
}

static bool grow(struct vb_event_queue *queue)
{
    const uint32_t capacity = queue->capacity == 0 ? FIRST_CAPACITY : 2 * queue->capacity;
    struct vb_event *events = calloc(capacity, sizeof *events);
    if (events == NULL) {
        return false;
    }
    for (uint32_t i = 0; i < queue->count; i++) {
        events[i] = *event_at(queue, i);
    }
    free(queue->events);
    queue->events = events;
    queue->capacity = capacity;
    queue->first = 0;
    return true;
}

void vb_event_post(struct vb_event_queue *queue, struct vb_event event)
{
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&queue->lock);
    const bool stored = queue->count < queue->capacity || grow(queue);
    if (stored) {
        *event_at(queue, queue->count++) = event;
    }
    pthread_mutex_unlock(&queue->lock);
    /* Outside the lock, which the thread that this wakes is about to want. */
    if (!stored || eventfd_write(queue->descriptor, 1) != 0) {
        vb_warn("an event was lost: out of memory, or its descriptor was closed");
    }
    pthread_setcancelstate(cancel_state, NULL);
}

bool vb_event_fetch(struct vb_event_queue *queue, struct ibv_async_event *event)
{
    for (bool found = false; !found;) {
        eventfd_t one = 0;
        if (eventfd_read(queue->descriptor, &one) != 0) {
            return false;
        }
        pthread_mutex_lock(&queue->lock);
        found = queue->count != 0; /* A purge may have come between. */
        if (found) {
            const struct vb_event *oldest = event_at(queue, 0);
            *event = oldest->event;
            if (oldest->fetched != NULL) {
                ++*oldest->fetched;
            }
            queue->first++;
            queue->count--;
        }
        pthread_mutex_unlock(&queue->lock);
    }
    return true;
}

void vb_events_purge(struct vb_event_queue *queue, const uint32_t *fetched)
{
    pthread_mutex_lock(&queue->lock);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < queue->count; i++) {
        if (event_at(queue, i)->fetched != fetched) {
            *event_at(queue, kept++) = *event_at(queue, i);
        } else {
            eventfd_t one = 0;
            preadv2(queue->descriptor, &(struct iovec){&one, sizeof one}, 1, -1, RWF_NOWAIT);
        }
    }
    queue->count = kept;
    pthread_mutex_unlock(&queue->lock);
}

void vb_events_acknowledge(struct vb_acknowledgements acknowledgements, uint32_t count)
{
    pthread_mutex_lock(acknowledgements.mutex);
    *acknowledgements.count += count;
    pthread_cond_broadcast(acknowledgements.changed);
    pthread_mutex_unlock(acknowledgements.mutex);
}

void vb_events_await(struct vb_acknowledgements acknowledgements, uint32_t fetched)
{
    pthread_mutex_lock(acknowledgements.mutex);
    while ((int32_t)(fetched - *acknowledgements.count) > 0) {
        pthread_cond_wait(acknowledgements.changed, acknowledgements.mutex);
    }
    pthread_mutex_unlock(acknowledgements.mutex);
}
