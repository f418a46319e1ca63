/* The queues to one controller, and the keep-alive commands that show that it still answers.
 * Calls that fail have called `fail`, and the association is then good only for closing. */
#pragma once

#include "queue.h"

struct association {
    const struct settings *settings;
    struct queue queues[1 + MAX_IO_QUEUES]; /* By their ids: the admin queue is first. */
    uint16_t queue_count;
    uint16_t next_to_reap;

    bool keeping_alive;
    bool keep_alive_is_out;
    int64_t keep_alive_sent_ms;
    struct request keep_alive;
};

/* Connects the next queue, which the caller then sends a Connect command on. */
bool association_add_queue(struct association *association, struct queue shape);
void association_close(struct association *association);

/* Waits for a request of any queue to finish. Returns NULL if the association is lost. */
struct request *association_await(struct association *association, int64_t deadline_ms);
