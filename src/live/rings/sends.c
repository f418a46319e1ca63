#include "live/rings/sends.h"

#include "live/adapter/backlog.h"
#include "live/adapter/dynamic.h"
#include "live/adapter/explain.h"
#include "live/rings/attachment.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_BLOCKS = 32768,
    /* A ring's turn ends after so many WQEs or bytes, so that completions and others get theirs. */
    TURN_WQES = 64,
    TURN_BYTES = 256 * 1024,
};

static struct vb_list rings = {&rings, &rings};

static enum vb_wqe_transport transport_of(const struct vb_qp *qp)
{
    switch ((int)qp->type) {
    case IBV_QPT_UD:
        return VB_WQE_DATAGRAM;
    case IBV_QPT_XRC_SEND:
        return VB_WQE_XRC;
    case VB_QPT_DCI:
        return VB_WQE_DYNAMIC;
    default:
        return VB_WQE_CONNECTED;
    }
}

static bool names_its_destination(enum vb_wqe_transport transport)
{
    return transport == VB_WQE_DATAGRAM || transport == VB_WQE_DYNAMIC;
}

uint32_t vb_send_ring_blocks(const struct vb_qp *qp)
{
    static const uint8_t header_segments[] = {
        [VB_WQE_CONNECTED] = 3, [VB_WQE_XRC] = 4, [VB_WQE_DATAGRAM] = 4, [VB_WQE_DYNAMIC] = 6};
    const struct ibv_qp_cap *cap = &qp->attr.cap;
    const uint64_t data = vb_max(cap->max_send_sge * sizeof(struct mlx5_wqe_data_seg),
                                 cap->max_inline_data + sizeof(struct mlx5_wqe_inl_data_seg));
    const uint64_t largest =
        vb_round_up((uint64_t)header_segments[transport_of(qp)] * VB_WQE_SEGMENT_BYTES + data,
                    MLX5_SEND_WQE_BB);
    const uint64_t blocks = qp->sends.slots * largest / MLX5_SEND_WQE_BB;
    return blocks == 0 || qp->send_cq == NULL ? 0 : 1U << vb_log2_up(vb_min(blocks, MOST_BLOCKS));
}

/* A WQE is bound by its own size, and not by what the queue pair was made for. */
static bool widen_stored_requests(struct vb_qp *qp)
{
    struct vb_send_queue *sends = &qp->sends;
    vb_spin_lock(&sends->lock);
    const bool is_idle = !vb_has_backlog(qp);
    if (is_idle) {
        free(sends->backlog.requests);
        free(sends->batch.requests);
        sends->backlog = (struct vb_request_store){0};
        sends->batch = (struct vb_request_store){0};
        sends->request_bytes = vb_stored_request_bytes(qp) + VB_MAX_SGE * sizeof(struct ibv_sge);
    }
    vb_spin_unlock(&sends->lock);
    return is_idle;
}

int vb_send_ring_start(struct vb_send_ring *ring, struct vb_qp *qp)
{
    if (!widen_stored_requests(qp)) {
        return vb_reject(EBUSY, "the queue pair has requests in progress");
    }
    const size_t bytes = (size_t)ring->wqes.blocks * MLX5_SEND_WQE_BB;
    ring->wqes.qpn = qp->number;
    ring->wqes.transport = transport_of(qp);
    ring->wqes.is_ethernet = vb_fabric_is_ethernet(vb_self.fabric);
    if ((names_its_destination(ring->wqes.transport) &&
         (ring->paths = calloc(VB_KNOWN_PATHS, sizeof *ring->paths)) == NULL) ||
        (ring->key = vb_attachment_open_key(ring->wqes.bytes, bytes, qp->pd_id, 0)) == NULL) {
        free(ring->paths);
        return ENOMEM;
    }
    ring->wqes.lkey = vb_key_of(ring->key);
    ring->qp = qp;
    vb_list_append(&rings, &ring->link);
    return 0;
}

void vb_send_ring_stop(struct vb_send_ring *ring)
{
    if (ring->qp != NULL) {
        vb_list_remove(&ring->link);
        vb_attachment_close_key(ring->key);
        free(ring->paths);
    }
}

static bool take_doorbell(const struct vb_send_ring *ring)
{
    const uint64_t first = vb_doorbell_take(ring->doorbell);
    return (first | vb_doorbell_take(ring->doorbell + VB_DOORBELL_HALF_BYTES)) != 0;
}

void vb_send_ring_reset(struct vb_send_ring *ring)
{
    if (ring->qp != NULL) {
        take_doorbell(ring);
        ring->taken = 0;
        ring->rung = 0;
        __atomic_store_n(ring->record, 0, __ATOMIC_RELAXED);
    }
}

/* NULL for a path that ibv_create_ah would refuse. */
static struct vb_ah *find_path(struct vb_send_ring *ring, struct ibv_ah_attr *path)
{
    struct vb_context *context = ring->qp->object.context;
    const uint8_t *gid = path->grh.dgid.raw;
    struct vb_ah *ah = &ring->paths[(path->dlid + gid[14] + gid[15]) % VB_KNOWN_PATHS];
    path->port_num = VB_PORT_NUMBER;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the decoder zeroes the padding. */
    if (memcmp(&ah->path, path, sizeof *path) != 0) {
        if (vb_path_check(context, path) != 0) {
            return NULL;
        }
        *ah = (struct vb_ah){.object.context = context,
                             .verbs.context = &context->verbs.context,
                             .heading = vb_path_heading(context, path)};
        memcpy(&ah->path, path, sizeof *path);
    }
    return ah;
}

static void address(struct vb_send_ring *ring, struct vb_wqe *wqe)
{
    struct vb_ah *ah = find_path(ring, &wqe->address.path);
    if (ah == NULL) {
        wqe->kind = VB_WQE_MALFORMED;
    } else if (ring->wqes.transport == VB_WQE_DYNAMIC) {
        const struct vb_dc_address to = {&ah->verbs, wqe->address.qpn, wqe->address.key};
        vb_request_set_dc_address(&wqe->request, to);
    } else {
        wqe->request.wr.ud.ah = &ah->verbs;
        wqe->request.wr.ud.remote_qpn = wqe->address.qpn;
        wqe->request.wr.ud.remote_qkey = (uint32_t)wqe->address.key;
    }
}

/* What is not a request has no place in the backlog, so it waits in the ring for its turn. */
static bool complete_in_turn(struct vb_qp *qp, const struct vb_wqe *wqe)
{
    const enum ibv_qp_state state = vb_qp_state(qp);
    if (vb_has_backlog(qp) || state == IBV_QPS_SQD) {
        return false;
    }
    const enum ibv_wc_status status = state != IBV_QPS_RTS      ? IBV_WC_WR_FLUSH_ERR
                                      : wqe->kind == VB_WQE_NOP ? IBV_WC_SUCCESS
                                                                : IBV_WC_LOC_QP_OP_ERR;
    qp->sends.posted++;
    vb_send_finish(qp, &wqe->request, (struct vb_outcome){.status = status});
    return true;
}

/* False when the WQE must stay where it is for now. */
static bool execute(struct vb_send_ring *ring, struct vb_wqe *wqe)
{
    struct vb_qp *qp = ring->qp;
    if (wqe->kind == VB_WQE_REQUEST && names_its_destination(ring->wqes.transport)) {
        address(ring, wqe);
    }
    if (wqe->kind == VB_WQE_TAG_OPERATION && vb_qp_state(qp) == IBV_QPS_RTS) {
        const int error = vb_tag_command_execute(&ring->tags, qp, wqe);
        if (error != EINVAL) {
            return error == 0;
        }
    }
    if (wqe->kind != VB_WQE_REQUEST) {
        return complete_in_turn(qp, wqe);
    }
    return qp->sends.posted - qp->sends.executed < qp->attr.cap.max_send_wr &&
           vb_send_submit(qp, &wqe->request) == 0;
}

static bool take_turn(struct vb_send_ring *ring)
{
    struct vb_qp *qp = ring->qp;
    struct vb_wqe wqe;
    uint64_t bytes = 0;
    unsigned count = 0;
    vb_spin_lock(&qp->sends.lock);
    /* It is the library that honours `sq_sig_all`, by setting a bit in each WQE. */
    qp->sends.signals_all = false;
    for (; ring->taken != ring->rung && count < TURN_WQES && bytes < TURN_BYTES; count++) {
        vb_wqe_decode(&ring->wqes, ring->taken, (uint16_t)(ring->rung - ring->taken), &wqe);
        if (!execute(ring, &wqe)) {
            break;
        }
        ring->taken += wqe.blocks;
        for (int i = 0; i < wqe.request.num_sge; i++) {
            bytes += wqe.sges[i].length;
        }
    }
    vb_spin_unlock(&qp->sends.lock);
    return count != 0;
}

/* The record says how far to go, and only the doorbell says to go. The record is read again after
 * the doorbell, since taking that may have swallowed a later ring. */
static bool serve(struct vb_send_ring *ring)
{
    if ((uint16_t)vb_doorbell_record_read(ring->record) != ring->rung && take_doorbell(ring)) {
        ring->rung = (uint16_t)vb_doorbell_record_read(ring->record);
    }
    return ring->taken != ring->rung && vb_qp_state(ring->qp) >= IBV_QPS_RTS && take_turn(ring);
}

void vb_send_ring_catch_up(struct vb_send_ring *ring)
{
    /* Bounded, as another thread may go on posting. */
    for (uint32_t turn = 0; ring->qp != NULL && turn < ring->wqes.blocks && serve(ring); turn++) {
    }
}

bool vb_send_rings_serve(void)
{
    bool worked = false;
    VB_LIST_EACH (link, &rings) {
        worked |= serve(VB_CONTAINER(link, struct vb_send_ring, link));
    }
    return worked;
}

void vb_send_rings_forget(void)
{
    vb_list_init(&rings);
}
