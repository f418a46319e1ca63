/* A completion queue's ring, to which the adapter's own completions are moved as CQEs. */
#pragma once

#include "live/adapter/cq.h"
#include "live/rings/attachment.h"
#include "live/rings/cqe.h"

/* The completion queue's lock guards what changes. */
struct vb_cqe_ring {
    struct vb_attachment attachment;
    struct vb_list link;
    struct vb_cq *cq;
    char *entries; /* NULL until the program has asked for the ring. */
    __be32 *record;
    char *doorbell_page;
    uint32_t count;
    uint32_t entry_bytes;
    uint32_t produced;
    uint32_t past_last_urgent; /* The count of CQEs up to the last solicited or failed one. */
    uint32_t armed;            /* 0, or of enum vb_arming. */
    uint32_t armed_at;         /* What the program had consumed by then. */

    /* For a program that goes on polling through verbs. */
    struct vb_cqe_facts *facts; /* One for each entry. */
    uint32_t consumed;
    struct vb_spinlock poller; /* Held from the start of an extended poll to its end. */
};

/* The ring, if the program has asked for it. Accepts NULL. */
static inline struct vb_cqe_ring *vb_cqe_ring_of(const struct vb_cq *cq)
{
    struct vb_cqe_ring *ring = cq != NULL ? (struct vb_cqe_ring *)cq->object.attachment : NULL;
    return ring != NULL && __atomic_load_n(&ring->entries, __ATOMIC_ACQUIRE) != NULL ? ring : NULL;
}

/* These need the control lock. The first two give 0 or an errno value. */
int vb_cqe_ring_choose_size(struct vb_cq *cq, uint32_t entry_bytes);
int vb_cqe_ring_open(struct vb_cq *cq, struct mlx5dv_cq *out);
/* True when there was anything to do. */
bool vb_cqe_rings_serve(void);
/* Has the next completion wake the service thread. False: one has come already. */
bool vb_cqe_rings_watch(void);

/* Moves the completions that wait, and raises the event that is due. True when it moved any. */
bool vb_cqe_ring_publish(struct vb_cqe_ring *ring);

/* Counts of CQEs travel in 24 bits. */
#define VB_CQE_COUNT_MASK 0xffffffU

void vb_cqe_rings_forget(void);
