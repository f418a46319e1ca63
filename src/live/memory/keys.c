#include "live/memory/keys.h"

#include "live/process/pool.h"

static struct vb_pool pool;

struct vb_key_record *vb_key_take(enum vb_key_kind kind, uint32_t pd)
{
    pool.chunk_owners = vb_self.arena->key_chunk_owners;
    pool.chunks_used = &vb_self.arena->key_chunks_used;
    pool.chunk_count = VB_KEY_CHUNKS;
    const uint32_t index = vb_pool_take(&pool);
    if (index == 0) {
        return NULL;
    }
    struct vb_key_record *record = &vb_self.arena->keys[index];
    /* A chunk comes zeroed, and its last owner's keys may still be about. */
    const uint32_t tag = record->owner == vb_self.id ? record->last_tag + 1U
                                                     : (vb_self.id >> VB_PROCESS_SLOT_BITS) * 37;
    *record = (struct vb_key_record){
        .owner = vb_self.id, .pd = pd, .kind = (uint8_t)kind, .last_tag = (uint8_t)tag};
    return record;
}

void vb_key_return(struct vb_key_record *record)
{
    vb_pool_return(&pool, (uint32_t)(record - vb_self.arena->keys));
}

bool vb_key_invalidate(uint32_t key, struct vb_key_user user)
{
    struct vb_key_record *record = vb_key_record(vb_self.arena, key);
    return key != 0 && atomic_load(&record->key) == key && record->kind == VB_KEY_WINDOW_2 &&
           record->owner == user.process && record->pd == user.pd &&
           record->bound_qpn == user.qpn && atomic_compare_exchange_strong(&record->key, &key, 0);
}

void vb_keys_forget(void)
{
    pool = (struct vb_pool){0};
}
