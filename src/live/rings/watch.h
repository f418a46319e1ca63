/* The service thread's watch over this process's rings. A store to memory wakes nobody, so it must
 * look: all the time while there is work and a core to spare, and otherwise between naps. */
#pragma once

/* Call it after opening a ring. */
void vb_rings_watch(void);
