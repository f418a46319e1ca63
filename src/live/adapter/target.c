#include "live/adapter/target.h"

#include "live/adapter/explain.h"
#include "live/shared/counters.h"
#include "transport/names.h"
#include "transport/qp_state.h"

VB_COLD static bool blame_absence(uint32_t number, uint32_t adapter)
{
    return vb_blame("there is no %s: the number is wrong, or it has been destroyed",
                    vb_qp_phrase(number, adapter).text);
}

VB_COLD static bool blame_unfitness(const struct vb_qp_record *record, uint8_t type)
{
    const struct vb_phrase name = vb_qp_phrase(atomic_load(&record->number), record->adapter);
    return record->type != type ? vb_blame("%s is of type %s, not %s", name.text,
                                           vb_qp_type_name(record->type), vb_qp_type_name(type))
                                : vb_blame("%s is in state %s, and receives nothing", name.text,
                                           vb_qp_state_name(atomic_load(&record->state)));
}

bool vb_target_find(struct vb_target *target, uint32_t number, uint32_t adapter, uint8_t type)
{
    struct vb_qp_record *record = vb_qp_record(vb_self.arena, number);
    target->record = NULL;
    target->number = number;
    target->version = atomic_load(&record->version);
    if (number == 0 || atomic_load(&record->number) != number || record->adapter != adapter) {
        return blame_absence(number, adapter);
    }
    if (!vb_qp_state_receives(atomic_load(&record->state)) || record->type != type) {
        return blame_unfitness(record, type);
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
