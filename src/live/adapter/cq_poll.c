/* Taking completions. A poll is also this process's chance to help its peers. */
#include "live/adapter/cq.h"

#include "live/adapter/idle.h"
#include "live/adapter/numbers.h"
#include "live/adapter/packets.h"
#include "live/adapter/recording.h"
#include "live/adapter/stalled.h"
#include "live/adapter/tags.h"
#include "live/memory/help.h"
#include "transport/syndrome.h"

#include <errno.h>

bool vb_cq_holds_completions(struct vb_cq *cq)
{
    return vb_completion_may_wait(&atomic_load_explicit(&cq->ring, memory_order_acquire)->reader) ||
           atomic_load_explicit(&cq->carried_count, memory_order_relaxed) != 0;
}

static bool retire_send(const struct vb_completion *completion, struct ibv_wc *wc)
{
    struct vb_qp *qp = vb_numbered(completion->header.qpn)->qp;
    if (VB_UNLIKELY(qp == NULL || qp->number != completion->header.qpn)) {
        return false;
    }
    /* As on hardware, slots come free only now, however early the bytes moved. */
    atomic_store_explicit(&qp->sends.retired, completion->header.send_position + 1,
                          memory_order_release);
    wc->wr_id = completion->wr_id;
    return true;
}

static void describe_sender(const struct vb_completion *completion, struct ibv_wc *wc)
{
    const struct vb_qp *qp = vb_numbered(completion->header.qpn)->qp;
    if ((completion->header.marks & VB_MARK_SOURCE) != 0) {
        wc->src_qp = completion->source.qpn;
        wc->slid = completion->source.lid;
        wc->dlid_path_bits = completion->source.path_bits;
        wc->sl = completion->source.sl;
    } else if (qp != NULL) {
        wc->slid = qp->attr.ah_attr.dlid;
        wc->sl = qp->attr.ah_attr.sl;
    }
}

/* False when the completion's queue has gone, so that there is nothing to show. */
static bool consume_plain(struct vb_completion *completion, struct ibv_wc *wc)
{
    const struct vb_completion_header *header = &completion->header;
    const bool receive = (header->marks & VB_MARK_RECEIVE) != 0;
    *wc = (struct ibv_wc){
        .status = header->status,
        .opcode = header->opcode,
        .byte_len = header->length,
        .imm_data = receive ? header->immediate : 0,
        .qp_num = header->qpn,
        .wc_flags = header->wc_flags,
    };
    if (!(receive ? vb_receive_retire(completion, wc) : retire_send(completion, wc))) {
        return false;
    }
    if (receive) {
        describe_sender(completion, wc);
    }
    if (VB_UNLIKELY(wc->status != IBV_WC_SUCCESS)) {
        wc->vendor_err = vb_vendor_error(wc->status, receive);
        if (wc->status == IBV_WC_WR_FLUSH_ERR) {
            vb_qp_explain_flush(vb_numbered(header->qpn)->qp);
        }
    } else if (VB_UNLIKELY(vb_is_recording)) {
        vb_record_completion(completion);
    }
    return true;
}

VB_COLD static bool consume_tagged(struct vb_cq *cq, struct vb_completion *completion,
                                   struct ibv_wc *wc)
{
    const struct vb_completion_header *header = &completion->header;
    if ((header->marks & VB_MARK_RECEIVE) == 0) {
        *wc = (struct ibv_wc){.status = header->status,
                              .opcode = header->opcode,
                              .qp_num = header->qpn,
                              .wc_flags = header->wc_flags};
    } else if (!consume_plain(completion, wc)) {
        return false;
    }
    vb_tags_consume(cq, completion, wc);
    return true;
}

static bool consume(struct vb_cq *cq, struct vb_completion *completion, struct ibv_wc *wc)
{
    const unsigned marks = completion->header.marks;
    if (VB_UNLIKELY((marks & (VB_MARK_PURGED | VB_MARK_TAGGED)) != 0)) {
        return (marks & VB_MARK_PURGED) == 0 && consume_tagged(cq, completion, wc);
    }
    return consume_plain(completion, wc);
}

/* The caller holds the lock. */
VB_HOT_PATH static int take(struct vb_cq *cq, int most, struct ibv_wc *completions,
                            struct vb_completion_stamp *stamp)
{
    const struct vb_ring_reader *reader =
        &atomic_load_explicit(&cq->ring, memory_order_relaxed)->reader;
    uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_relaxed);
    int count = 0;
    while (count < most) {
        struct vb_completion *completion = NULL;
        if (VB_UNLIKELY(atomic_load_explicit(&cq->carried_count, memory_order_relaxed) != 0)) {
            completion = &cq->carried[cq->carried_next++];
            cq->carried_count--;
        } else if ((completion = vb_completion_find(reader, &head)) != NULL) {
            head++;
        } else {
            break;
        }
        if (cq->shared->timestamps) {
            *stamp = (struct vb_completion_stamp){completion->time_ns, completion->header.marks};
        }
        count += consume(cq, completion, &completions[count]);
    }
    atomic_store_explicit(&reader->ring->head, head, memory_order_release);
    return count;
}

bool vb_cq_take(struct vb_cq *cq, struct ibv_wc *wc, struct vb_completion_stamp *stamp)
{
    return take(cq, 1, wc, stamp) != 0;
}

/* False when there is nothing to take. */
static bool begin_poll(struct vb_cq *cq)
{
    if (VB_UNLIKELY(vb_is_recording)) {
        vb_journal_enter(true);
    }
    bool helped = vb_help_peers();
    helped |= vb_packets_poll();
    if (VB_UNLIKELY(helped && vb_is_recording)) {
        vb_journal_leave();
    }
    vb_stalled_retry_early();
    if (!vb_cq_holds_completions(cq)) {
        if (helped) {
            vb_idle_reset();
            return false;
        }
        /* Having given way it looks again, because "nothing" must be fresh news: libfabric goes on
         * to see the peer's disconnect, and would destroy the queue pair with its last message. */
        if (!vb_idle_step() || !vb_cq_holds_completions(cq)) {
            return false;
        }
    }
    vb_spin_lock(&cq->lock);
    return true;
}

/* An entry that a descheduled producer has yet to finish is as good a reason to give way. */
static void end_poll(struct vb_cq *cq, bool found)
{
    vb_spin_unlock(&cq->lock);
    if (found) {
        vb_packets_end_poll();
        vb_idle_reset();
    } else {
        vb_idle_step();
    }
}

int vb_cq_poll(struct ibv_cq *cq, int most, struct ibv_wc *completions)
{
    struct vb_cq *own = vb_cq_of(cq);
    if (VB_UNLIKELY(!vb_object_is_ours(&own->object))) {
        return -vb_verb_end("ibv_poll_cq", vb_reject_inherited());
    }
    if (!begin_poll(own)) {
        return 0;
    }
    const int count = take(own, most, completions, &own->current_stamp);
    end_poll(own, count != 0);
    return count;
}

void vb_cq_each(struct vb_cq *cq, vb_completion_visitor *visit, void *context)
{
    for (uint32_t i = 0; i < cq->carried_count; i++) {
        visit(&cq->carried[cq->carried_next + i], context);
    }
    const struct vb_ring_reader *reader = &cq->ring->reader;
    struct vb_completion *completion = NULL;
    for (uint64_t ticket = atomic_load(&reader->ring->head);
         (completion = vb_completion_find(reader, &ticket)) != NULL; ticket++) {
        visit(completion, context);
    }
}

static void purge_if_of(struct vb_completion *completion, void *context)
{
    const uint32_t number = *(const uint32_t *)context;
    struct vb_completion_header *header = &completion->header;
    if (header->qpn != number && header->queue != number) {
        return;
    }
    if ((header->marks & (VB_MARK_RECEIVE | VB_MARK_PURGED)) == VB_MARK_RECEIVE) {
        struct ibv_wc unseen;
        vb_receive_land_early(completion, NULL);
        vb_receive_retire(completion, &unseen);
    }
    header->marks = VB_MARK_PURGED;
}

void vb_cq_purge(struct vb_cq *cq, uint32_t number)
{
    if (cq == NULL) {
        return;
    }
    vb_spin_lock(&cq->lock);
    vb_cq_each(cq, purge_if_of, &number);

    /* Purged entries at the front give their room back now, since no poll may ever come. */
    const struct vb_ring_reader *reader = &cq->ring->reader;
    uint64_t head = atomic_load(&reader->ring->head);
    for (const struct vb_completion *completion = NULL;
         (completion = vb_completion_find(reader, &head)) != NULL &&
         completion->header.marks == VB_MARK_PURGED;) {
        head++;
    }
    atomic_store(&reader->ring->head, head);
    vb_spin_unlock(&cq->lock);
}

void vb_cqs_land_payloads(void)
{
    VB_LIST_EACH (link, vb_objects(VB_KIND_CQ)) {
        struct vb_cq *cq = VB_CONTAINER(link, struct vb_cq, object.link);
        vb_spin_lock(&cq->lock);
        vb_cq_each(cq, vb_receive_land_early, NULL);
        vb_spin_unlock(&cq->lock);
    }
}

static int next_poll(struct ibv_cq_ex *cq)
{
    struct vb_cq *own = vb_cq_of_extended(cq);
    if (take(own, 1, &own->current, &own->current_stamp) == 0) {
        /* A program may wait in this call, which must then do what any poll does. */
        vb_help_peers();
        vb_idle_step();
        return ENOENT;
    }
    cq->wr_id = own->current.wr_id;
    cq->status = own->current.status;
    return 0;
}

static int start_poll(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr)
{
    struct vb_cq *own = vb_cq_of_extended(cq);
    if (attr->comp_mask != 0 || !vb_object_is_ours(&own->object)) {
        return EINVAL;
    }
    if (!begin_poll(own)) {
        return ENOENT;
    }
    const int error = next_poll(cq);
    if (error != 0) {
        end_poll(own, false);
    }
    return error;
}

static void finish_poll(struct ibv_cq_ex *cq)
{
    end_poll(vb_cq_of_extended(cq), true);
}

void vb_cq_offer_extended_polling(struct ibv_cq_ex *cq)
{
    cq->start_poll = start_poll;
    cq->next_poll = next_poll;
    cq->end_poll = finish_poll;
    vb_cq_offer_fields(cq);
}
