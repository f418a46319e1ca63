/* Send rings, whose entries become the adapter's requests once the doorbell has been rung. */
#pragma once

#include "live/adapter/path.h"
#include "live/adapter/qp.h"
#include "live/memory/keys.h"
#include "live/rings/tag_commands.h"

enum {
    /* Where a ConnectX has the two halves of a doorbell, which programs may use in turn. */
    VB_DOORBELL_OFFSET = 0x800,
    VB_DOORBELL_HALF_BYTES = 0x100,
    VB_KNOWN_PATHS = 16,
};

struct vb_send_ring {
    struct vb_list link;
    struct vb_qp *qp; /* NULL until it has started. */
    struct vb_wqe_ring wqes;
    __be32 *record;
    char *doorbell;
    struct vb_key_record *key;
    struct vb_ah *paths; /* Stand-ins for address handles, which remember their routes. */
    uint16_t taken;      /* These two count blocks. */
    uint16_t rung;
    struct vb_tag_indexes tags;
};

/* All of these need the control lock. */

/* How many blocks libmlx5 would give the queue pair. */
uint32_t vb_send_ring_blocks(const struct vb_qp *qp);
/* The caller has filled in the bytes and blocks of `wqes`, `record` and `doorbell`. Gives 0 or an
 * errno value. */
int vb_send_ring_start(struct vb_send_ring *ring, struct vb_qp *qp);

/* These three accept a ring that has not started. */
void vb_send_ring_catch_up(struct vb_send_ring *ring);
void vb_send_ring_reset(struct vb_send_ring *ring);
/* The queue pair has no requests left. */
void vb_send_ring_stop(struct vb_send_ring *ring);

/* True when there was anything to do. */
bool vb_send_rings_serve(void);

void vb_send_rings_forget(void);
