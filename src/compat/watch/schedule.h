/* When held requests reach the adapter. The sanitizer lets them go a few at a time as the program
 * polls, in an order that the seed decides; a timer serves a program that does not poll. */
#pragma once

#include "compat/watch/flights.h"
#include "compat/watch/watch.h"

/* After a post, with the send queue's lock and the layer's. */
void vb_schedule_posted(struct vb_flights *flights);
/* Needs the layer's lock. */
void vb_schedule_remove(struct vb_flights *flights);

/* The rest is called with neither. */
/* Ahead of a poll. False when that is to find nothing yet. */
bool vb_schedule_poll(struct vb_cq *cq);
/* Releases everything, as an adapter would long have done when the program goes on to sleep or to
 * tear down. */
void vb_schedule_settle(void);
/* For the service thread. Gives when it is next due. */
uint64_t vb_schedule_serve(void);

void vb_schedule_forget(void);
