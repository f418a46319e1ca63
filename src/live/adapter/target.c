#include "live/adapter/target.h"

#include "live/shared/counters.h"
#include "transport/qp_state.h"

bool vb_target_find(struct vb_target *target, uint32_t number, uint32_t adapter, uint8_t type)
{
    struct vb_qp_record *record = vb_qp_record(vb_self.arena, number);
    target->record = NULL;
    target->number = number;
    target->version = atomic_load(&record->version);
    if (number == 0 || atomic_load(&record->number) != number ||
        !vb_qp_state_receives(atomic_load(&record->state)) || record->adapter != adapter ||
        record->type != type) {
        return false;
    }
    target->visit.process = record->owner;
    target->visit.is_home = false;
    target->visit.peer = vb_peer_of(target->visit.process);
    target->record = target->visit.peer != NULL ? record : NULL;
    return target->record != NULL;
}

void vb_record_raise(struct vb_qp_record *record, enum ibv_event_type event)
{
    atomic_fetch_or(&record->events, 1U << event);
    vb_process_alert(vb_process_record(vb_self.arena, record->owner), VB_ATTEND_QUEUES);
}

VB_COLD void vb_target_fail(const struct vb_target *target, enum ibv_event_type event)
{
    struct vb_qp_record *record = target->record;
    if (record->type == VB_QPT_DCT) {
        return; /* Only that initiator's connection ends. */
    }
    uint8_t state = atomic_load(&record->state);
    while (vb_qp_state_receives(state) && atomic_load(&record->number) == target->number) {
        if (atomic_compare_exchange_weak(&record->state, &state, IBV_QPS_ERR)) {
            atomic_fetch_add(&record->version, 1);
            vb_count_event(vb_self.arena, record->adapter, VB_COUNT_RESP_REMOTE_ACCESS_ERRORS,
                           event == IBV_EVENT_QP_ACCESS_ERR);
            vb_record_raise(record, event);
            return;
        }
    }
}

VB_COLD void vb_target_refuse(const struct vb_target *target, enum ibv_wc_status status)
{
    vb_target_fail(target, status == IBV_WC_REM_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR
                                                           : IBV_EVENT_QP_REQ_ERR);
}
