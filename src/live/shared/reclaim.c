#include "live/shared/reclaim.h"

#include "live/shared/claims.h"
#include "live/shared/counters.h"

#include <sys/stat.h>

/* Clients write the marks, so the daemon bounds them before use. */
static uint32_t used(const _Atomic uint32_t *mark, uint32_t capacity)
{
    return (uint32_t)vb_min(atomic_load(mark), capacity);
}

static uint32_t xrc_targets_end(const struct vb_arena *arena)
{
    return VB_XRC_TARGET_FIRST + used(&arena->xrc_targets_used, VB_QP_SLOTS - VB_XRC_TARGET_FIRST);
}

void vb_qp_record_retire(struct vb_arena *arena, const struct vb_fabric *fabric,
                         struct vb_qp_record *qp)
{
    vb_leg_settle(arena, fabric, &qp->out);
    vb_leg_settle(arena, fabric, &qp->back);
    atomic_store(&qp->state, 0);
    atomic_store(&qp->number, 0);
    atomic_fetch_add(&qp->version, 1);
}

static void reclaim_queue_pairs(struct vb_arena *arena, const struct vb_fabric *fabric,
                                uint32_t process)
{
    for (uint32_t chunk = 0; chunk < used(&arena->qp_chunks_used, VB_QP_CHUNKS); chunk++) {
        if (atomic_load(&arena->qp_chunk_owners[chunk]) != process) {
            continue;
        }
        /* The records stay in memory: versions and generations must never run backwards. */
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS; i++) {
            vb_qp_record_retire(arena, fabric, &arena->qps[chunk * VB_CHUNK_RECORDS + i]);
        }
        atomic_store(&arena->qp_chunk_owners[chunk], 0);
    }

    for (uint32_t index = VB_XRC_TARGET_FIRST; index < xrc_targets_end(arena); index++) {
        struct vb_qp_record *qp = &arena->qps[index];
        const uint32_t number = atomic_load(&qp->number);
        const struct vb_claim_subject target = vb_xrc_target_subject(VB_NO_ADAPTER, number);
        if (number != 0 && vb_claim_next(arena, &target, NULL) == NULL) {
            vb_qp_record_retire(arena, fabric, qp);
        }
    }
}

static void reclaim_keys(struct vb_arena *arena, int file, uint32_t process)
{
    const size_t chunk_bytes = VB_CHUNK_RECORDS * sizeof(struct vb_key_record);
    for (uint32_t chunk = 0; chunk < used(&arena->key_chunks_used, VB_KEY_CHUNKS); chunk++) {
        if (atomic_load(&arena->key_chunk_owners[chunk]) == process) {
            vb_arena_discard(file, offsetof(struct vb_arena, keys) + chunk * chunk_bytes,
                             chunk_bytes);
            atomic_store(&arena->key_chunk_owners[chunk], 0);
        }
    }
}

void vb_reclaim_process(struct vb_arena *arena, const struct vb_fabric *fabric, int file,
                        uint32_t process)
{
    struct vb_process_record *record = vb_process_record(arena, process);
    atomic_store(&record->id, 0);
    atomic_store(&record->doorbell, 0);
    atomic_store(&record->is_watched, false);
    for (size_t word = 0; word < VB_COUNT(record->lanes); word++) {
        atomic_store(&record->lanes[word], 0);
    }

    for (uint32_t index = 0; index < used(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        struct vb_visitor *visitor = &arena->visitors[index];
        if (atomic_load(&visitor->owner) == process) {
            atomic_fetch_and(&visitor->visit, ~(uint64_t)UINT32_MAX);
            atomic_store(&visitor->owner, 0);
        }
    }
    for (uint32_t index = 0; index < used(&arena->claims_used, VB_CLAIM_SLOTS); index++) {
        if (atomic_load(&arena->claims[index].owner) == process) {
            vb_claim_drop(&arena->claims[index]);
        }
    }
    reclaim_queue_pairs(arena, fabric, process);
    reclaim_keys(arena, file, process);
    /* A visitor would take a zeroed ring for a real one, so its memory waits for the next try. */
    if (!vb_process_has_visitors(arena, process)) {
        vb_arena_discard(file, vb_area_offset(process), VB_AREA_BYTES);
    }
}

bool vb_process_has_visitors(struct vb_arena *arena, uint32_t process)
{
    for (uint32_t index = 0; index < used(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        if ((uint32_t)atomic_load(&arena->visitors[index].visit) == process) {
            return true;
        }
    }
    return false;
}

struct vb_usage vb_arena_usage(struct vb_arena *arena, int file)
{
    struct vb_usage usage = {0};
    struct stat status;
    if (fstat(file, &status) == 0) {
        usage.shared_bytes = (uint64_t)status.st_blocks * 512;
    }

    const uint32_t qps = used(&arena->qp_chunks_used, VB_QP_CHUNKS) * VB_CHUNK_RECORDS;
    for (uint32_t index = 0; index < qps; index++) {
        usage.queue_pairs += atomic_load(&arena->qp_chunk_owners[index / VB_CHUNK_RECORDS]) != 0 &&
                             atomic_load(&arena->qps[index].number) != 0 &&
                             arena->qps[index].type != VB_TYPE_SRQ;
    }
    for (uint32_t index = VB_XRC_TARGET_FIRST; index < xrc_targets_end(arena); index++) {
        usage.queue_pairs += atomic_load(&arena->qps[index].number) != 0;
    }

    const uint32_t keys = used(&arena->key_chunks_used, VB_KEY_CHUNKS) * VB_CHUNK_RECORDS;
    for (uint32_t index = 0; index < keys; index++) {
        usage.memory_keys += atomic_load(&arena->key_chunk_owners[index / VB_CHUNK_RECORDS]) != 0 &&
                             atomic_load(&arena->keys[index].key) != 0;
    }

    for (uint32_t index = 0; index < used(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        for (int way = 0; way < VB_WAY_COUNT; way++) {
            usage.moved_bytes[way] += atomic_load(&arena->visitors[index].moved_bytes[way]);
        }
    }
    return usage;
}
