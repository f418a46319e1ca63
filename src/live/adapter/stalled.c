#include "live/adapter/stalled.h"

#include "base/clock.h"
#include "live/adapter/backlog.h"
#include "live/adapter/service.h"

/* For a send queue that was busy when its timer was looked at. */
static const uint64_t second_look_ns = VB_NS_PER_MS;
/* Polls keep a paced queue's time. The service thread only backs them up, this often, and it keeps
 * its beat between requests, so that a post need not wake it. */
static const uint64_t pacing_beat_ns = 50 * VB_NS_PER_US;
static atomic_bool paced_lately;

/* Only a scan, or a reset, takes one off. */
static struct {
    struct vb_spinlock lock;
    struct vb_list queues;
} stalled = {.queues = {&stalled.queues, &stalled.queues}};

atomic_bool vb_stalled_want_early_retry;

/* Gives when the service thread should come. */
static uint64_t ask_for_visits(const struct vb_qp *qp)
{
    const bool paces = qp->sends.pacer != NULL && qp->sends.retry.due_ns == 0;
    if (paces || qp->sends.retries_early) {
        atomic_store_explicit(&vb_stalled_want_early_retry, true, memory_order_relaxed);
    }
    if (!paces) {
        return vb_backlog_due_ns(qp);
    }
    atomic_store_explicit(&paced_lately, true, memory_order_relaxed);
    return vb_max(vb_backlog_due_ns(qp), vb_now_ns() + pacing_beat_ns);
}

void vb_stalled_watch(struct vb_qp *qp)
{
    if (!vb_has_backlog(qp) || qp->sends.by_packets) {
        return;
    }
    if (!qp->sends.is_stalled) {
        qp->sends.is_stalled = true;
        vb_spin_lock(&stalled.lock);
        vb_list_append(&stalled.queues, &qp->sends.stalled_link);
        vb_spin_unlock(&stalled.lock);
    }
    vb_service_wake_by(ask_for_visits(qp));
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
        if (sends->retries_early || vb_backlog_due_ns(qp) <= now_ns) {
            vb_backlog_advance(qp);
        }
        if (!vb_has_backlog(qp) || sends->by_packets || vb_qp_state(qp) != IBV_QPS_RTS) {
            sends->is_stalled = false;
            vb_list_remove(link);
        } else {
            next_ns = vb_min(next_ns, ask_for_visits(qp));
        }
        vb_spin_unlock(&sends->lock);
    }
    return next_ns;
}

uint64_t vb_stalled_retry_due(void)
{
    const bool keeps_beat = atomic_exchange(&paced_lately, false);
    vb_spin_lock(&stalled.lock);
    const uint64_t next_ns = scan(vb_now_ns());
    vb_spin_unlock(&stalled.lock);
    return keeps_beat && next_ns == VB_NEVER ? vb_now_ns() + pacing_beat_ns : next_ns;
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
