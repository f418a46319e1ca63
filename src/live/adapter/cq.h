/* Completion queues and their channels. */
#pragma once

#include "base/spinlock.h"
#include "live/adapter/events.h"
#include "live/adapter/object.h"
#include "live/process/heap.h"
#include "live/shared/completion_ring.h"

struct vb_channel {
    struct vb_object object;
    struct ibv_comp_channel verbs;
    struct vb_event_queue events;
    struct vb_spinlock lock; /* Guards the list. */
    struct vb_list cqs;
};

/* A ring that resizing has replaced stays until the queue goes, for threads that are peeking. */
struct vb_cq_ring {
    struct vb_ring_reader reader;
    struct vb_block header;
    struct vb_block entries;
    struct vb_cq_ring *replaced;
};

/* What struct ibv_wc has no room for. It is kept only for a queue with timestamps. */
struct vb_completion_stamp {
    uint64_t time_ns;
    uint8_t marks;
};

struct vb_cq {
    struct vb_object object;
    union {
        struct ibv_cq verbs;
        struct ibv_cq_ex extended;
    };
    struct vb_spinlock lock; /* Guards taking completions. */
    struct vb_cq_ring *_Atomic ring;
    struct vb_shared_cq *shared;
    struct vb_block block;

    /* Completions from replaced rings, which come before those in the ring. */
    struct vb_completion *carried;
    uint32_t carried_next;
    _Atomic uint32_t carried_count;

    /* The completion that the extended interface is showing. */
    struct ibv_wc current;
    struct vb_completion_stamp current_stamp;
    struct ibv_wc_tm_info current_tag;

    struct vb_channel *channel;
    struct vb_list channel_link;
    struct vb_pd *parent_domain;
    uint32_t completion_events_fetched;
    _Atomic uint64_t tail_at_arming;
    uint32_t async_events_fetched;
    bool ignores_overrun;
    bool has_overrun;
};

static inline struct vb_cq *vb_cq_of(struct ibv_cq *cq)
{
    return VB_CONTAINER(cq, struct vb_cq, verbs);
}

static inline struct vb_cq *vb_cq_of_extended(struct ibv_cq_ex *cq)
{
    return VB_CONTAINER(cq, struct vb_cq, extended);
}

/* cq_fields.c */
void vb_cq_offer_fields(struct ibv_cq_ex *cq);

/* cq.c */
struct ibv_cq_ex *vb_cq_create(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr);
int vb_cq_resize(struct ibv_cq *cq, int entries);
int vb_cq_destroy(struct ibv_cq *cq);
/* Counts a user of a queue, in `*held`. Gives 0 or EINVAL. Needs the control lock. */
int vb_cq_hold(struct ibv_cq *cq, struct vb_cq **held);
void vb_cq_drop(struct vb_cq *cq);
void vb_cqs_report_overruns(void);

/* cq_poll.c */
int vb_cq_poll(struct ibv_cq *cq, int most, struct ibv_wc *completions);
void vb_cq_offer_extended_polling(struct ibv_cq_ex *cq);
bool vb_cq_holds_completions(struct vb_cq *cq);
/* Takes one, without helping or giving way. The caller holds the lock. */
bool vb_cq_take(struct vb_cq *cq, struct ibv_wc *wc, struct vb_completion_stamp *stamp);

typedef void vb_completion_visitor(struct vb_completion *completion, void *context);
/* Visits the completions that wait, oldest first. The caller holds the queue's lock. */
void vb_cq_each(struct vb_cq *cq, vb_completion_visitor *visit, void *context);

/* Removes the completions of a queue pair, or of a shared receive queue. Accepts NULL. */
void vb_cq_purge(struct vb_cq *cq, uint32_t number);
/* Copies every payload that waits for a poll into its receive buffer. Needs the control lock. */
void vb_cqs_land_payloads(void);

/* cq_notify.c */
struct ibv_comp_channel *vb_channel_create(struct ibv_context *context);
int vb_channel_destroy(struct ibv_comp_channel *channel);
int vb_channel_fetch(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context);
int vb_cq_arm(struct ibv_cq *cq, int solicited_only);
void vb_cq_raise_event(struct vb_cq *cq);
void vb_cqs_report_completions(void);

/* A completion queue of any process. */
struct vb_cq_address {
    struct vb_slice *slice;
    struct vb_shared_cq *cq;
    struct vb_process_record *owner;
};

static inline struct vb_cq_address vb_cq_address(const struct vb_cq *cq)
{
    return (struct vb_cq_address){vb_self.slice, cq->shared, vb_self.record};
}

/* Adds a completion, and raises the event or the overrun that is due. False: it overran. */
bool vb_cq_complete(struct vb_cq_address to, const struct vb_completion_draft *draft,
                    bool solicited);
