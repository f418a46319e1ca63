#include "live/adapter/tags.h"

#include "live/adapter/numbers.h"
#include "live/adapter/provider_limits.h"

#include <errno.h>
#include <stdlib.h>

int vb_tags_create(struct vb_srq *srq, struct ibv_tm_cap size)
{
    if (size.max_num_tags == 0 || size.max_ops == 0) {
        return vb_reject(EINVAL, "max_num_tags and max_ops must be at least 1");
    }
    if (vb_check_size("max_num_tags", size.max_num_tags, "the limit", VB_MAX_TAGS) != 0 ||
        vb_check_size("max_ops", size.max_ops, "the limit", VB_MAX_TAG_OPERATIONS) != 0) {
        return EINVAL;
    }
    struct vb_tags *tags = calloc(1, sizeof *tags);
    srq->tags = tags;
    if (tags == NULL ||
        (tags->record = vb_number_take(VB_TYPE_SRQ, srq->object.context->adapter)) == NULL) {
        return ENOMEM;
    }
    const uint32_t number = atomic_load(&tags->record->number);
    tags->block = vb_heap_take(sizeof *tags->list + VB_MAX_TAGS * sizeof(struct vb_tag));
    if (tags->block.offset == 0 ||
        !vb_receive_queue_init(&tags->buffers, number, srq->pd->id, size.max_num_tags, 1)) {
        return vb_reject_full_slice();
    }
    tags->list = vb_block_memory(tags->block);
    tags->list->number = number;
    tags->list->size = size.max_num_tags;
    tags->most_operations = 1U << vb_log2_up(size.max_ops);
    return 0;
}

void vb_tags_destroy(struct vb_srq *srq)
{
    struct vb_tags *tags = srq->tags;
    if (tags == NULL) {
        return;
    }
    if (tags->record != NULL) {
        vb_cq_purge(srq->cq, atomic_load(&tags->record->number));
        vb_number_return(tags->record);
    }
    vb_receive_queue_destroy(&tags->buffers);
    vb_heap_release(tags->block);
    free(tags);
}

static int add(struct vb_tags *tags, struct ibv_ops_wr *request)
{
    const struct ibv_recv_wr receive = {.wr_id = request->tm.add.recv_wr_id,
                                        .sg_list = request->tm.add.sg_list,
                                        .num_sge = request->tm.add.num_sge};
    struct vb_tagged_buffer buffer = {.wr_id = receive.wr_id, .position = tags->buffers.posted};
    const int error = vb_receive_reserve(&tags->buffers, &receive, &request->tm.handle);
    if (error != 0) {
        return error;
    }
    if (receive.num_sge != 0) {
        buffer.sge = *receive.sg_list;
    }
    vb_tag_list_add(tags->list, request->tm.handle, request->tm.add.tag, request->tm.add.mask,
                    buffer);
    return 0;
}

static enum ibv_wc_status withdraw(struct vb_tags *tags, uint32_t handle)
{
    if (!vb_tag_list_remove(tags->list, handle)) {
        return IBV_WC_TM_ERR;
    }
    vb_receive_withdraw(&tags->buffers, handle);
    return IBV_WC_SUCCESS;
}

static int carry_out(struct vb_tags *tags, struct ibv_ops_wr *request,
                     struct vb_completion_header *header)
{
    switch (request->opcode) {
    case IBV_WR_TAG_ADD:
        header->opcode = IBV_WC_TM_ADD;
        return add(tags, request);
    case IBV_WR_TAG_DEL:
        if (request->tm.handle >= tags->buffers.depth) {
            return vb_reject(EINVAL, "handle %u names no tag", request->tm.handle);
        }
        header->opcode = IBV_WC_TM_DEL;
        header->status = (uint8_t)withdraw(tags, request->tm.handle);
        return 0;
    case IBV_WR_TAG_SYNC:
        header->opcode = IBV_WC_TM_SYNC;
        return 0;
    default:
        return vb_reject(EINVAL, "opcode %u is not supported", request->opcode);
    }
}

static int post_one(struct vb_srq *srq, struct ibv_ops_wr *request)
{
    struct vb_tags *tags = srq->tags;
    if (tags->operations_posted - atomic_load(&tags->operations_retired) >= tags->most_operations) {
        return vb_reject(ENOMEM,
                         "%u operations are outstanding, and each is until a signalled one's "
                         "completion has been polled",
                         tags->most_operations);
    }
    const struct vb_tagged_outcome outcome = {.wr_id = request->wr_id};
    struct vb_completion_draft draft = {.header = {.queue = srq->receives.number,
                                                   .qpn = srq->receives.number,
                                                   .send_position = tags->operations_posted,
                                                   .marks = VB_MARK_TAGGED},
                                        .body = &outcome,
                                        .body_length = sizeof outcome};
    const int error = carry_out(tags, request, &draft.header);
    if (error != 0) {
        return error;
    }
    tags->operations_posted++;
    if ((request->flags & IBV_OPS_TM_SYNC) != 0) {
        tags->unexpected = request->tm.unexpected_cnt;
    }
    if (!vb_tag_list_report(tags->list, tags->unexpected, tags->buffers.posted)) {
        draft.header.wc_flags = IBV_WC_TM_SYNC_REQ;
    }
    if ((request->flags & IBV_OPS_SIGNALED) != 0) {
        vb_cq_complete(vb_cq_address(srq->cq), &draft, false);
    }
    return 0;
}

int vb_tags_post(struct ibv_srq *srq, struct ibv_ops_wr *request, struct ibv_ops_wr **refused)
{
    struct vb_srq *own = vb_srq_of(srq);
    int error = vb_object_check(&own->object, srq->handle);
    if (error == 0 && own->tags == NULL) {
        error = vb_reject(EINVAL, "the queue is not of type IBV_SRQT_TM");
    }
    if (error == 0) {
        vb_spin_lock(&own->tags->lock);
        while (request != NULL && (error = post_one(own, request)) == 0) {
            request = request->next;
        }
        vb_spin_unlock(&own->tags->lock);
    }
    if (error != 0) {
        *refused = request;
    }
    return vb_verb_end("ibv_post_srq_ops", error);
}

static void retire_operation(const struct vb_completion *completion)
{
    const struct vb_completion_header *header = &completion->header;
    struct vb_receive_queue *receives = vb_numbered(header->queue)->receives;
    if (receives != NULL && receives->number == header->queue) {
        struct vb_tags *tags = VB_CONTAINER(receives, struct vb_srq, receives)->tags;
        atomic_store(&tags->operations_retired, header->send_position + 1);
    }
    if (header->status == IBV_WC_TM_ERR) {
        vb_blame("a message has matched the tag, or it has been deleted already");
        vb_explain("tag deletion with wr_id %ju: TM error", (uintmax_t)completion->tagged.wr_id);
    }
}

__attribute__((noinline)) void
vb_tags_consume(struct vb_cq *cq, const struct vb_completion *completion, struct ibv_wc *wc)
{
    const struct vb_tagged_outcome *outcome = &completion->tagged;
    cq->current_tag = (struct ibv_wc_tm_info){.tag = outcome->tag, .priv = outcome->context};
    if ((completion->header.marks & VB_MARK_RECEIVE) == 0) {
        wc->wr_id = outcome->wr_id;
    }
    if (wc->opcode != IBV_WC_TM_RECV && wc->opcode != IBV_WC_TM_NO_TAG) {
        retire_operation(completion);
    } else if (outcome->is_unfetched && wc->status == IBV_WC_SUCCESS) {
        wc->status = IBV_WC_TM_RNDV_INCOMPLETE;
    }
}
