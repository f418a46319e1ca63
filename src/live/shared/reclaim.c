#include "live/shared/reclaim.h"

#include "live/shared/claims.h"
#include "live/shared/counters.h"

#include <sys/stat.h>

enum {
    XRC_TARGETS = VB_QP_SLOTS - VB_XRC_TARGET_FIRST
};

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
    for (uint32_t chunk = 0; chunk < vb_mark(&arena->qp_chunks_used, VB_QP_CHUNKS); chunk++) {
        if (atomic_load(&arena->qp_chunk_owners[chunk]) != process) {
            continue;
        }
        /* The records stay in memory: versions and generations must never run backwards. */
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS; i++) {
            vb_qp_record_retire(arena, fabric, &arena->qps[chunk * VB_CHUNK_RECORDS + i]);
        }
        atomic_store(&arena->qp_chunk_owners[chunk], 0);
    }
}

/* A new target's claim comes before its number, so the numbers are read first. */
static void reclaim_xrc_targets(struct vb_arena *arena, const struct vb_fabric *fabric)
{
    static uint32_t unclaimed[XRC_TARGETS];
    struct vb_qp_record *targets = &arena->qps[VB_XRC_TARGET_FIRST];
    const uint32_t count = vb_mark(&arena->xrc_targets_used, XRC_TARGETS);
    for (uint32_t index = 0; index < count; index++) {
        unclaimed[index] = atomic_load(&targets[index].number);
    }
    for (uint32_t index = 0; index < vb_mark(&arena->claims_used, VB_CLAIM_SLOTS); index++) {
        const struct vb_claim *claim = &arena->claims[index];
        if (atomic_load(&claim->kind) == VB_CLAIM_XRC_TARGET &&
            vb_process_is_alive(arena, atomic_load(&claim->owner))) {
            unclaimed[(claim->name[0] - VB_XRC_TARGET_FIRST) % XRC_TARGETS] = 0;
        }
    }
    for (uint32_t index = 0; index < count; index++) {
        if (unclaimed[index] != 0 && unclaimed[index] == atomic_load(&targets[index].number)) {
            vb_qp_record_retire(arena, fabric, &targets[index]);
        }
    }
}

static void reclaim_keys(struct vb_arena *arena, int file, uint32_t process)
{
    const size_t chunk_bytes = VB_CHUNK_RECORDS * sizeof(struct vb_key_record);
    for (uint32_t chunk = 0; chunk < vb_mark(&arena->key_chunks_used, VB_KEY_CHUNKS); chunk++) {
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

    for (uint32_t index = 0; index < vb_mark(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        struct vb_visitor *visitor = &arena->visitors[index];
        if (atomic_load(&visitor->owner) == process) {
            atomic_fetch_and(&visitor->visit, ~(uint64_t)UINT32_MAX);
            atomic_store(&visitor->owner, 0);
        }
    }
    for (uint32_t index = 0; index < vb_mark(&arena->claims_used, VB_CLAIM_SLOTS); index++) {
        if (atomic_load(&arena->claims[index].owner) == process) {
            vb_claim_drop(&arena->claims[index]);
        }
    }
    reclaim_queue_pairs(arena, fabric, process);
    reclaim_xrc_targets(arena, fabric);
    reclaim_keys(arena, file, process);
    /* A visitor would take a zeroed ring for a real one, so its memory waits for the next try. */
    if (!vb_process_has_visitors(arena, process)) {
        vb_arena_discard(file, vb_area_offset(process), VB_AREA_BYTES);
    }
}

bool vb_process_has_visitors(struct vb_arena *arena, uint32_t process)
{
    for (uint32_t index = 0; index < vb_mark(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        if ((uint32_t)atomic_load(&arena->visitors[index].visit) == process) {
            return true;
        }
    }
    return false;
}

static uint64_t count_queue_pairs(const struct vb_arena *arena)
{
    uint64_t count = 0;
    for (uint32_t chunk = 0; chunk < vb_mark(&arena->qp_chunks_used, VB_QP_CHUNKS); chunk++) {
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS && arena->qp_chunk_owners[chunk] != 0; i++) {
            const struct vb_qp_record *qp = &arena->qps[chunk * VB_CHUNK_RECORDS + i];
            count += atomic_load(&qp->number) != 0 && qp->type != VB_TYPE_SRQ;
        }
    }
    for (uint32_t index = 0; index < vb_mark(&arena->xrc_targets_used, XRC_TARGETS); index++) {
        count += atomic_load(&arena->qps[VB_XRC_TARGET_FIRST + index].number) != 0;
    }
    return count;
}

static uint64_t count_keys(const struct vb_arena *arena)
{
    uint64_t count = 0;
    for (uint32_t chunk = 0; chunk < vb_mark(&arena->key_chunks_used, VB_KEY_CHUNKS); chunk++) {
        for (uint32_t i = 0; i < VB_CHUNK_RECORDS && arena->key_chunk_owners[chunk] != 0; i++) {
            count += atomic_load(&arena->keys[chunk * VB_CHUNK_RECORDS + i].key) != 0;
        }
    }
    return count;
}

struct vb_usage vb_arena_usage(struct vb_arena *arena, int file)
{
    struct vb_usage usage = {0};
    struct stat status;
    if (fstat(file, &status) == 0) {
        usage.shared_bytes = (uint64_t)status.st_blocks * 512;
    }

    usage.queue_pairs = count_queue_pairs(arena);
    usage.memory_keys = count_keys(arena);
    for (uint32_t index = 0; index < vb_mark(&arena->visitors_used, VB_VISITOR_SLOTS); index++) {
        for (int way = 0; way < VB_WAY_COUNT; way++) {
            usage.moved_bytes[way] += atomic_load(&arena->visitors[index].moved_bytes[way]);
        }
    }
    return usage;
}
