/* The ibv_wr_* interface: requests are built one call at a time, and posted all or none. */
#include "live/adapter/dynamic.h"
#include "live/adapter/send_queue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct vb_qp *qp_of(struct ibv_qp_ex *qp)
{
    return VB_CONTAINER(qp, struct vb_qp, verbs);
}

static struct ibv_sge *list_of(struct ibv_send_wr *request)
{
    return (struct ibv_sge *)(request + 1);
}

static void start(struct ibv_qp_ex *qp)
{
    struct vb_send_queue *sends = &qp_of(qp)->sends;
    vb_spin_lock(&sends->lock);
    sends->batch_count = 0;
    sends->building = NULL;
    sends->batch_error = vb_object_is_ours(&qp_of(qp)->object) ? 0 : vb_reject_inherited();
}

VB_COLD static bool grow(struct vb_qp *qp)
{
    struct vb_request_store *batch = &qp->sends.batch;
    const uint32_t capacity = batch->capacity == 0 ? 1 : 2 * batch->capacity;
    char *requests = capacity <= qp->attr.cap.max_send_wr
                         ? realloc(batch->requests, capacity * qp->sends.request_bytes)
                         : NULL;
    if (requests != NULL) {
        *batch = (struct vb_request_store){requests, capacity};
    }
    return requests != NULL;
}

/* After a failure the calls go on, into a request that nobody reads. */
static struct ibv_send_wr *begin(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode)
{
    static _Thread_local struct ibv_send_wr unused;
    struct vb_send_queue *sends = &qp_of(qp)->sends;
    if (VB_UNLIKELY(sends->batch_count == sends->batch.capacity && !grow(qp_of(qp)))) {
        sends->batch_error = vb_reject(ENOMEM, "the batch has more requests than max_send_wr");
        sends->building = NULL;
        return &unused;
    }
    struct ibv_send_wr *request = vb_stored_request(qp_of(qp), &sends->batch, sends->batch_count++);
    request->wr_id = qp->wr_id;
    request->num_sge = 0;
    request->opcode = opcode;
    request->send_flags = qp->wr_flags & ~(unsigned)IBV_SEND_INLINE;
    request->wr.ud.ah = NULL;
    request->qp_type.xrc.remote_srqn = 0;
    sends->building = request;
    return request;
}

static struct ibv_send_wr *begin_rdma(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                      uint32_t rkey, uint64_t address)
{
    struct ibv_send_wr *request = begin(qp, opcode);
    request->wr.rdma.remote_addr = address;
    request->wr.rdma.rkey = rkey;
    return request;
}

static void rdma_write(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE, rkey, address);
}

static void rdma_write_imm(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, __be32 immediate)
{
    begin_rdma(qp, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address)->imm_data = immediate;
}

static void rdma_read(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address)
{
    begin_rdma(qp, IBV_WR_RDMA_READ, rkey, address);
}

static void send_plain(struct ibv_qp_ex *qp)
{
    begin(qp, IBV_WR_SEND);
}

static void send_imm(struct ibv_qp_ex *qp, __be32 immediate)
{
    begin(qp, IBV_WR_SEND_WITH_IMM)->imm_data = immediate;
}

static void send_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
    begin(qp, IBV_WR_SEND_WITH_INV)->invalidate_rkey = rkey;
}

static void local_inv(struct ibv_qp_ex *qp, uint32_t rkey)
{
    begin(qp, IBV_WR_LOCAL_INV)->invalidate_rkey = rkey;
}

static struct ibv_send_wr *begin_atomic(struct ibv_qp_ex *qp, enum ibv_wr_opcode opcode,
                                        uint32_t rkey, uint64_t address, uint64_t operand)
{
    struct ibv_send_wr *request = begin(qp, opcode);
    request->wr.atomic.remote_addr = address;
    request->wr.atomic.compare_add = operand;
    request->wr.atomic.swap = 0;
    request->wr.atomic.rkey = rkey;
    return request;
}

static void compare_and_swap(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address,
                             uint64_t compare, uint64_t swap)
{
    begin_atomic(qp, IBV_WR_ATOMIC_CMP_AND_SWP, rkey, address, compare)->wr.atomic.swap = swap;
}

static void fetch_and_add(struct ibv_qp_ex *qp, uint32_t rkey, uint64_t address, uint64_t add)
{
    begin_atomic(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, rkey, address, add);
}

static void bind_mw(struct ibv_qp_ex *qp, struct ibv_mw *mw, uint32_t rkey,
                    const struct ibv_mw_bind_info *info)
{
    struct ibv_send_wr *request = begin(qp, IBV_WR_BIND_MW);
    request->bind_mw.mw = mw;
    request->bind_mw.rkey = rkey;
    request->bind_mw.bind_info = *info;
}

/* The request that a setter adds to; NULL, with the batch failed, unless it is there and `fits`. */
static struct ibv_send_wr *current(struct ibv_qp_ex *qp, bool fits)
{
    struct vb_send_queue *sends = &qp_of(qp)->sends;
    if (VB_LIKELY(fits && sends->building != NULL)) {
        return sends->building;
    }
    if (sends->batch_error == 0) {
        sends->batch_error =
            fits ? vb_reject(EINVAL, "a setter was called before any request was begun")
                 : vb_reject(ENOMEM, "a request exceeds max_send_sge or max_inline_data");
    }
    return NULL;
}

static void set_ud_addr(struct ibv_qp_ex *qp, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
    struct ibv_send_wr *request = current(qp, true);
    if (request != NULL) {
        request->wr.ud.ah = ah;
        request->wr.ud.remote_qpn = qpn;
        request->wr.ud.remote_qkey = qkey;
    }
}

static void set_xrc_srqn(struct ibv_qp_ex *qp, uint32_t number)
{
    struct ibv_send_wr *request = current(qp, true);
    if (request != NULL) {
        request->qp_type.xrc.remote_srqn = number;
    }
}

void vb_batch_set_dc_address(struct ibv_qp_ex *qp, struct vb_dc_address address)
{
    struct ibv_send_wr *request = current(qp, true);
    if (request != NULL && !vb_request_is_local(request->opcode)) {
        vb_request_set_dc_address(request, address);
    }
}

static void set_sge_list(struct ibv_qp_ex *qp, size_t count, const struct ibv_sge *sges)
{
    struct ibv_send_wr *request = current(qp, count <= qp_of(qp)->attr.cap.max_send_sge);
    if (request != NULL) {
        for (size_t i = 0; i < count; i++) {
            list_of(request)[i] = sges[i];
        }
        request->num_sge = (int)count;
    }
}

static void set_sge(struct ibv_qp_ex *qp, uint32_t lkey, uint64_t address, uint32_t length)
{
    set_sge_list(qp, 1, &(struct ibv_sge){address, length, lkey});
}

static void set_inline_data_list(struct ibv_qp_ex *qp, size_t count,
                                 const struct ibv_data_buf *buffers)
{
    size_t room = qp_of(qp)->attr.cap.max_inline_data;
    uint32_t length = 0;
    struct ibv_send_wr *request = current(qp, true);
    for (size_t i = 0; request != NULL && i < count; i++) {
        request = current(qp, buffers[i].length <= room - length);
        if (request != NULL && buffers[i].length != 0) {
            memcpy((char *)(list_of(request) + 1) + length, buffers[i].addr, buffers[i].length);
            length += (uint32_t)buffers[i].length;
        }
    }
    if (request != NULL) {
        *list_of(request) = (struct ibv_sge){.length = length};
        request->num_sge = 1;
        request->send_flags |= IBV_SEND_INLINE;
    }
}

static void set_inline_data(struct ibv_qp_ex *qp, void *address, size_t length)
{
    set_inline_data_list(qp, 1, &(struct ibv_data_buf){address, length});
}

VB_HOT_PATH static int complete(struct ibv_qp_ex *qp)
{
    struct vb_qp *own = qp_of(qp);
    struct vb_send_queue *sends = &own->sends;
    int error = sends->batch_error;
    for (uint32_t i = 0; error == 0 && i < sends->batch_count; i++) {
        /* Pointers are set last, because growing moves the requests. */
        struct ibv_send_wr *request = vb_stored_request(own, &sends->batch, i);
        request->sg_list = list_of(request);
        if ((request->send_flags & IBV_SEND_INLINE) != 0) {
            request->sg_list->addr = (uint64_t)(request->sg_list + 1);
        }
        error = vb_send_check(own, request, i);
    }
    for (uint32_t i = 0; error == 0 && i < sends->batch_count; i++) {
        error = vb_send_submit(own, vb_stored_request(own, &sends->batch, i));
    }
    vb_spin_unlock(&sends->lock);
    return vb_verb_end("ibv_wr_complete", error);
}

static void abort_batch(struct ibv_qp_ex *qp)
{
    vb_spin_unlock(&qp_of(qp)->sends.lock);
}

void vb_qp_offer_batches(struct vb_qp *qp)
{
    struct ibv_qp_ex *verbs = &qp->verbs;
    verbs->wr_start = start;
    verbs->wr_complete = complete;
    verbs->wr_abort = abort_batch;
    verbs->wr_rdma_write = rdma_write;
    verbs->wr_rdma_write_imm = rdma_write_imm;
    verbs->wr_rdma_read = rdma_read;
    verbs->wr_send = send_plain;
    verbs->wr_send_imm = send_imm;
    verbs->wr_send_inv = send_inv;
    verbs->wr_local_inv = local_inv;
    verbs->wr_atomic_cmp_swp = compare_and_swap;
    verbs->wr_atomic_fetch_add = fetch_and_add;
    verbs->wr_bind_mw = bind_mw;
    verbs->wr_set_ud_addr = set_ud_addr;
    verbs->wr_set_xrc_srqn = set_xrc_srqn;
    verbs->wr_set_sge = set_sge;
    verbs->wr_set_sge_list = set_sge_list;
    verbs->wr_set_inline_data = set_inline_data;
    verbs->wr_set_inline_data_list = set_inline_data_list;
}
