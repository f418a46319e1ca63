/* Memory keys: making and ending this process's, and following anyone's. */
#pragma once

#include "live/memory/move.h"
#include "transport/responder.h"

/* These two need the control lock. The record comes with its next tag chosen, but not yet valid. */
struct vb_key_record *vb_key_take(enum vb_key_kind kind, uint32_t pd);
void vb_key_return(struct vb_key_record *record);

static inline uint32_t vb_key_of(const struct vb_key_record *record)
{
    return (uint32_t)(record - vb_self.arena->keys) << VB_KEY_TAG_BITS | record->last_tag;
}

/* Who uses a key: a protection domain of a process, through a queue pair. */
struct vb_key_user {
    uint32_t process;
    uint32_t pd;
    uint32_t qpn; /* 0 for the key's owner, to which windows are closed. */
};

static inline bool vb_key_is_open_to(const struct vb_key_record *record, struct vb_key_user user)
{
    return record->kind == VB_KEY_REGION ||
           (user.qpn != 0 && (record->kind == VB_KEY_WINDOW_1 || record->bound_qpn == user.qpn));
}

/* The key's record, if it allows the access; then `place` is where `iova` lies. */
static inline struct vb_key_record *vb_key_follow(uint32_t key, struct vb_key_user user,
                                                  uint64_t iova, uint64_t length, unsigned needed,
                                                  struct vb_place *place)
{
    struct vb_key_record *record = vb_key_record(vb_self.arena, key);
    if (VB_UNLIKELY(atomic_load(&record->key) != key || key == 0)) {
        return NULL;
    }
    const struct vb_grant grant = {record->iova, record->length, record->access};
    const bool allowed = vb_key_is_open_to(record, user) && record->owner == user.process &&
                         record->pd == user.pd && vb_grant_allows(grant, iova, length, needed);
    *place = (struct vb_place){
        .address = record->address + (iova - grant.iova),
        .key = key,
        .extent = record->extent,
        .on_demand = (grant.access & IBV_ACCESS_ON_DEMAND) != 0,
    };
    /* A thread that was stopped above may have read the record's next life. */
    atomic_thread_fence(memory_order_acquire);
    return VB_LIKELY(allowed && atomic_load_explicit(&record->key, memory_order_relaxed) == key)
               ? record
               : NULL;
}

/* Ends a type 2 window, as a local invalidation or a send with invalidate does. */
bool vb_key_invalidate(uint32_t key, struct vb_key_user user);

void vb_keys_forget(void);
