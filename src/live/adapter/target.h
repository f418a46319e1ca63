/* A queue pair of any process, as seen by a requester that is about to act as its responder. */
#pragma once

#include "live/memory/move.h"
#include "wire/sizes.h"

#include <infiniband/verbs.h>

struct vb_target {
    struct vb_qp_record *record; /* NULL: none. */
    uint32_t number;
    uint32_t version;
    struct vb_visit visit; /* To its owner. The visitor is set on entering. */
};

/* Finds the queue pair, provided that it is on that adapter, of that type, and able to receive.
 * Otherwise it notes why not. */
bool vb_target_find(struct vb_target *target, uint32_t number, uint32_t adapter, uint8_t type);

/* An XRC request names a shared receive queue, whose process has the memory and the completions. */
static inline bool vb_target_find_xrc_receiver(const struct vb_target *target, uint32_t number,
                                               struct vb_target *receiver)
{
    return vb_target_find(receiver, number & VB_QPN_MASK, target->record->adapter, VB_TYPE_SRQ) &&
           receiver->record->xrc_domain == target->record->xrc_domain;
}

/* Whether all that was learnt on finding it still holds. */
static inline bool vb_target_is_current(const struct vb_target *target)
{
    return atomic_load(&target->record->version) == target->version;
}

/* Begins a visit to the owner, which the caller must end whatever this gives. */
static inline bool vb_target_enter(struct vb_target *target, struct vb_visitor *visitor)
{
    target->visit.visitor = visitor;
    vb_visit_begin(visitor, target->visit.process);
    return vb_target_is_current(target) &&
           vb_process_is_alive(vb_self.arena, target->visit.process);
}

/* Has the owner report an asynchronous event. */
void vb_record_raise(struct vb_qp_record *record, enum ibv_event_type event);

/* A request has come. The first one is reported if the queue pair cannot yet send. */
static inline void vb_record_establish(struct vb_qp_record *record)
{
    if (VB_UNLIKELY(!atomic_load_explicit(&record->established, memory_order_relaxed))) {
        atomic_store(&record->established, true);
        if (atomic_load(&record->state) == IBV_QPS_RTR) {
            vb_record_raise(record, IBV_EVENT_COMM_EST);
        }
    }
}

#define VB_NO_EVENT ((enum ibv_event_type)31)

/* Puts the queue pair in the error state. Its owner flushes it, and reports the event. */
void vb_target_fail(const struct vb_target *target, enum ibv_event_type event);

/* The same, for a request that a reliable responder refuses with `status`. */
void vb_target_refuse(const struct vb_target *target, enum ibv_wc_status status);
