/* The owner's side of a tag-matching shared receive queue. */
#pragma once

#include "live/adapter/qp.h"
#include "live/shared/tag_list.h"

struct vb_tags {
    struct vb_spinlock lock; /* Guards the operations. */
    struct vb_tag_list *list;
    struct vb_block block;
    /* The tagged receives. A tag's handle, and its place in the list, is its slot here. */
    struct vb_receive_queue buffers;
    struct vb_qp_record *record; /* Which gives that queue its number. */
    uint32_t unexpected;         /* As last reported. */
    uint32_t most_operations;
    uint32_t operations_posted;
    _Atomic uint32_t operations_retired;
};

/* tags.c. The first two need the control lock, and the second accepts NULL. */
int vb_tags_create(struct vb_srq *srq, struct ibv_tm_cap size);
void vb_tags_destroy(struct vb_srq *srq);
int vb_tags_post(struct ibv_srq *srq, struct ibv_ops_wr *request, struct ibv_ops_wr **refused);

/* Under the completion queue's lock: fills in what a completion with VB_MARK_TAGGED adds to `wc`,
 * and to the queue's extended fields. */
void vb_tags_consume(struct vb_cq *cq, const struct vb_completion *completion, struct ibv_wc *wc);

/* rendezvous.c */

/* A queue pair with no send queue of the program's gets one that fetches matched data. */
void vb_rendezvous_take_send_queue(struct vb_qp *qp);
/* For the service thread: starts the fetches that senders have asked for. */
void vb_rendezvous_start(struct vb_srq *srq);
/* In place of the completion of a request on such a queue. Needs the send queue's lock. */
VB_COLD void vb_rendezvous_complete(struct vb_qp *qp, const struct ibv_send_wr *request,
                                    enum ibv_wc_status status);
