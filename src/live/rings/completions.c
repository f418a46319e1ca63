#include "live/rings/completions.h"

#include "live/adapter/rings.h"
#include "live/rings/queue_pair.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct vb_list rings = {&rings, &rings};

static struct mlx5_cqe64 *entry_at(const struct vb_cqe_ring *ring, char *entries, uint32_t index)
{
    /* A 128-byte entry has its CQE in the second half. */
    const size_t end = (size_t)(index % ring->count + 1) * ring->entry_bytes;
    return (struct mlx5_cqe64 *)(entries + end) - 1;
}

static void release_ring(struct vb_object *object)
{
    struct vb_cqe_ring *ring = (struct vb_cqe_ring *)object->attachment;
    if (ring->entries != NULL) {
        vb_list_remove(&ring->link);
    }
    ring->attachment.release_object(object);
}

static struct vb_cqe_ring *attach(struct vb_cq *cq)
{
    return vb_attach(&cq->object, sizeof(struct vb_cqe_ring), release_ring);
}

int vb_cqe_ring_choose_size(struct vb_cq *cq, uint32_t entry_bytes)
{
    struct vb_cqe_ring *ring = attach(cq);
    if (ring == NULL) {
        return ENOMEM;
    }
    ring->entry_bytes = entry_bytes;
    return 0;
}

static bool start(struct vb_cqe_ring *ring, struct vb_cq *cq)
{
    ring->cq = cq;
    ring->count = (uint32_t)cq->verbs.cqe + 1;
    ring->entry_bytes = (uint32_t)vb_max(ring->entry_bytes, sizeof(struct mlx5_cqe64));
    const size_t sizes[] = {(size_t)ring->count * ring->entry_bytes, 2 * sizeof *ring->record,
                            MLX5_CQ_DOORBELL + sizeof(uint64_t), ring->count * sizeof *ring->facts};
    void *parts[VB_COUNT(sizes)];
    if (!vb_attachment_map(&ring->attachment, VB_COUNT(sizes), sizes, parts)) {
        return false;
    }
    for (uint32_t i = 0; i < ring->count; i++) {
        entry_at(ring, parts[0], i)->op_own = MLX5_CQE_INVALID << 4;
    }
    ring->record = parts[1];
    ring->doorbell_page = parts[2];
    ring->facts = parts[3];
    cq->shared->timestamps = true;
    __atomic_store_n(&ring->entries, parts[0], __ATOMIC_RELEASE);
    vb_list_append(&rings, &ring->link);
    return true;
}

int vb_cqe_ring_open(struct vb_cq *cq, struct mlx5dv_cq *out)
{
    struct vb_cqe_ring *ring = attach(cq);
    if (ring == NULL || (ring->entries == NULL && !start(ring, cq))) {
        return ENOMEM;
    }
    *out = (struct mlx5dv_cq){.buf = ring->entries,
                              .dbrec = ring->record,
                              .cqe_cnt = ring->count,
                              .cqe_size = ring->entry_bytes,
                              .cq_uar = ring->doorbell_page,
                              .cqn = cq->object.handle & VB_CQE_COUNT_MASK};
    return 0;
}

bool vb_rings_include(const struct vb_cq *cq)
{
    return vb_cqe_ring_of(cq) != NULL;
}

static bool is_full(const struct vb_cqe_ring *ring)
{
    const uint32_t unread = ring->produced - vb_doorbell_record_read(ring->record);
    return (unread & VB_CQE_COUNT_MASK) >= ring->count;
}

/* The byte with the owner bit lands last, since that is what programs poll. */
static void write_entry(struct vb_cqe_ring *ring, const struct vb_cqe_facts *facts)
{
    const struct mlx5_cqe64 cqe = vb_cqe_encode(facts);
    struct mlx5_cqe64 *entry = entry_at(ring, ring->entries, ring->produced);
    const uint8_t owner = (ring->produced & ring->count) != 0;
    ring->facts[ring->produced++ % ring->count] = *facts;
    memcpy(entry, &cqe, offsetof(struct mlx5_cqe64, op_own));
    __atomic_store_n(&entry->op_own, cqe.op_own | owner, __ATOMIC_RELEASE);
    if (facts->is_solicited || facts->wc.status != IBV_WC_SUCCESS) {
        ring->past_last_urgent = ring->produced;
    }
}

static bool move_completions(struct vb_cqe_ring *ring)
{
    struct vb_cq *cq = ring->cq;
    struct vb_cqe_facts facts;
    struct vb_completion_stamp stamp = {0};
    uint32_t moved = 0;
    for (; moved < ring->count && vb_cq_take(cq, &facts.wc, &stamp); moved++) {
        facts.time_ns = stamp.time_ns;
        facts.is_receive = (stamp.marks & VB_MARK_RECEIVE) != 0;
        facts.is_tagged = (stamp.marks & VB_MARK_TAGGED) != 0;
        facts.tag = cq->current_tag;
        facts.is_solicited = (stamp.marks & VB_MARK_SOLICITED) != 0;
        if (facts.is_receive) {
            vb_qp_rings_complete_receive(&facts.wc);
        }
        if (cq->ignores_overrun || !is_full(ring)) {
            write_entry(ring, &facts);
        } else if (!atomic_exchange(&cq->shared->overrun, true)) {
            vb_process_alert(vb_self.record, VB_ATTEND_QUEUES);
        }
    }
    return moved != 0;
}

/* The doorbell says how far the program has read, so a CQE that it has missed fires at once. */
static bool take_event(struct vb_cqe_ring *ring)
{
    const uint64_t doorbell = vb_doorbell_take(ring->doorbell_page + MLX5_CQ_DOORBELL);
    const uint32_t command = (uint32_t)(doorbell >> 32);
    if (doorbell != 0) {
        ring->armed |= (command & MLX5_CQ_DB_REQ_NOT_SOL) != 0 ? VB_ARMED_SOLICITED : VB_ARMED_ANY;
        ring->armed_at = command;
    }
    const uint32_t unread = (ring->produced - ring->armed_at) & VB_CQE_COUNT_MASK;
    const bool is_due = (ring->armed & VB_ARMED_ANY) != 0
                            ? unread != 0
                            : ring->armed != 0 && ring->produced - ring->past_last_urgent < unread;
    if (is_due) {
        ring->armed = 0;
    }
    return is_due;
}

bool vb_cqe_ring_publish(struct vb_cqe_ring *ring)
{
    struct vb_cq *cq = ring->cq;
    vb_spin_lock(&cq->lock);
    const bool moved = move_completions(ring);
    const bool fires = cq->channel != NULL && take_event(ring);
    vb_spin_unlock(&cq->lock);
    if (fires) {
        vb_cq_raise_event(cq);
    }
    return moved;
}

bool vb_cqe_rings_serve(void)
{
    bool worked = false;
    VB_LIST_EACH (link, &rings) {
        struct vb_cqe_ring *ring = VB_CONTAINER(link, struct vb_cqe_ring, link);
        const uint64_t *doorbell = (const uint64_t *)(ring->doorbell_page + MLX5_CQ_DOORBELL);
        if (vb_cq_holds_completions(ring->cq) || __atomic_load_n(doorbell, __ATOMIC_RELAXED) != 0) {
            worked |= vb_cqe_ring_publish(ring);
        }
    }
    return worked;
}

bool vb_cqe_rings_watch(void)
{
    bool is_quiet = true;
    VB_LIST_EACH (link, &rings) {
        struct vb_cq *cq = VB_CONTAINER(link, struct vb_cqe_ring, link)->cq;
        if ((atomic_load(&cq->shared->arming) & VB_WATCHED) == 0) {
            atomic_fetch_or(&cq->shared->arming, VB_WATCHED);
            is_quiet &= !vb_cq_holds_completions(cq);
        }
    }
    return is_quiet;
}

void vb_cqe_rings_forget(void)
{
    vb_list_init(&rings);
}
