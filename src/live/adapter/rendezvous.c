/* The adapter's part in a matched rendezvous: it reads the data into the tagged buffer, and tells
 * the sender. Both are ordinary requests, so they take whichever path the queue pair does. */
#include "live/adapter/tags.h"

#include "live/adapter/numbers.h"
#include "live/adapter/send_queue.h"

#include <endian.h>

void vb_rendezvous_take_send_queue(struct vb_qp *qp)
{
    /* A tag is in use until both of its requests have ended, so this is never full. */
    qp->attr.cap.max_send_wr = 1U << vb_log2_up(2 * VB_MAX_TAGS);
    qp->attr.cap.max_inline_data =
        (uint32_t)vb_max(qp->attr.cap.max_inline_data, sizeof(struct vb_rendezvous_headers));
    qp->sends.signals_all = false;
    qp->sends.is_adapters = true;
}

/* A request's id is the tag's position above its index. */
static void end_receive(const struct vb_srq *srq, uint32_t qpn, uint64_t id,
                        enum ibv_wc_status status)
{
    const struct vb_rendezvous_headers *headers = &srq->tags->list->tags[(uint32_t)id].rendezvous;
    const struct vb_tagged_outcome outcome = {0};
    const struct vb_completion_draft draft = {
        .header = {.queue = srq->tags->buffers.number,
                   .qpn = qpn,
                   .length = be32toh(headers->data.len),
                   .slot = (uint16_t)id,
                   .receive_position = (uint16_t)(id >> 32),
                   .status = (uint8_t)status,
                   .opcode = IBV_WC_TM_RECV,
                   .wc_flags = status == IBV_WC_SUCCESS ? IBV_WC_TM_DATA_VALID : 0,
                   .marks = VB_MARK_RECEIVE | VB_MARK_TAGGED},
        .body = &outcome,
        .body_length = sizeof outcome};
    vb_cq_complete(vb_cq_address(srq->cq), &draft, false);
}

/* After a failed read, the poll finds the receive gone and drops the flushed FIN's completion. */
void vb_rendezvous_complete(struct vb_qp *qp, const struct ibv_send_wr *request,
                            enum ibv_wc_status status)
{
    end_receive(qp->srq, qp->number, request->wr_id, status);
}

static bool fetch(struct vb_qp *qp, const struct vb_tag *tag, uint64_t id)
{
    struct vb_rendezvous_headers headers = tag->rendezvous;
    headers.tag.opcode = IBV_TMH_FIN;
    struct ibv_sge data = tag->buffer.sge;
    data.length = (uint32_t)vb_min(data.length, be32toh(headers.data.len));
    const struct ibv_send_wr read = {
        .wr_id = id,
        .sg_list = &data,
        .num_sge = 1,
        .opcode = IBV_WR_RDMA_READ,
        .wr.rdma = {be64toh(headers.data.va), be32toh(headers.data.rkey)}};
    const struct ibv_send_wr finish = {
        .wr_id = id,
        .sg_list = &(struct ibv_sge){(uint64_t)&headers, sizeof headers, 0},
        .num_sge = 1,
        .opcode = IBV_WR_SEND,
        .send_flags = IBV_SEND_INLINE | IBV_SEND_FENCE | IBV_SEND_SIGNALED};
    vb_spin_lock(&qp->sends.lock);
    const bool is_posted = vb_qp_state(qp) >= IBV_QPS_RTR &&
                           qp->sends.posted - qp->sends.executed + 2 <= qp->attr.cap.max_send_wr &&
                           vb_send_submit(qp, &read) == 0 && vb_send_submit(qp, &finish) == 0;
    vb_spin_unlock(&qp->sends.lock);
    return is_posted;
}

void vb_rendezvous_start(struct vb_srq *srq)
{
    for (uint32_t index = 0; index < srq->tags->buffers.depth; index++) {
        struct vb_tag *tag = &srq->tags->list->tags[index];
        const uint32_t qpn =
            atomic_load(&tag->fetching_qpn) != 0 ? atomic_exchange(&tag->fetching_qpn, 0) : 0;
        if (qpn == 0) {
            continue;
        }
        const uint64_t id = (uint64_t)tag->buffer.position << 32 | index;
        struct vb_qp *qp = vb_numbered(qpn)->qp;
        if (qp == NULL || qp->number != qpn || qp->srq != srq || !fetch(qp, tag, id)) {
            end_receive(srq, qpn, id, IBV_WC_WR_FLUSH_ERR);
        }
    }
}
