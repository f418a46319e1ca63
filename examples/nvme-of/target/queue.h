/* A queue's transport: capsules in, data either way, and responses out. */
#pragma once

#include "target.h"

/* For a queue whose id, size and connection are set. */
bool queue_open(struct queue *queue);
/* Does a share of the queue's work. Returns whether more may be waiting. */
bool queue_serve(struct queue *queue);
