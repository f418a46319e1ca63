#include "live/packet/addressee.h"

#include "live/shared/claims.h"

/* An XRC target belongs to no process, so one of those that have it open answers for it. */
static uint32_t keeper_of_xrc_target(const struct vb_qp_record *record, uint32_t qpn)
{
    const struct vb_claim_subject target = vb_xrc_target_subject(record->adapter, qpn);
    uint32_t keeper = 0;
    for (struct vb_claim *claim = NULL;
         (claim = vb_claim_next(vb_self.arena, &target, claim)) != NULL;) {
        const uint32_t owner = atomic_load(&claim->owner);
        keeper = keeper == 0 || owner == record->owner ? owner : keeper;
    }
    return keeper;
}

uint32_t vb_process_for(struct vb_envelope envelope)
{
    if (VB_UNLIKELY(vb_adapter_is_remote(vb_self.fabric, envelope.adapter))) {
        return vb_self.fabric->relay;
    }
    const struct vb_qp_record *record = vb_qp_record(vb_self.arena, envelope.qpn);
    if (envelope.qpn == 0 || atomic_load(&record->number) != envelope.qpn ||
        record->adapter != envelope.adapter) {
        return 0;
    }
    return record->type == IBV_QPT_XRC_RECV ? keeper_of_xrc_target(record, envelope.qpn)
                                            : record->owner;
}
