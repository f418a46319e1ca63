/* The service thread. It sleeps until a peer or a timer needs something of this process, since the
 * program may be asleep itself, or spinning on memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Joins the fabric and starts the thread, once. Needs the control lock. False and errno. */
bool vb_service_start(void);

/* Makes sure that the thread looks at the timers no later than `due_ns`. */
void vb_service_wake_by(uint64_t due_ns);

/* Timers of a layer above the adapter, or NULL. The thread calls it with no lock, and it gives when
 * it is next due. */
extern uint64_t (*vb_service_guest)(void);
