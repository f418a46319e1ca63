/* What the whole library shares: its place in the fabric, its lock and its open devices. Inside
 * the library a function that can fail returns an errno value, or 0. */
#pragma once

#include "live/fabric/state.h"

#include <errno.h>
#include <infiniband/verbs.h>

/* Finds the fabric on first use. The rest of the library may be used only after a success. */
int vb_cm_start(void);
const struct vb_placement *vb_cm_placement(void);

/* The adapter that carries a host's addresses. */
uint32_t vb_cm_adapter_of(uint32_t host);

/* Guards all ids and channels. A thread cannot be cancelled while it holds the lock. */
void vb_cm_lock(void);
void vb_cm_unlock(void);
/* Releases the lock until some event is acknowledged. */
void vb_cm_await_acknowledgement(void);
void vb_cm_announce_acknowledgement(void);

/* These need the lock. The device is that of the host's addresses; NULL and errno on failure. */
struct ibv_pd *vb_cm_default_pd(void);
struct ibv_xrcd *vb_cm_default_xrcd(void);
uint32_t vb_cm_random(void);

/* Passes a new descriptor (or -1) through. Ids cost a program no descriptors on hardware, so the
 * soft limit is lifted when ours crowd it. */
int vb_cm_make_room(int descriptor);

/* After EINTR: whether the kernel would have restarted a blocking read. */
bool vb_cm_signals_restart(void);

/* An errno value as the public functions return it. */
static inline int vb_cm_result(int cause)
{
    if (cause == 0) {
        return 0;
    }
    errno = cause;
    return -1;
}
