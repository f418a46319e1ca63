#include "live/shared/claims.h"

struct vb_claim *vb_claim_take(struct vb_arena *arena, uint32_t process,
                               const struct vb_claim_subject *subject, uint32_t value)
{
    for (uint32_t index = 0; index < VB_CLAIM_SLOTS; index++) {
        struct vb_claim *claim = &arena->claims[index];
        uint32_t nobody = 0;
        if (atomic_load(&claim->owner) != 0) {
            continue;
        }
        vb_raise_mark(&arena->claims_used, index + 1);
        if (atomic_compare_exchange_strong(&claim->owner, &nobody, process)) {
            claim->adapter = subject->adapter;
            claim->name[0] = subject->name[0];
            claim->name[1] = subject->name[1];
            claim->value = value;
            atomic_store(&claim->kind, subject->kind);
            return claim;
        }
    }
    return NULL;
}

void vb_claim_drop(struct vb_claim *claim)
{
    atomic_store(&claim->kind, VB_CLAIM_NONE);
    atomic_store(&claim->owner, 0);
}

struct vb_claim *vb_claim_next(struct vb_arena *arena, const struct vb_claim_subject *subject,
                               struct vb_claim *previous)
{
    const struct vb_claim *end = arena->claims + vb_mark(&arena->claims_used, VB_CLAIM_SLOTS);
    for (struct vb_claim *claim = previous ? previous + 1 : arena->claims; claim < end; claim++) {
        if (atomic_load(&claim->kind) == subject->kind && claim->name[0] == subject->name[0] &&
            claim->name[1] == subject->name[1] &&
            (subject->adapter == VB_NO_ADAPTER || claim->adapter == subject->adapter) &&
            vb_process_is_alive(arena, atomic_load(&claim->owner))) {
            return claim;
        }
    }
    return NULL;
}
