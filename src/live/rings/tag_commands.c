#include "live/rings/tag_commands.h"

#include <errno.h>

static int post(struct vb_srq *srq, struct ibv_ops_wr *operation)
{
    struct ibv_ops_wr *refused = NULL;
    return vb_tags_post(&srq->verbs, operation, &refused);
}

static int append(struct vb_tag_indexes *indexes, struct vb_srq *srq, struct ibv_ops_wr *operation,
                  uint16_t following)
{
    operation->tm.add.recv_wr_id = indexes->next;
    const int error = post(srq, operation);
    if (error == 0) {
        indexes->handles[indexes->next] = (uint8_t)operation->tm.handle;
        indexes->indexes[operation->tm.handle] = indexes->next + 1;
        indexes->next = (uint8_t)following;
    }
    return error;
}

/* Once a message has taken the tag, its handle may have passed to another. */
static int withdraw(const struct vb_tag_indexes *indexes, struct vb_srq *srq,
                    struct ibv_ops_wr *operation, uint16_t index)
{
    operation->tm.handle = indexes->handles[index];
    if (indexes->indexes[operation->tm.handle] != index + 1) {
        operation->opcode = IBV_WR_TAG_SYNC;
        operation->wr_id |= VB_WQE_ID_REMOVES_NOTHING;
    }
    return post(srq, operation);
}

int vb_tag_command_execute(struct vb_tag_indexes *indexes, const struct vb_qp *qp,
                           struct vb_wqe *wqe)
{
    struct ibv_ops_wr *operation = &wqe->tag_operation;
    if (qp->srq == NULL || qp->srq->tags == NULL || wqe->tag_index > VB_MAX_TAGS) {
        return EINVAL;
    }
    /* A WQE has only the low 16 bits of the count of unexpected messages. */
    const uint32_t reported = qp->srq->tags->unexpected;
    operation->tm.unexpected_cnt = reported + (uint16_t)(operation->tm.unexpected_cnt - reported);
    operation->wr_id = (uint64_t)qp->number << VB_WQE_ID_QPN_SHIFT | wqe->request.wr_id;
    switch (operation->opcode) {
    case IBV_WR_TAG_ADD:
        return append(indexes, qp->srq, operation, wqe->tag_index);
    case IBV_WR_TAG_DEL:
        return withdraw(indexes, qp->srq, operation, wqe->tag_index);
    default:
        return post(qp->srq, operation);
    }
}
