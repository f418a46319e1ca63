/* A send buffer must stay as it is until its request has completed. All of this needs the lock. */
#pragma once

#include "compat/watch/flights.h"

/* Gives a digest of what a stored request sends, and keeps it if the adapter has yet to read that.
 * There is none for memory that the processor cannot read, such as a GPU's. */
struct vb_digest vb_buffers_watch(struct vb_flights *flights, struct vb_flight *flight,
                                  const struct ibv_send_wr *request);

/* As the request is released, with NULL, and again at the `poll` that shows its completion. */
void vb_check_buffers(const struct vb_flights *flights, struct vb_flight *flight,
                      const struct ibv_send_wr *request, const struct vb_caller *poll);

static inline bool vb_digests_agree(struct vb_digest a, struct vb_digest b)
{
    return a.ends == b.ends && (a.whole == b.whole || a.whole == 0 || b.whole == 0);
}
