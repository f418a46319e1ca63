#include "live/adapter/receive_queue.h"

#include "base/races.h"
#include "live/adapter/diagnosis.h"
#include "live/adapter/numbers.h"
#include "live/memory/address_space.h"
#include "live/memory/copy.h"
#include "live/memory/keys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum slot_state {
    SLOT_FREE,
    SLOT_POSTED,
    SLOT_COMPLETED, /* Known only after a search of the completion queue. */
};

struct slot {
    uint64_t wr_id;
    union {
        uint32_t position;
        uint32_t next_free;
    };
    uint16_t sge_count;
    uint8_t state;
    struct ibv_sge sges[];
};

static struct slot *slot_at(const struct vb_receive_queue *queue, uint32_t index)
{
    return (struct slot *)(queue->slots + (size_t)index * queue->slot_bytes);
}

bool vb_receive_queue_init(struct vb_receive_queue *queue, uint32_t number, uint32_t pd,
                           uint32_t depth, uint32_t max_sge)
{
    const uint32_t size = 1U << vb_log2_up(depth + vb_min(depth, 2 * VB_RECEIVE_LOOKAHEAD));
    const uint32_t sge_bytes = max_sge * sizeof(struct ibv_sge);
    const uint32_t stride = sizeof(struct vb_receive) + sge_bytes;
    *queue = (struct vb_receive_queue){
        .header = vb_heap_take(sizeof *queue->ring),
        .entries = vb_heap_take((size_t)size * stride),
        .slot_bytes = sizeof(struct slot) + sge_bytes,
        .depth = depth,
        .max_sge = max_sge,
        .number = number,
        .pd = pd,
        .first_free = VB_NO_SLOT,
    };
    queue->slots = malloc(vb_max(depth, 1) * queue->slot_bytes);
    if (queue->header.offset == 0 || queue->entries.offset == 0 || queue->slots == NULL) {
        return false;
    }
    queue->ring = vb_block_memory(queue->header);
    *queue->ring = (struct vb_receive_ring){
        .entries = queue->entries.offset, .mask = size - 1, .stride = stride, .number = number};
    vb_numbered(number)->receives = queue;
    return true;
}

void vb_receive_queue_destroy(struct vb_receive_queue *queue)
{
    if (queue->ring != NULL) {
        vb_numbered(queue->number)->receives = NULL;
    }
    vb_heap_release(queue->header);
    vb_heap_release(queue->entries);
    free(queue->slots);
}

static void complete_flushed(const struct vb_receive_queue *queue, uint32_t index, uint32_t qpn,
                             struct vb_cq *cq)
{
    struct slot *slot = slot_at(queue, index);
    const struct vb_completion_draft draft = {
        .header = {.queue = queue->number,
                   .qpn = qpn,
                   .slot = (uint16_t)index,
                   .receive_position = (uint16_t)slot->position,
                   .status = IBV_WC_WR_FLUSH_ERR,
                   .opcode = IBV_WC_RECV,
                   .marks = VB_MARK_RECEIVE},
        .body = "",
    };
    slot->state = SLOT_COMPLETED;
    vb_cq_complete(vb_cq_address(cq), &draft, false);
}

__attribute__((always_inline)) static inline int post_one(struct vb_receive_queue *queue,
                                                          const struct ibv_recv_wr *request)
{
    uint32_t index = queue->first_free;
    if (index == VB_NO_SLOT && queue->slots_used == queue->depth) {
        return vb_reject(
            ENOMEM,
            "queue %#x is full: its %u receives are posted, or completed and not yet polled",
            queue->number, queue->depth);
    }
    if ((uint32_t)request->num_sge > queue->max_sge) {
        return vb_reject(EINVAL, "num_sge is %d, and queue %#x has room for %u", request->num_sge,
                         queue->number, queue->max_sge);
    }
    if (index == VB_NO_SLOT) {
        index = queue->slots_used++;
    } else {
        queue->first_free = slot_at(queue, index)->next_free;
    }

    struct slot *slot = slot_at(queue, index);
    slot->wr_id = request->wr_id;
    slot->position = queue->posted;
    slot->state = SLOT_POSTED;
    if (VB_UNLIKELY(queue->flush_to != NULL)) {
        complete_flushed(queue, index, queue->number, queue->flush_to);
        return 0;
    }

    struct vb_receive *receive = vb_receive_at(vb_self.slice, queue->ring, queue->posted);
    uint64_t length = 0;
    uint16_t count = 0;
    for (const struct ibv_sge *sge = request->sg_list; sge < request->sg_list + request->num_sge;
         sge++) {
        if (sge->length != 0) {
            slot->sges[count] = *sge;
            receive->sges[count++] = *sge;
            length += sge->length;
        }
    }
    slot->sge_count = count;
    receive->sge_count = count;
    receive->slot = (uint16_t)index;
    receive->length = length;
    atomic_store_explicit(&receive->turn, ++queue->posted, memory_order_release);
    /* Otherwise the next locked instruction after a post waits for a sender's cache. */
    __builtin_prefetch(
        vb_receive_at(vb_self.slice, queue->ring, queue->posted + VB_RECEIVE_LOOKAHEAD), 1);
    return 0;
}

VB_COLD static void explain_refusal(const struct vb_receive_queue *queue, int error)
{
    const bool is_shared = vb_qp_record(vb_self.arena, queue->number)->type == VB_TYPE_SRQ;
    vb_verb_end(is_shared ? "ibv_post_srq_recv" : "ibv_post_recv", error);
}

int vb_receive_post(struct vb_receive_queue *queue, struct ibv_recv_wr *request,
                    struct ibv_recv_wr **refused)
{
    int error = 0;
    vb_spin_lock(&queue->lock);
    for (; request != NULL; request = request->next) {
        error = post_one(queue, request);
        if (VB_UNLIKELY(error != 0)) {
            *refused = request;
            explain_refusal(queue, error);
            break;
        }
    }
    vb_spin_unlock(&queue->lock);
    return error;
}

int vb_receive_reserve(struct vb_receive_queue *queue, const struct ibv_recv_wr *request,
                       uint32_t *slot)
{
    vb_spin_lock(&queue->lock);
    const int error = post_one(queue, request);
    if (error == 0) {
        *slot = vb_receive_at(vb_self.slice, queue->ring, queue->posted - 1)->slot;
    }
    vb_spin_unlock(&queue->lock);
    return error;
}

static inline void free_slot(struct vb_receive_queue *queue, struct slot *slot, uint32_t index)
{
    vb_spin_lock(&queue->lock);
    slot->state = SLOT_FREE;
    slot->next_free = queue->first_free;
    queue->first_free = index;
    vb_spin_unlock(&queue->lock);
}

void vb_receive_withdraw(struct vb_receive_queue *queue, uint32_t slot)
{
    free_slot(queue, slot_at(queue, slot), slot);
}

static struct vb_receive_queue *queue_of(const struct vb_completion_header *header)
{
    struct vb_receive_queue *queue = vb_numbered(header->queue)->receives;
    if (VB_UNLIKELY(queue == NULL || queue->number != header->queue)) {
        return NULL;
    }
    vb_races_after(&queue->lock); /* The sender saw the post, and this thread its completion. */
    return queue;
}

/* A sender that was stopped may complete a receive long after it was flushed or reset. */
static struct slot *slot_of(const struct vb_receive_queue *queue,
                            const struct vb_completion_header *header)
{
    if (VB_UNLIKELY(queue == NULL || header->slot >= queue->slots_used)) {
        return NULL;
    }
    struct slot *slot = slot_at(queue, header->slot);
    return slot->state != SLOT_FREE && (uint16_t)slot->position == header->receive_position ? slot
                                                                                            : NULL;
}

/* Bytes [start, end) of the message are at `bytes`. */
static bool scatter(const struct vb_receive_queue *queue, const struct slot *slot,
                    const char *bytes, uint64_t start, uint64_t end, bool carefully)
{
    const struct vb_key_user user = {.process = vb_self.id, .pd = queue->pd};
    uint64_t sge_start = 0;
    for (const struct ibv_sge *sge = slot->sges;
         sge < slot->sges + slot->sge_count && sge_start < end; sge_start += sge->length, sge++) {
        const uint64_t from = vb_max(start, sge_start);
        const uint64_t to = vb_min(end, sge_start + sge->length);
        if (from >= to) {
            continue;
        }
        struct vb_place place;
        struct vb_key_record *region =
            vb_key_follow(sge->lkey, user, sge->addr + (from - sge_start), to - from,
                          IBV_ACCESS_LOCAL_WRITE, &place);
        if (VB_UNLIKELY(region == NULL)) {
            return false;
        }
        if (VB_LIKELY(!carefully && vb_region_is_intact(region))) {
            vb_races_excuse_begin(); /* This stands for the adapter's DMA. */
            memcpy((void *)place.address, bytes + (from - start), to - from);
            vb_races_excuse_end();
        } else {
            vb_copy_to_self(place.address, bytes + (from - start), to - from);
        }
    }
    return true;
}

/* `slot` is NULL when the payload has nowhere to go. */
static void land(const struct vb_receive_queue *queue, const struct slot *slot,
                 struct vb_completion *completion, bool carefully)
{
    struct vb_completion_header *header = &completion->header;
    const enum vb_payload payload = header->marks & VB_MARK_PAYLOAD;
    if (payload == VB_PAYLOAD_PLACED) {
        return;
    }
    struct vb_stage *stage =
        payload == VB_PAYLOAD_STAGED ? &vb_self.slice->stages[completion->stage % VB_STAGES] : NULL;
    const bool lacks_route_header =
        (header->marks & VB_MARK_DATAGRAM) != 0 && (header->wc_flags & IBV_WC_GRH) == 0;
    if (slot != NULL &&
        !scatter(queue, slot, stage != NULL ? stage->bytes : completion->payload,
                 lacks_route_header ? VB_GRH_BYTES : 0, header->length, carefully)) {
        header->status = IBV_WC_LOC_PROT_ERR;
    }
    if (stage != NULL) {
        atomic_store_explicit(&stage->holder, 0, memory_order_release);
    }
}

void vb_receive_land_early(struct vb_completion *completion, VB_UNUSED void *unused)
{
    if ((completion->header.marks & VB_MARK_PAYLOAD) != VB_PAYLOAD_PLACED) {
        const struct vb_receive_queue *queue = queue_of(&completion->header);
        land(queue, slot_of(queue, &completion->header), completion, true);
        completion->header.marks &= ~VB_MARK_PAYLOAD;
    }
}

/* Middleware cycles through more buffers than a cache holds, and the next message would wait for
 * its own. The entry may be stale or half written, which costs only a wasted prefetch. GCC drops a
 * call to a function that does nothing but prefetch, unless it is inlined first. */
__attribute__((always_inline)) static inline void
warm_next_buffer(const struct vb_receive_queue *queue, uint32_t position)
{
    const struct vb_receive *next = vb_receive_at(vb_self.slice, queue->ring, position + 1);
    vb_races_excuse_begin();
    __builtin_prefetch((const void *)next->sges[0].addr, 1);
    __builtin_prefetch(slot_at(queue, next->slot), 1);
    vb_races_excuse_end();
    __builtin_prefetch(vb_receive_at(vb_self.slice, queue->ring, position + 2));
}

bool vb_receive_retire(struct vb_completion *completion, struct ibv_wc *wc)
{
    struct vb_receive_queue *queue = queue_of(&completion->header);
    struct slot *slot = slot_of(queue, &completion->header);
    land(queue, slot, completion, false);
    if (VB_UNLIKELY(slot == NULL)) {
        return false;
    }
    wc->wr_id = slot->wr_id;
    wc->status = completion->header.status;
    if (VB_UNLIKELY(wc->status != IBV_WC_SUCCESS)) {
        vb_explain_receive(&completion->header, slot->wr_id, slot->sges, slot->sge_count,
                           queue->pd);
    }

    free_slot(queue, slot, completion->header.slot);
    if ((completion->header.marks & VB_MARK_PAYLOAD) != VB_PAYLOAD_PLACED) {
        warm_next_buffer(queue, completion->header.receive_position);
    }
    return true;
}

static void mark_completed(struct vb_completion *completion, void *context)
{
    const struct vb_receive_queue *queue = context;
    const struct vb_completion_header *header = &completion->header;
    struct slot *slot = (header->marks & VB_MARK_RECEIVE) != 0 && header->queue == queue->number
                            ? slot_of(queue, header)
                            : NULL;
    if (slot != NULL) {
        slot->state = SLOT_COMPLETED;
    }
}

static void lock_and_mark(struct vb_receive_queue *queue, struct vb_cq *cq)
{
    vb_spin_lock(&cq->lock);
    vb_spin_lock(&queue->lock);
    vb_cq_each(cq, mark_completed, queue);
    vb_spin_unlock(&cq->lock);
}

void vb_receive_queue_flush(struct vb_receive_queue *queue, struct vb_cq *cq)
{
    lock_and_mark(queue, cq);
    const uint32_t head = atomic_exchange(&queue->ring->head, queue->posted);

    /* Those that senders took and died with are older than any still in the ring. */
    for (uint32_t index = 0; index < queue->slots_used; index++) {
        const struct slot *slot = slot_at(queue, index);
        if (slot->state == SLOT_POSTED && (int32_t)(slot->position - head) < 0) {
            complete_flushed(queue, index, queue->number, cq);
        }
    }
    for (uint32_t position = head; position != queue->posted; position++) {
        complete_flushed(queue, vb_receive_at(vb_self.slice, queue->ring, position)->slot,
                         queue->number, cq);
    }
    queue->flush_to = cq;
    vb_spin_unlock(&queue->lock);
}

void vb_receive_flush_one(struct vb_receive_queue *queue, uint32_t slot, uint32_t qpn,
                          struct vb_cq *cq)
{
    const struct vb_completion_header taken = {.slot = (uint16_t)slot,
                                               .receive_position = (uint16_t)(slot >> 16)};
    lock_and_mark(queue, cq);
    const struct slot *found = slot_of(queue, &taken);
    if (found != NULL && found->state == SLOT_POSTED) {
        complete_flushed(queue, taken.slot, qpn, cq);
    }
    vb_spin_unlock(&queue->lock);
}

void vb_receive_queue_reset(struct vb_receive_queue *queue)
{
    vb_spin_lock(&queue->lock);
    atomic_store(&queue->ring->head, queue->posted);
    queue->slots_used = 0;
    queue->first_free = VB_NO_SLOT;
    queue->flush_to = NULL;
    vb_spin_unlock(&queue->lock);
}
