/* Receive rings, whose entries are posted to the adapter's own receive queues as they appear. */
#pragma once

#include "live/adapter/qp.h"
#include "live/rings/holding.h"

#include <infiniband/mlx5dv.h>

struct vb_receive_feed {
    struct vb_list link;
    struct vb_receive_queue *queue; /* NULL until it has started. */
    const struct vb_qp *qp;         /* NULL for a shared queue, whose entries form a list. */
    const uint8_t *entries;
    __be32 *record;
    uint32_t count;
    uint32_t stride;
    uint16_t next; /* The entry to take, before it wraps. */
    uint16_t completed;
    struct vb_holding holding;
};

/* The bytes of an entry with `headers` segments before its scatter list. */
uint32_t vb_receive_stride(const struct vb_receive_queue *queue, uint32_t headers);

/* The caller has filled in `queue` to `stride`, and `holding`. These four need the control lock. */
void vb_receive_feed_start(struct vb_receive_feed *feed);
/* These two accept a feed that has not started. */
void vb_receive_feed_stop(struct vb_receive_feed *feed);
void vb_receive_feed_reset(struct vb_receive_feed *feed);
/* Gives 0 or an errno value. */
int vb_shared_receive_ring_open(struct vb_srq *srq, struct mlx5dv_srq *out);

/* For each receive that completes to a ring, in order: gives a held datagram its WQE. */
void vb_receive_feed_complete(struct vb_receive_feed *feed, struct ibv_wc *wc);

/* For any thread, whatever locks it holds of send queues. True when there was anything to do. */
bool vb_receive_feeds_serve(void);

void vb_receive_feeds_forget(void);
