#include "live/adapter/cq.h"

#include "live/adapter/context.h"
#include "live/adapter/domains.h"
#include "live/adapter/packets.h"
#include "live/adapter/provider_limits.h"
#include "live/adapter/qp.h"
#include "live/adapter/rings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Spare entries stand in for those that stopped producers are holding. */
    SMALLEST_RING = 64,
    TIMESTAMPS =
        IBV_WC_EX_WITH_COMPLETION_TIMESTAMP | IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
    KNOWN_FLAGS = IBV_CREATE_CQ_ATTR_SINGLE_THREADED | IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN,
};

static void release_rings(struct vb_cq_ring *ring)
{
    while (ring != NULL) {
        struct vb_cq_ring *replaced = ring->replaced;
        vb_heap_release(ring->header);
        vb_heap_release(ring->entries);
        free(ring);
        ring = replaced;
    }
}

/* As a ConnectX does, it holds a power of two and reports one less. */
static struct vb_cq_ring *make_ring(uint32_t entries)
{
    const uint32_t capacity = 1U << vb_log2_up(entries + 1);
    const uint32_t size = (uint32_t)vb_max(capacity, SMALLEST_RING);
    struct vb_cq_ring *ring = calloc(1, sizeof *ring);
    if (ring == NULL) {
        return NULL;
    }
    ring->header = vb_heap_take(sizeof(struct vb_completion_ring));
    ring->entries = vb_heap_take(vb_completion_ring_bytes(size));
    if (ring->header.offset == 0 || ring->entries.offset == 0) {
        release_rings(ring);
        return NULL;
    }
    ring->reader = (struct vb_ring_reader){vb_block_memory(ring->header),
                                           vb_block_memory(ring->entries), size - 1};
    vb_completion_ring_init(ring->reader.ring, ring->entries.offset, size, capacity);
    return ring;
}

static void install_ring(struct vb_cq *cq, struct vb_cq_ring *ring)
{
    ring->replaced = cq->ring;
    cq->ring = ring;
    cq->verbs.cqe = (int)ring->reader.ring->capacity - 1;
    atomic_store(&cq->shared->ring, ring->header.offset);
}

static void release_cq(struct vb_object *object)
{
    struct vb_cq *cq = (struct vb_cq *)object;
    if (cq->channel != NULL) {
        vb_spin_lock(&cq->channel->lock);
        vb_list_remove(&cq->channel_link);
        vb_spin_unlock(&cq->channel->lock);
        vb_events_purge(&cq->channel->events, &cq->completion_events_fetched);
        cq->channel->verbs.refcnt = (int)--cq->channel->object.users;
    }
    vb_events_purge(&object->context->events, &cq->async_events_fetched);
    vb_pd_drop(cq->parent_domain);
    release_rings(cq->ring);
    vb_heap_release(cq->block);
    free(cq->carried);
}

static int check_size(const struct vb_cq *cq, uint32_t entries)
{
    return entries == 0 ? vb_reject(EINVAL, "cqe is 0")
                        : vb_check_limit(cq->object.context, VB_LIMIT_CQE, "cqe", entries);
}

static int check_attributes(const struct vb_cq *cq, const struct ibv_cq_init_attr_ex *attr,
                            uint32_t flags)
{
    if (check_size(cq, attr->cqe) != 0 ||
        vb_check_size("comp_vector", attr->comp_vector, "the last one",
                      VB_COMPLETION_VECTORS - 1) != 0 ||
        vb_check_bits(EINVAL, "comp_mask", attr->comp_mask,
                      IBV_CQ_INIT_ATTR_MASK_FLAGS | IBV_CQ_INIT_ATTR_MASK_PD) != 0) {
        return EINVAL;
    }
    const uint64_t fields =
        IBV_WC_STANDARD_FLAGS | TIMESTAMPS |
        (vb_context_offers_tags(cq->object.context) ? IBV_WC_EX_WITH_TM_INFO : 0);
    const int error = vb_check_bits(EOPNOTSUPP, "wc_flags", attr->wc_flags, fields);
    return error != 0 ? error : vb_check_bits(EOPNOTSUPP, "flags", flags, KNOWN_FLAGS);
}

static int join_channel(struct vb_cq *cq, struct ibv_comp_channel *public)
{
    struct vb_channel *channel = VB_CONTAINER(public, struct vb_channel, verbs);
    if (!vb_object_is_ours(&channel->object) || public->context != cq->verbs.context) {
        return vb_reject(EINVAL, "the channel is of another context");
    }
    cq->channel = channel;
    cq->verbs.channel = public;
    public->refcnt = (int)++channel->object.users;
    vb_spin_lock(&channel->lock);
    vb_list_append(&channel->cqs, &cq->channel_link);
    vb_spin_unlock(&channel->lock);
    return 0;
}

static int build_cq(struct vb_cq *cq, const struct ibv_cq_init_attr_ex *attr)
{
    const uint32_t flags = (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_FLAGS) != 0 ? attr->flags : 0;
    int error = check_attributes(cq, attr, flags);
    if (error == 0 && (attr->comp_mask & IBV_CQ_INIT_ATTR_MASK_PD) != 0) {
        error = vb_pd_hold(attr->parent_domain, &cq->parent_domain);
    }
    if (error != 0) {
        return error;
    }
    cq->block = vb_heap_take(sizeof *cq->shared);
    struct vb_cq_ring *ring = cq->block.offset != 0 ? make_ring(attr->cqe) : NULL;
    if (ring == NULL) {
        return vb_reject_full_slice();
    }
    cq->shared = vb_block_memory(cq->block);
    cq->shared->object = cq;
    cq->shared->timestamps = (attr->wc_flags & TIMESTAMPS) != 0;
    cq->ignores_overrun = (flags & IBV_CREATE_CQ_ATTR_IGNORE_OVERRUN) != 0;
    install_ring(cq, ring);
    return attr->channel != NULL ? join_channel(cq, attr->channel) : 0;
}

struct ibv_cq_ex *vb_cq_create(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
    struct vb_cq *cq = vb_object_begin(context, VB_KIND_CQ, sizeof *cq, release_cq);
    if (cq == NULL) {
        return NULL;
    }
    cq->verbs.context = context;
    cq->verbs.cq_context = attr->cq_context;
    cq->verbs.handle = cq->object.handle;
    pthread_mutex_init(&cq->verbs.mutex, NULL);
    pthread_cond_init(&cq->verbs.cond, NULL);
    vb_cq_offer_extended_polling(&cq->extended);
    return vb_object_finish(&cq->object, build_cq(cq, attr)) ? &cq->extended : NULL;
}

static void count_completion(struct vb_completion *completion, void *count)
{
    *(uint32_t *)count += (completion->header.marks & VB_MARK_PURGED) == 0;
}

/* Producers move to the new ring at once; what they left in the old one is carried over. */
static int replace_ring(struct vb_cq *cq, uint32_t entries)
{
    uint32_t waiting = 0;
    vb_cq_each(cq, count_completion, &waiting);
    if (entries < waiting) {
        return vb_reject(EINVAL, "cqe is %u, and %u completions wait", entries, waiting);
    }
    const struct vb_ring_reader *old = &cq->ring->reader;
    uint32_t count = cq->carried_count;
    struct vb_completion *carried =
        aligned_alloc(_Alignof(struct vb_completion), (count + old->mask + 1) * sizeof *carried);
    struct vb_cq_ring *ring = carried != NULL ? make_ring(entries) : NULL;
    if (ring == NULL) {
        free(carried);
        return ENOMEM;
    }
    if (count != 0) {
        memcpy(carried, cq->carried + cq->carried_next, count * sizeof *carried);
    }

    install_ring(cq, ring);
    const uint64_t head = atomic_load(&old->ring->head);
    for (uint64_t ticket = head; ticket <= head + old->mask; ticket++) {
        const struct vb_completion *completion = vb_completion_seal(old, ticket);
        if (completion != NULL) {
            memcpy(&carried[count++], completion, sizeof *carried);
        }
    }
    free(cq->carried);
    cq->carried = carried;
    cq->carried_next = 0;
    cq->carried_count = count;
    return 0;
}

int vb_cq_resize(struct ibv_cq *cq, int entries)
{
    struct vb_cq *own = vb_cq_of(cq);
    if (vb_object_check(&own->object, cq->handle) != 0 || check_size(own, (uint32_t)entries) != 0) {
        return vb_verb_end("ibv_resize_cq", EINVAL);
    }
    if (vb_rings_include(own)) {
        return vb_verb_end("ibv_resize_cq",
                           vb_reject(EOPNOTSUPP, "mlx5dv_init_obj has given out its ring"));
    }
    if (1U << vb_log2_up((uint32_t)entries + 1) == (uint32_t)cq->cqe + 1) {
        return 0;
    }
    vb_control_lock();
    vb_packets_catch_up();
    vb_spin_lock(&own->lock);
    const int error = replace_ring(own, (uint32_t)entries);
    vb_spin_unlock(&own->lock);
    vb_control_unlock();
    return vb_verb_end("ibv_resize_cq", error);
}

int vb_cq_destroy(struct ibv_cq *cq)
{
    struct vb_cq *own = vb_cq_of(cq);
    const int error = vb_object_retire(&own->object, cq->handle);
    if (error == 0 && vb_object_is_ours(&own->object)) {
        vb_events_await(VB_ACKNOWLEDGEMENTS(cq, comp_events_completed),
                        own->completion_events_fetched);
        vb_events_await(VB_ACKNOWLEDGEMENTS(cq, async_events_completed), own->async_events_fetched);
        free(own);
    }
    return error;
}

int vb_cq_hold(struct ibv_cq *cq, struct vb_cq **held)
{
    if (cq == NULL) {
        return vb_reject(EINVAL, "a completion queue is missing");
    }
    if (vb_object_check(&vb_cq_of(cq)->object, cq->handle) != 0) {
        return EINVAL;
    }
    *held = vb_cq_of(cq);
    (*held)->object.users++;
    return 0;
}

void vb_cq_drop(struct vb_cq *cq)
{
    if (cq != NULL) {
        cq->object.users--;
    }
}

void vb_cqs_report_overruns(void)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_CQ)) {
        struct vb_cq *cq = VB_CONTAINER(link, struct vb_cq, object.link);
        if (atomic_load(&cq->shared->overrun) && !cq->has_overrun && !cq->ignores_overrun) {
            cq->has_overrun = true;
            vb_blame("more than %d completions waited to be polled", cq->verbs.cqe);
            vb_explain("CQ %u on %s: overrun", cq->object.handle,
                       vb_adapter_phrase(cq->object.context->adapter).text);
            const struct ibv_async_event event = {.element.cq = &cq->verbs,
                                                  .event_type = IBV_EVENT_CQ_ERR};
            vb_event_post(&cq->object.context->events,
                          (struct vb_event){event, &cq->async_events_fetched});
            vb_qps_fail_with_cq(cq);
        }
    }
}
