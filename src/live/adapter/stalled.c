#include "live/adapter/stalled.h"

#include "base/clock.h"
#include "live/adapter/send_queue.h"
#include "live/adapter/service.h"

/* For a send queue that was busy when its timer was looked at. */
static const uint64_t second_look_ns = VB_NS_PER_MS;

/* Only a scan, or a reset, takes one off. */
static struct {
    struct vb_spinlock lock;
    struct vb_list queues;
} stalled = {.queues = {&stalled.queues, &stalled.queues}};

atomic_bool vb_stalled_want_early_retry;

void vb_stalled_watch(struct vb_qp *qp)
{
    if (!vb_has_backlog(qp)) {
        return;
    }
    if (!qp->sends.is_stalled) {
        qp->sends.is_stalled = true;
        vb_spin_lock(&stalled.lock);
        vb_list_append(&stalled.queues, &qp->sends.stalled_link);
        vb_spin_unlock(&stalled.lock);
    }
    if (qp->sends.retries_early) {
        atomic_store(&vb_stalled_want_early_retry, true);
    }
    vb_service_wake_by(qp->sends.retry.due_ns);
}

void vb_stalled_remove(struct vb_qp *qp)
{
    if (qp->sends.is_stalled) {
        qp->sends.is_stalled = false;
        vb_spin_lock(&stalled.lock);
        vb_list_remove(&qp->sends.stalled_link);
        vb_spin_unlock(&stalled.lock);
    }
}

/* The caller holds the list's lock, which otherwise comes after a send queue's; hence the try. */
static uint64_t scan(uint64_t now_ns)
{
    uint64_t next_ns = VB_NEVER;
    atomic_store(&vb_stalled_want_early_retry, false);
    VB_LIST_EACH (link, &stalled.queues) {
        struct vb_qp *qp = VB_CONTAINER(link, struct vb_qp, sends.stalled_link);
        struct vb_send_queue *sends = &qp->sends;
        if (!vb_spin_try(&sends->lock)) {
            atomic_store(&vb_stalled_want_early_retry, true);
            next_ns = vb_min(next_ns, now_ns + second_look_ns);
            continue;
        }
        if (sends->retries_early || sends->retry.due_ns <= now_ns) {
            vb_send_queue_advance(qp);
        }
        if (!vb_has_backlog(qp) || vb_qp_state(qp) != IBV_QPS_RTS) {
            sends->is_stalled = false;
            vb_list_remove(link);
        } else {
            next_ns = vb_min(next_ns, sends->retry.due_ns);
            if (sends->retries_early) {
                atomic_store(&vb_stalled_want_early_retry, true);
            }
        }
        vb_spin_unlock(&sends->lock);
    }
    return next_ns;
}

uint64_t vb_stalled_retry_due(void)
{
    vb_spin_lock(&stalled.lock);
    const uint64_t next_ns = scan(vb_now_ns());
    vb_spin_unlock(&stalled.lock);
    return next_ns;
}

VB_COLD void vb_stalled_retry_now(void)
{
    if (vb_spin_try(&stalled.lock)) {
        const uint64_t next_ns = scan(vb_now_ns());
        vb_spin_unlock(&stalled.lock);
        vb_service_wake_by(next_ns);
    }
}

void vb_stalled_forget(void)
{
    vb_list_init(&stalled.queues);
    vb_spin_unlock(&stalled.lock);
    vb_stalled_want_early_retry = false;
}
