#include "live/rings/receives.h"

#include "base/clock.h"
#include "live/adapter/rings.h"
#include "live/memory/copy.h"
#include "live/rings/attachment.h"
#include "live/rings/wqe.h"
#include "transport/syndrome.h"

#include <errno.h>
#include <string.h>

/* A process that takes longer than this to look at its rings is taken to be stopped. */
static const uint64_t longest_answer_ns = 250 * VB_NS_PER_MS;
static const uint64_t prompt_answer_ns = 3 * VB_NS_PER_US;
static const uint64_t answer_nap_ns = 10 * VB_NS_PER_US;

/* They have a lock of their own, since senders wait for them while they hold others. */
static struct {
    struct vb_spinlock lock;
    struct vb_list list;
} feeds = {.list = {&feeds.list, &feeds.list}};

uint32_t vb_receive_stride(const struct vb_receive_queue *queue, uint32_t headers)
{
    return VB_WQE_SEGMENT_BYTES << vb_log2_up(headers + queue->max_sge);
}

void vb_receive_feed_start(struct vb_receive_feed *feed)
{
    vb_spin_lock(&feeds.lock);
    vb_list_append(&feeds.list, &feed->link);
    feed->queue->ring->doorbell_record = (uint64_t)feed->record;
    atomic_store(&feed->queue->ring->is_fed, true);
    vb_spin_unlock(&feeds.lock);
}

void vb_receive_feed_stop(struct vb_receive_feed *feed)
{
    if (feed->queue != NULL) {
        vb_spin_lock(&feeds.lock);
        vb_list_remove(&feed->link);
        atomic_store(&feed->queue->ring->is_fed, false);
        vb_spin_unlock(&feeds.lock);
    }
}

void vb_receive_feed_reset(struct vb_receive_feed *feed)
{
    if (feed->queue != NULL) {
        vb_spin_lock(&feeds.lock);
        atomic_store(&feed->queue->ring->fed, 0);
        feed->next = 0;
        feed->completed = 0;
        vb_holding_reset(&feed->holding);
        __atomic_store_n(feed->record, 0, __ATOMIC_RELAXED);
        vb_spin_unlock(&feeds.lock);
    }
}

static const uint8_t *entry_at(const struct vb_receive_feed *feed, uint16_t index)
{
    return feed->entries + (size_t)(index % feed->count) * feed->stride;
}

void vb_receive_feed_complete(struct vb_receive_feed *feed, struct ibv_wc *wc)
{
    vb_spin_lock(&feeds.lock);
    const uint16_t counter = feed->completed++;
    if (vb_holding_has(&feed->holding, wc->wr_id)) {
        if (wc->status == IBV_WC_SUCCESS) {
            struct ibv_sge sges[VB_MAX_SRQ_SGE];
            const int count =
                vb_wqe_decode_receive(entry_at(feed, counter), feed->queue->max_sge, sges);
            wc->status = vb_holding_hand_over(&feed->holding, wc, sges, count);
            wc->vendor_err = vb_vendor_error(wc->status, true);
        }
        vb_holding_free(&feed->holding, wc->wr_id);
        wc->wr_id = vb_wqe_id(counter, 0);
    }
    vb_spin_unlock(&feeds.lock);
}

/* False while the receive queue is full. */
static bool post_next(struct vb_receive_feed *feed)
{
    const uint8_t *entry = entry_at(feed, feed->next);
    uint16_t following = feed->next + 1;
    if (feed->qp == NULL) {
        struct mlx5_wqe_srq_next_seg link;
        memcpy(&link, entry, sizeof link);
        following = be16toh(link.next_wqe_index) % feed->count;
        entry += sizeof link;
    }
    struct ibv_sge sges[VB_MAX_SRQ_SGE];
    struct ibv_recv_wr *refused = NULL;
    struct ibv_recv_wr request = {
        .wr_id = vb_wqe_id(feed->next, 0),
        .sg_list = sges,
        .num_sge = vb_wqe_decode_receive(entry, feed->queue->max_sge, sges),
    };
    const bool is_held =
        feed->qp != NULL && feed->holding.buffers != NULL && vb_rings_include(feed->qp->receive_cq);
    if (is_held && !vb_holding_divert(&feed->holding, &request)) {
        return false;
    }
    if (vb_receive_post(feed->queue, &request, &refused) != 0) {
        if (is_held) {
            vb_holding_free(&feed->holding, request.wr_id);
        }
        return false;
    }
    feed->next = following;
    return true;
}

static bool serve(struct vb_receive_feed *feed)
{
    struct vb_receive_ring *shared = feed->queue->ring;
    const uint16_t posted = (uint16_t)vb_doorbell_record_read(feed->record);
    const uint16_t before = atomic_load_explicit(&shared->fed, memory_order_relaxed);
    if (posted == before || (feed->qp != NULL && vb_qp_state(feed->qp) == IBV_QPS_RESET)) {
        return false;
    }
    uint16_t fed = before;
    while (fed != posted && post_next(feed)) {
        fed++;
    }
    if (fed != before) {
        atomic_store_explicit(&shared->fed, fed, memory_order_release);
        atomic_store_explicit(&shared->is_fed, true, memory_order_relaxed);
    }
    return fed != before;
}

bool vb_receive_feeds_serve(void)
{
    bool worked = false;
    vb_spin_lock(&feeds.lock);
    VB_LIST_EACH (link, &feeds.list) {
        worked |= serve(VB_CONTAINER(link, struct vb_receive_feed, link));
    }
    vb_spin_unlock(&feeds.lock);
    return worked;
}

/* As an adapter does, it reads the doorbell record when it needs a receive. */
static bool owner_has_posted(const struct vb_visit *visit, const struct vb_receive_ring *ring,
                             uint16_t fed)
{
    __be32 record = 0;
    const struct vb_move move = {.remote = {.address = ring->doorbell_record, .on_demand = true},
                                 .local = (char *)&record,
                                 .length = sizeof record};
    return vb_copy(visit, &move) == VB_MOVED && (uint16_t)be32toh(record) != fed;
}

VB_COLD bool vb_rings_await_receives(const struct vb_visit *visit, struct vb_receive_ring *ring)
{
    if (!atomic_load(&ring->is_fed)) {
        return false;
    }
    if (visit->process == vb_self.id) {
        vb_receive_feeds_serve();
        return true;
    }
    const uint16_t fed = atomic_load(&ring->fed);
    if (!owner_has_posted(visit, ring, fed)) {
        return true;
    }
    vb_process_alert(visit->peer->record, VB_ATTEND_TIMERS);
    const uint64_t start_ns = vb_now_ns();
    while (atomic_load(&ring->fed) == fed && atomic_load(&ring->is_fed)) {
        /* The owner may be waiting for this process in the same way. */
        vb_receive_feeds_serve();
        const uint64_t waited_ns = vb_now_ns() - start_ns;
        if (waited_ns > longest_answer_ns) {
            atomic_store(&ring->is_fed, false); /* Nobody waits again until the owner is back. */
        } else if (waited_ns > prompt_answer_ns) {
            const struct timespec nap = vb_timespec(answer_nap_ns);
            nanosleep(&nap, NULL);
        }
    }
    return true;
}

struct shared_ring {
    struct vb_attachment attachment;
    struct vb_receive_feed feed;
};

static void release_shared_ring(struct vb_object *object)
{
    struct shared_ring *ring = (struct shared_ring *)object->attachment;
    vb_receive_feed_stop(&ring->feed);
    ring->attachment.release_object(object);
}

/* As in libmlx5, the entries start as one free list, whose last is never posted. */
static bool start_shared_ring(struct shared_ring *ring, struct vb_receive_queue *queue)
{
    const uint32_t count = 1U << vb_log2_up(queue->depth + 1);
    const uint32_t stride = vb_receive_stride(queue, 1);
    const size_t sizes[] = {(size_t)count * stride, sizeof(__be32)};
    void *parts[VB_COUNT(sizes)];
    if (!vb_attachment_map(&ring->attachment, VB_COUNT(sizes), sizes, parts)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        struct mlx5_wqe_srq_next_seg *link = (void *)((char *)parts[0] + (size_t)i * stride);
        link->next_wqe_index = htobe16((i + 1) % count);
    }
    ring->feed = (struct vb_receive_feed){
        .queue = queue, .entries = parts[0], .record = parts[1], .count = count, .stride = stride};
    vb_receive_feed_start(&ring->feed);
    return true;
}

int vb_shared_receive_ring_open(struct vb_srq *srq, struct mlx5dv_srq *out)
{
    struct shared_ring *ring = vb_attach(&srq->object, sizeof *ring, release_shared_ring);
    if (ring == NULL || (ring->feed.queue == NULL && !start_shared_ring(ring, &srq->receives))) {
        return ENOMEM;
    }
    out->buf = (void *)ring->feed.entries;
    out->dbrec = ring->feed.record;
    out->stride = ring->feed.stride;
    out->head = 0;
    out->tail = ring->feed.count - 1;
    out->comp_mask &= MLX5DV_SRQ_MASK_SRQN;
    if (out->comp_mask != 0) {
        out->srqn = srq->receives.number;
    }
    return 0;
}

void vb_receive_feeds_forget(void)
{
    vb_list_init(&feeds.list);
    vb_spin_unlock(&feeds.lock);
}
