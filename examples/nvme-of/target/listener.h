/* Connections: accepting or rejecting them, noticing their end, and destroying their queues. */
#pragma once

#include "target.h"

/* Listens on all the host's addresses, or ends the program. */
struct rdma_cm_id *listener_open(struct subsystem *subsystem, uint16_t port);
/* For when the listener's channel is readable. */
void listener_take_event(struct rdma_cm_id *listener);
void listener_destroy_ended_queues(struct rdma_cm_id *listener);
void listener_close(struct rdma_cm_id *listener);
