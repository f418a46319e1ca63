/* A queue of events behind a file descriptor that is readable while one waits. */
#pragma once

#include <infiniband/verbs.h>
#include <stdbool.h>

struct vb_event {
    struct ibv_async_event event;
    /* The subject's count of events that the program has fetched, or NULL. */
    uint32_t *fetched;
};

struct vb_event_queue {
    pthread_mutex_t lock;
    int descriptor;
    struct vb_event *events;
    uint32_t capacity;
    uint32_t first;
    _Atomic uint32_t count; /* Also read without the lock. */
};

bool vb_event_queue_init(struct vb_event_queue *queue);
void vb_event_queue_destroy(struct vb_event_queue *queue);

void vb_event_post(struct vb_event_queue *queue, struct vb_event event);
/* Sleeps unless the program has made the descriptor non-blocking. False and errno. */
bool vb_event_fetch(struct vb_event_queue *queue, struct ibv_async_event *event);
/* Drops the events that wait for the subject with this counter. */
void vb_events_purge(struct vb_event_queue *queue, const uint32_t *fetched);

/* The acknowledgement counters that libibverbs keeps in its public structs. */
struct vb_acknowledgements {
    pthread_mutex_t *mutex;
    pthread_cond_t *changed;
    uint32_t *count;
};

#define VB_ACKNOWLEDGEMENTS(object, counter) \
    ((struct vb_acknowledgements){&(object)->mutex, &(object)->cond, &(object)->counter})

void vb_events_acknowledge(struct vb_acknowledgements acknowledgements, uint32_t count);
void vb_events_await(struct vb_acknowledgements acknowledgements, uint32_t fetched);
