#include "live/adapter/numbers.h"

#include "live/process/pool.h"
#include "live/shared/claims.h"
#include "live/shared/reclaim.h"
#include "wire/sizes.h"

#include <infiniband/verbs.h>

struct vb_numbered *vb_numbered_table;
static struct vb_pool pool;

bool vb_numbers_init(void)
{
    pool.chunk_owners = vb_self.arena->qp_chunk_owners;
    pool.chunks_used = &vb_self.arena->qp_chunks_used;
    pool.chunk_count = VB_QP_CHUNKS;
    if (vb_numbered_table == NULL) {
        vb_numbered_table = vb_sparse_array(VB_QP_SLOTS * sizeof *vb_numbered_table);
    }
    return vb_numbered_table != NULL;
}

static uint32_t next_number(const struct vb_qp_record *record)
{
    const uint32_t index = (uint32_t)(record - vb_self.arena->qps);
    return ((uint32_t)record->generation << VB_QP_INDEX_BITS | index) & VB_QPN_MASK;
}

static void reset_record(struct vb_qp_record *record, uint8_t type, uint32_t adapter)
{
    record->generation++;
    record->type = type;
    record->owner = vb_self.id;
    record->adapter = adapter;
    record->pd = 0;
    record->receive_cq = 0;
    record->receive_ring = 0;
    record->xrc_domain = 0;
    record->out_of_order = false;
    record->fetches_rendezvous = false;
    record->tag_list = 0;
    atomic_store(&record->events, 0);
    atomic_store(&record->slot_in_use, VB_NO_SLOT);
    atomic_store(&record->migration, 0);
    atomic_store(&record->state, IBV_QPS_RESET);
    atomic_fetch_add(&record->version, 1);
}

struct vb_qp_record *vb_number_take(uint8_t type, uint32_t adapter)
{
    const uint32_t index = vb_pool_take(&pool);
    if (index == 0) {
        return NULL;
    }
    struct vb_qp_record *record = &vb_self.arena->qps[index];
    const uint32_t number = next_number(record);
    reset_record(record, type, adapter);
    atomic_store(&record->number, number);
    return record;
}

void vb_number_return(struct vb_qp_record *record)
{
    vb_qp_record_retire(vb_self.arena, vb_self.fabric, record);
    vb_pool_return(&pool, (uint32_t)(record - vb_self.arena->qps));
}

struct vb_qp_record *vb_number_take_shared(uint32_t adapter, struct vb_claim **claim)
{
    /* The last index is left out: one of its numbers is the multicast one. */
    for (uint32_t index = VB_XRC_TARGET_FIRST; index < VB_QP_SLOTS - 1; index++) {
        struct vb_qp_record *record = &vb_self.arena->qps[index];
        if (atomic_load(&record->number) != 0) {
            continue;
        }
        /* The claim comes first, because the daemon frees a target that has none. */
        const uint32_t number = next_number(record);
        const struct vb_claim_subject subject = vb_xrc_target_subject(adapter, number);
        *claim = vb_claim_take(vb_self.arena, vb_self.id, &subject, 0);
        if (*claim == NULL) {
            return NULL;
        }
        uint32_t none = 0;
        vb_raise_mark(&vb_self.arena->xrc_targets_used, index - VB_XRC_TARGET_FIRST + 1);
        if (atomic_compare_exchange_strong(&record->number, &none, number)) {
            reset_record(record, IBV_QPT_XRC_RECV, adapter);
            return record;
        }
        vb_claim_drop(*claim);
    }
    *claim = NULL;
    return NULL;
}

void vb_numbers_forget(void)
{
    vb_numbered_table = NULL;
    pool = (struct vb_pool){0};
}
