#include "live/rings/verbs_polling.h"

#include "live/adapter/idle.h"
#include "live/rings/completions.h"

#include <errno.h>

static struct ibv_context_ops plain;

static struct vb_cqe_ring *own_ring(const struct vb_cq *cq)
{
    return vb_object_is_ours(&cq->object) ? vb_cqe_ring_of(cq) : NULL;
}

static bool read_next(struct vb_cqe_ring *ring, struct vb_cqe_facts *facts)
{
    vb_spin_lock(&ring->cq->lock);
    const bool found = ring->consumed != ring->produced;
    if (found) {
        *facts = ring->facts[ring->consumed++ % ring->count];
        __atomic_store_n(ring->record, htobe32(ring->consumed & VB_CQE_COUNT_MASK),
                         __ATOMIC_RELEASE);
    }
    vb_spin_unlock(&ring->cq->lock);
    return found;
}

static int poll_either(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
    struct vb_cqe_ring *ring = own_ring(vb_cq_of(cq));
    if (ring == NULL) {
        return plain.poll_cq(cq, most, completions);
    }
    vb_cqe_ring_publish(ring);
    struct vb_cqe_facts facts;
    int count = 0;
    while (count < most && read_next(ring, &facts)) {
        completions[count++] = facts.wc;
    }
    if (count == 0) {
        vb_idle_step();
    }
    return count;
}

static int arm_either(struct ibv_cq *cq, int solicited_only)
{
    struct vb_cqe_ring *ring = own_ring(vb_cq_of(cq));
    if (ring == NULL) {
        return plain.req_notify_cq(cq, solicited_only);
    }
    vb_spin_lock(&ring->cq->lock);
    ring->armed |= solicited_only ? VB_ARMED_SOLICITED : VB_ARMED_ANY;
    ring->armed_at = ring->consumed;
    vb_spin_unlock(&ring->cq->lock);
    vb_cqe_ring_publish(ring);
    return 0;
}

static int next_poll(struct ibv_cq_ex *cq)
{
    struct vb_cq *own = vb_cq_of_extended(cq);
    struct vb_cqe_facts facts;
    vb_cqe_ring_publish(vb_cqe_ring_of(own));
    if (!read_next(vb_cqe_ring_of(own), &facts)) {
        vb_idle_step();
        return ENOENT;
    }
    own->current = facts.wc;
    own->current_stamp.time_ns = facts.time_ns;
    own->current_tag = facts.tag;
    cq->wr_id = facts.wc.wr_id;
    cq->status = facts.wc.status;
    return 0;
}

static void end_poll(struct ibv_cq_ex *cq)
{
    vb_spin_unlock(&vb_cqe_ring_of(vb_cq_of_extended(cq))->poller);
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct vb_cqe_ring *ring = own_ring(vb_cq_of_extended(cq));
    if (attr->comp_mask != 0 || ring == NULL) {
        return EINVAL;
    }
    vb_spin_lock(&ring->poller);
    const int error = next_poll(cq);
    if (error != 0) {
        end_poll(cq);
    }
    return error;
}

void vb_cq_poll_through_ring(struct vb_cq *cq)
{
    struct ibv_context_ops *operations = &cq->verbs.context->ops;
    if (operations->poll_cq != poll_either) {
        plain = *operations;
        operations->poll_cq = poll_either;
        operations->req_notify_cq = arm_either;
    }
    cq->extended.start_poll = start_poll;
    cq->extended.next_poll = next_poll;
    cq->extended.end_poll = end_poll;
}
