/* The owner's side of a receive queue, whether one queue pair's or shared. */
#pragma once

#include "live/adapter/cq.h"
#include "live/shared/receive_ring.h"

struct vb_receive_queue {
    struct vb_spinlock lock;
    struct vb_receive_ring *ring;
    struct vb_block header;
    struct vb_block entries;
    char *slots; /* Each holds a request from its posting until its completion is polled. */
    uint32_t slot_bytes;
    uint32_t depth;
    uint32_t max_sge;
    uint32_t number;
    uint32_t pd;
    uint32_t posted;
    uint32_t slots_used; /* How many have ever been. */
    uint32_t first_free;
    struct vb_cq *flush_to; /* Not NULL while its queue pair is in the error state. */
};

/* These two need the control lock. A zeroed queue may be destroyed. */
bool vb_receive_queue_init(struct vb_receive_queue *queue, uint32_t number, uint32_t pd,
                           uint32_t depth, uint32_t max_sge);
void vb_receive_queue_destroy(struct vb_receive_queue *queue);

int vb_receive_post(struct vb_receive_queue *queue, struct ibv_recv_wr *request,
                    struct ibv_recv_wr **refused);

/* For a receive that senders find by other means than the ring. Its position is `posted` before. */
int vb_receive_reserve(struct vb_receive_queue *queue, const struct ibv_recv_wr *request,
                       uint32_t *slot);
/* Frees a receive's slot. No sender may be able to take it. */
void vb_receive_withdraw(struct vb_receive_queue *queue, uint32_t slot);

/* Under the completion queue's lock: puts the payload in place, sets `wr_id` and frees the slot.
 * False when the receive is no longer there. */
bool vb_receive_retire(struct vb_completion *completion, struct ibv_wc *wc);
/* A vb_completion_visitor that only puts the payload in place, even if its buffer has been freed.
 */
void vb_receive_land_early(struct vb_completion *completion, void *unused);

/* No sender may be at work on the queue during these. */
/* Completes, in order, every receive that has no completion yet, and all that are posted later. */
void vb_receive_queue_flush(struct vb_receive_queue *queue, struct vb_cq *cq);
/* Completes a shared queue's receive that queue pair `qpn` took and may never have finished. */
void vb_receive_flush_one(struct vb_receive_queue *queue, uint32_t slot, uint32_t qpn,
                          struct vb_cq *cq);
/* Forgets every receive. */
void vb_receive_queue_reset(struct vb_receive_queue *queue);
