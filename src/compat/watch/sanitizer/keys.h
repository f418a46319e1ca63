/* Keys that are used after their end. All of this needs the lock. */
#pragma once

#include "compat/watch/flights.h"

/* The record of a live key of any process that covers the range, or NULL. Then `*address` is where
 * the range lies in that process. */
static inline struct vb_key_record *vb_key_locate(struct ibv_sge range, uint64_t *address)
{
    struct vb_key_record *key = vb_key_record(vb_self.arena, range.lkey);
    const uint64_t offset = range.addr - key->iova;
    *address = key->address + offset;
    return range.lkey != 0 && atomic_load(&key->key) == range.lkey && offset <= key->length &&
                   range.length <= key->length - offset
               ? key
               : NULL;
}

/* Each does nothing for an object or a request that ends no key. */
void vb_key_note_end(const struct vb_tracked *tracked, vb_site site);
void vb_key_note_invalidation(const struct vb_flight *flight, const struct ibv_send_wr *request);

void vb_check_keys(const struct vb_flight *flight, const struct ibv_send_wr *request);
void vb_check_local_keys(const struct ibv_sge *sges, int count, vb_site site);
