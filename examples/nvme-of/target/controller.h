/* The life of a controller: from Connect, through its keep-alive timer, to its end. */
#pragma once

#include "target.h"

/* Makes a controller for an admin queue, which has no controller yet. */
void controller_create(struct queue *admin, const struct nvme_connect_data *host,
                       uint32_t keep_alive_ms);
struct controller *controller_find(const struct subsystem *subsystem, uint16_t id);
void controller_restart_timer(struct controller *controller);

bool controller_is_ready(const struct controller *controller);
bool controller_has_io_queues(const struct controller *controller);
void controller_end_io_queues(struct controller *controller);

/* Ends a queue. Its controller, if it has one, ends too, and with it all the other queues. */
void association_end(struct queue *queue, const char *reason);
/* When the queue ends unless its host shows a sign of life. */
int64_t association_deadline_ms(const struct queue *queue);
/* Ends the association if that time has come. Returns whether the queue lives on. */
bool association_check(struct queue *queue);
