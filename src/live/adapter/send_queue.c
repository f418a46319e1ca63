#include "live/adapter/send_queue.h"

#include "live/adapter/backlog.h"
#include "live/adapter/deliver.h"
#include "live/adapter/diagnosis.h"
#include "live/adapter/diversion.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/recording.h"
#include "live/adapter/tags.h"
#include "live/adapter/window.h"
#include "transport/names.h"

#include <errno.h>
#include <inttypes.h>

static const uint8_t completion_opcodes[] = {
    [IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
    [IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
    [IBV_WR_SEND] = IBV_WC_SEND,
    [IBV_WR_SEND_WITH_IMM] = IBV_WC_SEND,
    [IBV_WR_SEND_WITH_INV] = IBV_WC_SEND,
    [IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
    [IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
    [IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
    [IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
    [IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
};

__attribute__((noinline)) struct vb_outcome vb_send_execute(struct vb_qp *qp,
                                                            const struct ibv_send_wr *request)
{
    /* A ConnectX takes an opcode that the transport lacks, and fails it in its turn. */
    if (VB_UNLIKELY((qp->sends.opcodes >> request->opcode & 1) == 0)) {
        return (struct vb_outcome){.status = IBV_WC_LOC_QP_OP_ERR};
    }
    if (VB_UNLIKELY(vb_request_is_local(request->opcode))) {
        const struct vb_key_user user = {vb_self.id, qp->pd_id, qp->number};
        return (struct vb_outcome){.status =
                                       request->opcode == IBV_WR_BIND_MW
                                           ? vb_window_bind(request, user)
                                           : vb_window_invalidate(request->invalidate_rkey, user)};
    }
    struct vb_visitor *visitor = vb_visitor();
    if (VB_UNLIKELY(visitor == NULL)) {
        return (struct vb_outcome){.status = IBV_WC_GENERAL_ERR};
    }
    return qp->type == IBV_QPT_UD ? vb_request_datagram(qp, request, visitor)
                                  : vb_request_connected(qp, request, visitor);
}

VB_HOT_PATH void vb_send_complete(struct vb_qp *qp, const struct ibv_send_wr *request,
                                  struct vb_outcome outcome)
{
    if (VB_UNLIKELY(qp->sends.is_adapters)) {
        vb_rendezvous_complete(qp, request, outcome.status);
        return;
    }
    const bool immediate =
        request->opcode == IBV_WR_SEND_WITH_IMM || request->opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
    const struct vb_completion_draft draft = {
        .header = {.queue = qp->number,
                   .qpn = qp->number,
                   .length = outcome.length,
                   .send_position = qp->sends.executed,
                   .status = (uint8_t)outcome.status,
                   .opcode = completion_opcodes[request->opcode],
                   .wc_flags = immediate ? IBV_WC_WITH_IMM : 0},
        .body = &request->wr_id,
        .body_length = sizeof request->wr_id,
    };
    vb_cq_complete(vb_cq_address(qp->send_cq), &draft, false);
}

VB_COLD static void fail(struct vb_qp *qp, const struct ibv_send_wr *request,
                         struct vb_outcome outcome)
{
    /* An unreliable queue pair goes on receiving. */
    const bool fatal = vb_qp_type_is_reliable(qp->type) || vb_qp_state(qp) == IBV_QPS_ERR;
    vb_explain_request(qp, request, outcome.status);
    vb_qp_note_failure(qp, "an earlier request of its own failed");
    /* First, so that whoever polls the error finds the queue pair failed. */
    vb_qp_set_state(qp, fatal ? IBV_QPS_ERR : IBV_QPS_SQE);
    vb_send_complete(qp, request, outcome);
    qp->sends.executed++;
    if (fatal) {
        vb_qp_enter_error(qp);
    } else {
        vb_backlog_flush(qp);
    }
}

static inline void succeed(struct vb_qp *qp, const struct ibv_send_wr *request, uint32_t length)
{
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0 || qp->sends.signals_all) {
        vb_send_complete(qp, request, (struct vb_outcome){IBV_WC_SUCCESS, length});
    }
    qp->sends.executed++;
}

VB_COLD static void end_unusually(struct vb_qp *qp, const struct ibv_send_wr *request,
                                  struct vb_outcome outcome)
{
    if (outcome.status != VB_RENDEZVOUS_BEGUN) {
        fail(qp, request, outcome);
        return;
    }
    succeed(qp, request, outcome.length);
    vb_process_alert(qp->route.target.visit.peer->record, VB_ATTEND_QUEUES);
}

void vb_send_finish(struct vb_qp *qp, const struct ibv_send_wr *request, struct vb_outcome outcome)
{
    if (VB_UNLIKELY(outcome.status != IBV_WC_SUCCESS)) {
        end_unusually(qp, request, outcome);
    } else {
        succeed(qp, request, outcome.length);
    }
}

static inline int submit(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    if (VB_UNLIKELY(vb_has_backlog(qp) || vb_qp_state(qp) != IBV_QPS_RTS ||
                    qp->sends.pacer != NULL || qp->sends.by_packets)) {
        return vb_backlog_add(qp, request, IBV_WC_SUCCESS);
    }
    const bool is_done = request->num_sge == 1 && vb_request_by_shortcut(qp, request);
    if (!is_done && vb_packets_are_due(qp, request) && vb_backlog_divert(qp)) {
        return vb_backlog_add(qp, request, IBV_WC_SUCCESS);
    }
    const struct vb_outcome outcome =
        is_done ? (struct vb_outcome){IBV_WC_SUCCESS, request->sg_list->length}
                : vb_send_execute(qp, request);
    if (VB_UNLIKELY(vb_outcome_must_wait(outcome))) {
        return vb_backlog_add(qp, request, outcome.status);
    }
    qp->sends.posted++;
    vb_send_finish(qp, request, outcome);
    return 0;
}

__attribute__((noinline)) static int submit_recorded(struct vb_qp *qp,
                                                     const struct ibv_send_wr *request)
{
    /* A short copy takes no longer than a real driver's post would. */
    const bool is_long = vb_record_request(qp, request) > VB_INLINE_PAYLOAD;
    const int error = submit(qp, request);
    if (is_long) {
        vb_journal_leave();
    }
    return error;
}

int vb_send_submit(struct vb_qp *qp, const struct ibv_send_wr *request)
{
    return VB_UNLIKELY(vb_is_recording) ? submit_recorded(qp, request) : submit(qp, request);
}

static int check_bind(const struct ibv_send_wr *request)
{
    const struct ibv_mw_bind_info *info = &request->bind_mw.bind_info;
    return request->bind_mw.mw == NULL || (info->mr == NULL && info->length != 0)
               ? vb_reject(EINVAL, "a bind needs a window, and a region unless its length is 0")
               : 0;
}

static bool lacks_address(const struct vb_qp *qp, const struct ibv_send_wr *request)
{
    return qp->type == IBV_QPT_UD
               ? request->wr.ud.ah == NULL
               : vb_request_is_dynamic(qp, request) && vb_request_dc_address(request).number == 0;
}

VB_COLD static int reject_state(const struct vb_qp *qp)
{
    return qp->sends.opcodes == 0
               ? vb_reject(EINVAL, "QP %#x has no send queue", qp->number)
               : vb_reject(EINVAL, "QP %#x is in state %s, and sends only from RTS on", qp->number,
                           vb_qp_state_name(vb_qp_state(qp)));
}

VB_COLD static int reject_overflow(const struct vb_qp *qp)
{
    return vb_reject(ENOMEM,
                     "the send queue of QP %#x is full: it has %u slots, and a slot is free only "
                     "once a signalled request's completion has been polled",
                     qp->number, qp->sends.slots);
}

int vb_send_check(const struct vb_qp *qp, const struct ibv_send_wr *request, uint32_t ahead)
{
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    if (VB_UNLIKELY((unsigned)request->opcode >= VB_COUNT(completion_opcodes))) {
        return vb_reject(EINVAL, "opcode %u is not supported", request->opcode);
    }
    if (VB_UNLIKELY(qp->sends.opcodes == 0 || vb_qp_state(qp) < IBV_QPS_RTS)) {
        return reject_state(qp);
    }
    if (VB_UNLIKELY(qp->type >= IBV_QPT_UD && lacks_address(qp, request))) {
        return vb_reject(EINVAL, "a request on QP %#x needs an address", qp->number);
    }
    const uint32_t retired = atomic_load_explicit(&qp->sends.retired, memory_order_acquire);
    if (VB_UNLIKELY(qp->sends.posted + ahead - retired >= qp->sends.slots)) {
        return reject_overflow(qp);
    }
    if (VB_UNLIKELY((uint32_t)request->num_sge > cap->max_send_sge)) {
        return vb_reject(ENOMEM, "num_sge is %d, and max_send_sge is %u", request->num_sge,
                         cap->max_send_sge);
    }
    if (vb_request_has_inline_data(request)) {
        const uint64_t length = vb_request_length(request);
        return length > cap->max_inline_data
                   ? vb_reject(ENOMEM, "it has %" PRIu64 " bytes inline, and max_inline_data is %u",
                               length, cap->max_inline_data)
                   : 0;
    }
    return VB_UNLIKELY(request->opcode == IBV_WR_BIND_MW) ? check_bind(request) : 0;
}

static int post(struct vb_qp *qp, struct ibv_send_wr *request, struct ibv_send_wr **refused,
                enum ibv_mw_type bindable)
{
    if (VB_UNLIKELY(!vb_object_is_ours(&qp->object))) {
        *refused = request;
        return vb_verb_end("ibv_post_send", vb_reject_inherited());
    }
    int error = 0;
    vb_spin_lock(&qp->sends.lock);
    for (; request != NULL; request = request->next) {
        error = vb_send_check(qp, request, 0);
        if (VB_UNLIKELY(error == 0 && request->opcode == IBV_WR_BIND_MW &&
                        request->bind_mw.mw->type != bindable)) {
            error = vb_reject(
                EINVAL,
                "ibv_bind_mw binds windows of type 1, and a posted request those of type 2");
        }
        if (VB_UNLIKELY(error != 0 || (error = vb_send_submit(qp, request)) != 0)) {
            *refused = request;
            vb_verb_end(bindable == IBV_MW_TYPE_1 ? "ibv_bind_mw" : "ibv_post_send", error);
            break;
        }
    }
    vb_spin_unlock(&qp->sends.lock);
    return error;
}

VB_HOT_PATH int vb_send_post(struct ibv_qp *qp, struct ibv_send_wr *request,
                             struct ibv_send_wr **refused)
{
    return post(vb_qp_of(qp), request, refused, IBV_MW_TYPE_2);
}

int vb_send_bind_type_1(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
    struct ibv_send_wr *refused = NULL;
    struct ibv_send_wr request = {
        .wr_id = bind->wr_id,
        .opcode = IBV_WR_BIND_MW,
        .send_flags = bind->send_flags,
        .bind_mw = {.mw = mw, .rkey = ibv_inc_rkey(mw->rkey), .bind_info = bind->bind_info},
    };
    const int error =
        (bind->bind_info.mw_access_flags & IBV_ACCESS_ZERO_BASED) != 0
            ? vb_verb_end("ibv_bind_mw", vb_reject(EINVAL, "a type 1 window cannot be zero-based"))
            : post(vb_qp_of(qp), &request, &refused, IBV_MW_TYPE_1);
    if (error == 0) {
        mw->rkey = request.bind_mw.rkey;
    }
    return vb_verb_result(error);
}
