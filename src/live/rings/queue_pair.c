#include "live/rings/queue_pair.h"

#include "live/adapter/dynamic.h"
#include "live/adapter/numbers.h"
#include "live/adapter/rings.h"
#include "live/rings/completions.h"
#include "live/rings/receives.h"
#include "live/rings/sends.h"

#include <errno.h>

struct qp_rings {
    struct vb_attachment attachment;
    struct vb_qp *qp;
    struct mlx5dv_qp_ex batches;
    struct vb_send_ring sends;
    struct vb_receive_feed receives;
    struct mlx5dv_qp shown; /* Its `dbrec` is NULL until the program has asked for the rings. */
};

static struct qp_rings *rings_of(const struct vb_qp *qp)
{
    return (struct qp_rings *)qp->object.attachment;
}

void vb_rings_catch_up(struct vb_qp *qp)
{
    if (rings_of(qp) != NULL) {
        vb_receive_feeds_serve();
        vb_send_ring_catch_up(&rings_of(qp)->sends);
    }
}

void vb_rings_publish(struct vb_qp *qp)
{
    struct vb_cqe_ring *rings[] = {vb_cqe_ring_of(qp->send_cq), vb_cqe_ring_of(qp->receive_cq)};
    for (size_t i = 0; i < VB_COUNT(rings); i++) {
        if (rings[i] != NULL) {
            vb_cqe_ring_publish(rings[i]);
        }
    }
}

void vb_qp_rings_complete_receive(struct ibv_wc *wc)
{
    const struct vb_qp *qp = vb_numbered(wc->qp_num)->qp;
    if (qp != NULL && qp->type == IBV_QPT_UD && qp->srq == NULL && rings_of(qp) != NULL) {
        vb_receive_feed_complete(&rings_of(qp)->receives, wc);
    }
}

void vb_rings_reset(struct vb_qp *qp)
{
    vb_rings_publish(qp);
    if (rings_of(qp) != NULL) {
        vb_send_ring_reset(&rings_of(qp)->sends);
        vb_receive_feed_reset(&rings_of(qp)->receives);
    }
}

/* Requests that wait may have their data in the rings, so their keys go last. */
static void release_rings(struct vb_object *object)
{
    struct qp_rings *rings = (struct qp_rings *)object->attachment;
    vb_rings_catch_up(rings->qp);
    vb_receive_feed_stop(&rings->receives);
    rings->attachment.release_object(object);
    vb_send_ring_stop(&rings->sends);
    vb_holding_stop(&rings->receives.holding);
}

static struct qp_rings *attach(struct vb_qp *qp)
{
    struct qp_rings *rings = vb_attach(&qp->object, sizeof *rings, release_rings);
    if (rings != NULL) {
        rings->qp = qp;
    }
    return rings;
}

static bool map(struct qp_rings *rings, struct mlx5dv_qp *shown, void **holding)
{
    const struct vb_qp *qp = rings->qp;
    shown->sq.wqe_cnt = vb_send_ring_blocks(qp);
    shown->sq.stride = MLX5_SEND_WQE_BB;
    shown->rq.wqe_cnt = qp->receives.depth;
    shown->rq.stride = vb_receive_stride(&qp->receives, 0);
    const size_t sizes[] = {(size_t)shown->sq.wqe_cnt * shown->sq.stride,
                            (size_t)shown->rq.wqe_cnt * shown->rq.stride, 2 * sizeof *shown->dbrec,
                            VB_DOORBELL_OFFSET + 2 * VB_DOORBELL_HALF_BYTES,
                            qp->type == IBV_QPT_UD ? vb_holding_bytes(shown->rq.wqe_cnt) : 0};
    void *parts[VB_COUNT(sizes)];
    if (!vb_attachment_map(&rings->attachment, VB_COUNT(sizes), sizes, parts)) {
        return false;
    }
    shown->sq.buf = parts[0];
    shown->rq.buf = parts[1];
    shown->dbrec = parts[2];
    /* Its size stays 0, which says that there is no BlueFlame buffer to copy whole WQEs to. */
    shown->bf.reg = (char *)parts[3] + VB_DOORBELL_OFFSET;
    *holding = parts[4];
    return true;
}

static int start(struct qp_rings *rings)
{
    struct mlx5dv_qp shown = {0};
    void *memory = NULL;
    struct vb_holding holding = {0};
    if (!map(rings, &shown, &memory) ||
        (memory != NULL &&
         !vb_holding_start(&holding, memory, shown.rq.wqe_cnt, rings->qp->pd_id))) {
        return ENOMEM;
    }
    rings->sends =
        (struct vb_send_ring){.wqes = {.bytes = shown.sq.buf, .blocks = shown.sq.wqe_cnt},
                              .record = &shown.dbrec[MLX5_SND_DBR],
                              .doorbell = shown.bf.reg};
    const int error = shown.sq.buf != NULL ? vb_send_ring_start(&rings->sends, rings->qp) : 0;
    if (error != 0) {
        vb_holding_stop(&holding);
        return error;
    }
    if (shown.rq.buf != NULL) {
        rings->receives = (struct vb_receive_feed){.queue = &rings->qp->receives,
                                                   .qp = rings->qp,
                                                   .entries = shown.rq.buf,
                                                   .record = &shown.dbrec[MLX5_RCV_DBR],
                                                   .count = shown.rq.wqe_cnt,
                                                   .stride = shown.rq.stride,
                                                   .holding = holding};
        vb_receive_feed_start(&rings->receives);
    }
    rings->shown = shown;
    return 0;
}

int vb_qp_rings_open(struct vb_qp *qp, struct mlx5dv_qp *out)
{
    struct qp_rings *rings = attach(qp);
    const int error = rings == NULL ? ENOMEM : rings->shown.dbrec == NULL ? start(rings) : 0;
    if (error == 0) {
        /* Field by field: an older program's struct ends sooner. */
        out->dbrec = rings->shown.dbrec;
        out->sq = rings->shown.sq;
        out->rq = rings->shown.rq;
        out->bf = rings->shown.bf;
        out->comp_mask = 0;
    }
    return error;
}

static void set_dc_address(struct mlx5dv_qp_ex *batches, struct ibv_ah *ah, uint32_t number,
                           uint64_t key)
{
    struct vb_qp *qp = VB_CONTAINER(batches, struct qp_rings, batches)->qp;
    vb_batch_set_dc_address(&qp->verbs, (struct vb_dc_address){ah, number, key});
}

/* There is one stream. perftest names others even then, and a ConnectX takes no notice. */
static void set_dc_stream_address(struct mlx5dv_qp_ex *batches, struct ibv_ah *ah, uint32_t number,
                                  uint64_t key, VB_UNUSED uint16_t stream)
{
    set_dc_address(batches, ah, number, key);
}

struct mlx5dv_qp_ex *vb_qp_direct_batches(struct vb_qp *qp)
{
    struct qp_rings *rings = attach(qp);
    if (rings == NULL) {
        return NULL;
    }
    if (qp->type == VB_QPT_DCI) {
        rings->batches.wr_set_dc_addr = set_dc_address;
        rings->batches.wr_set_dc_addr_stream = set_dc_stream_address;
    }
    return &rings->batches;
}
