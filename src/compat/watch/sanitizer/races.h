/* Only the requests of one queue pair keep their order. Each lists its writes in the ledger while
 * they are in flight, and looks there for others to the same bytes. All of this needs the lock. */
#pragma once

#include "compat/watch/flights.h"

/* Does nothing for a request that is neither an RDMA write nor a read. `digest` is of a write's
 * bytes. */
void vb_write_list(struct vb_flights *flights, struct vb_flight *flight,
                   const struct ibv_send_wr *request, struct vb_digest digest);

/* For those that are listed, in their order. */
void vb_write_release(const struct vb_flights *flights, const struct vb_flight *flight);
void vb_write_unlist(struct vb_flights *flights, const struct vb_flight *flight);
