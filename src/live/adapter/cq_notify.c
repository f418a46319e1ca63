/* Adding completions, and the events that wake a program for them. */
#include "live/adapter/cq.h"

#include "live/adapter/packets.h"
#include "live/process/journal.h"
#include "live/shared/counters.h"

#include <errno.h>
#include <fcntl.h>

static void release_channel(struct vb_object *object)
{
    vb_event_queue_destroy(&((struct vb_channel *)object)->events);
}

struct ibv_comp_channel *vb_channel_create(struct ibv_context *context)
{
    struct vb_channel *channel =
        vb_object_begin(context, VB_KIND_CHANNEL, sizeof *channel, release_channel);
    if (channel == NULL) {
        return NULL;
    }
    const int error = vb_event_queue_init(&channel->events) ? 0 : errno;
    vb_list_init(&channel->cqs);
    channel->verbs =
        (struct ibv_comp_channel){.context = context, .fd = channel->events.descriptor};
    return vb_object_finish(&channel->object, error) ? &channel->verbs : NULL;
}

int vb_channel_destroy(struct ibv_comp_channel *channel)
{
    struct vb_object *object = &VB_CONTAINER(channel, struct vb_channel, verbs)->object;
    return vb_object_destroy(object, object->handle);
}

void vb_cq_raise_event(struct vb_cq *cq)
{
    const struct ibv_async_event event = {.element.cq = &cq->verbs};
    vb_event_post(&cq->channel->events, (struct vb_event){event, &cq->completion_events_fetched});
}

/* Disarms the queue and posts its event, provided that it has one of the `wanted` bits. */
static void fire(struct vb_cq *cq, uint32_t wanted)
{
    uint32_t arming = atomic_load(&cq->shared->arming);
    while ((arming & wanted) != 0) {
        if (atomic_compare_exchange_weak(&cq->shared->arming, &arming, 0)) {
            vb_cq_raise_event(cq);
            return;
        }
    }
}

int vb_cq_arm(struct ibv_cq *cq, int solicited_only)
{
    struct vb_cq *own = vb_cq_of(cq);
    if (!vb_object_is_ours(&own->object)) {
        return vb_verb_result(EINVAL);
    }
    if (own->channel == NULL) {
        return 0;
    }
    vb_packets_before_sleep();
    own->tail_at_arming = atomic_load(&own->ring->reader.ring->tail);
    const uint32_t wanted = solicited_only ? VB_ARMED_SOLICITED : VB_ARMED_ANY;
    uint32_t arming = 0;
    do {
        /* The previous arming's event, if the service thread has not yet got to it. */
        fire(own, VB_FIRED);
        arming = atomic_load(&own->shared->arming) & ~(uint32_t)VB_FIRED;
    } while (!atomic_compare_exchange_strong(&own->shared->arming, &arming, arming | wanted));
    /* The poll that follows only acquires, which on arm64 may pass the arming. */
    atomic_thread_fence(memory_order_seq_cst);
    return 0;
}

void vb_cqs_report_completions(void)
{
    VB_LIST_EACH (channel_link, vb_objects(VB_KIND_CHANNEL)) {
        struct vb_channel *channel = VB_CONTAINER(channel_link, struct vb_channel, object.link);
        VB_LIST_EACH (link, &channel->cqs) {
            fire(VB_CONTAINER(link, struct vb_cq, channel_link), VB_FIRED);
        }
    }
}

/* A real adapter completes a burst over time, so a program that polls once for each event gets
 * more of them. Here the burst is over at once, and that program would sleep for ever. */
static void fire_for_leftovers(struct vb_channel *channel)
{
    vb_spin_lock(&channel->lock);
    VB_LIST_EACH (link, &channel->cqs) {
        struct vb_cq *cq = VB_CONTAINER(link, struct vb_cq, channel_link);
        /* The producer of a later completion is about to fire, which would make two events. */
        if ((atomic_load(&cq->shared->arming) & VB_ARMED_ANY) != 0 && vb_cq_holds_completions(cq) &&
            atomic_load(&cq->ring->reader.ring->head) < cq->tail_at_arming) {
            if ((fcntl(channel->verbs.fd, F_GETFL) & O_NONBLOCK) == 0) {
                fire(cq, VB_ARMED_ANY);
            }
            break;
        }
    }
    vb_spin_unlock(&channel->lock);
}

int vb_channel_fetch(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **cq_context)
{
    struct vb_channel *own = VB_CONTAINER(channel, struct vb_channel, verbs);
    if (!vb_object_is_ours(&own->object)) {
        errno = EINVAL;
        return -1;
    }
    if (atomic_load_explicit(&own->events.count, memory_order_relaxed) == 0) {
        fire_for_leftovers(own);
    }
    struct ibv_async_event event;
    if (!vb_event_fetch(&own->events, &event)) {
        return -1;
    }
    /* The wait may have been in the program's own poll(), so all since its last call counts as one.
     */
    if (vb_is_recording) {
        vb_journal_leave();
    }
    *cq = event.element.cq;
    *cq_context = event.element.cq->cq_context;
    return 0;
}

/* Only the owner disarms, so a producer that dies here leaves the event to the next one. */
__attribute__((noinline)) static void notify(struct vb_cq_address to, uint32_t wanted)
{
    if ((atomic_load(&to.cq->arming) & VB_WATCHED) != 0) {
        atomic_fetch_and(&to.cq->arming, ~(uint32_t)VB_WATCHED);
        vb_process_alert(to.owner, VB_ATTEND_TIMERS);
    }
    if (to.owner == vb_self.record) {
        fire(to.cq->object, wanted);
        return;
    }
    uint32_t arming = atomic_load(&to.cq->arming);
    while ((arming & wanted) != 0) {
        if (atomic_compare_exchange_weak(&to.cq->arming, &arming, arming | VB_FIRED)) {
            vb_process_alert(to.owner, VB_ATTEND_COMPLETIONS);
            return;
        }
    }
}

VB_COLD static void count_error(struct vb_completion_header header)
{
    static const struct {
        enum vb_transport_counter counter;
        bool receive;
        enum ibv_wc_status status;
    } kinds[] = {
        {VB_COUNT_REQ_CQE_FLUSH_ERROR, false, IBV_WC_WR_FLUSH_ERR},
        {VB_COUNT_REQ_REMOTE_ACCESS_ERRORS, false, IBV_WC_REM_ACCESS_ERR},
        {VB_COUNT_REQ_REMOTE_INVALID_REQUEST, false, IBV_WC_REM_INV_REQ_ERR},
        {VB_COUNT_RESP_CQE_FLUSH_ERROR, true, IBV_WC_WR_FLUSH_ERR},
        {VB_COUNT_RESP_LOCAL_LENGTH_ERROR, true, IBV_WC_LOC_LEN_ERR},
    };
    const uint32_t adapter = vb_qp_record(vb_self.arena, header.qpn)->adapter;
    const bool receive = (header.marks & VB_MARK_RECEIVE) != 0;
    vb_count_event(vb_self.arena, adapter,
                   receive ? VB_COUNT_RESP_CQE_ERROR : VB_COUNT_REQ_CQE_ERROR, 1);
    for (size_t i = 0; i < VB_COUNT(kinds); i++) {
        if (kinds[i].receive == receive && kinds[i].status == header.status) {
            vb_count_event(vb_self.arena, adapter, kinds[i].counter, 1);
        }
    }
}

bool vb_cq_complete(struct vb_cq_address to, const struct vb_completion_draft *draft,
                    bool solicited)
{
    if (VB_UNLIKELY(draft->header.status != IBV_WC_SUCCESS)) {
        count_error(draft->header);
    }
    if (VB_UNLIKELY(!vb_completion_add(vb_self.arena, to.slice, to.cq, vb_self.id, draft))) {
        if (!atomic_exchange(&to.cq->overrun, true)) {
            vb_process_alert(to.owner, VB_ATTEND_QUEUES);
        }
        return false;
    }
    if (VB_UNLIKELY(atomic_load(&to.cq->arming) != 0)) {
        const bool urgent = solicited || draft->header.status != IBV_WC_SUCCESS;
        notify(to, VB_ARMED_ANY | (urgent ? VB_ARMED_SOLICITED : 0));
    }
    return true;
}
