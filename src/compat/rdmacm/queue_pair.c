#include "compat/rdmacm/queue_pair.h"

#include <rdma/rdma_verbs.h>

enum {
    /* Of the IPoIB broadcast group, as OpenSM sets it up. */
    IPOIB_QKEY = 0x0b1b,
    LONGEST_ACK_TIMEOUT = 31,
};

uint32_t vb_cm_qkey(const struct vb_cm_id *id)
{
    return id->public.ps == RDMA_PS_IPOIB ? IPOIB_QKEY : RDMA_UDP_QKEY;
}

static int for_init(const struct vb_cm_id *id, struct ibv_qp_attr *attr)
{
    const int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    if (vb_cm_id_is_datagram(id)) {
        attr->qkey = vb_cm_qkey(id);
        return mask | IBV_QP_QKEY;
    }
    if (id->state != VB_CM_IDLE) {
        const bool serves_reads =
            id->own.responder_resources > 0 && id->public.qp_type != IBV_QPT_UC;
        attr->qp_access_flags =
            IBV_ACCESS_REMOTE_WRITE |
            (serves_reads ? IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC : 0);
    }
    return mask | IBV_QP_ACCESS_FLAGS;
}

static int for_receiving(const struct vb_cm_id *id, struct ibv_qp_attr *attr)
{
    const int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    attr->ah_attr = vb_cm_path_vector(&id->path);
    attr->path_mtu = id->path.mtu;
    attr->dest_qp_num = id->peer.qp_num;
    attr->rq_psn = id->own.first_psn;
    if (id->public.qp_type != IBV_QPT_RC && id->public.qp_type != IBV_QPT_XRC_RECV) {
        return mask;
    }
    attr->max_dest_rd_atomic = id->own.responder_resources;
    attr->min_rnr_timer = 0; /* 655 ms, as Linux sets it. */
    return mask | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
}

static int for_sending(const struct vb_cm_id *id, struct ibv_qp_attr *attr)
{
    const int mask = IBV_QP_STATE | IBV_QP_SQ_PSN;
    attr->sq_psn = id->peer.first_psn;
    if (id->public.qp_type == IBV_QPT_UC) {
        return mask;
    }
    attr->timeout = id->options.has_ack_timeout
                        ? id->options.ack_timeout
                        : (uint8_t)vb_min(id->path.packet_life_time + 1, LONGEST_ACK_TIMEOUT);
    if (id->public.qp_type == IBV_QPT_XRC_RECV) {
        return mask | IBV_QP_TIMEOUT;
    }
    attr->retry_cnt = id->own.retry_count;
    attr->rnr_retry = id->peer.rnr_retry_count;
    attr->max_rd_atomic = id->own.initiator_depth;
    return mask | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
}

/* Gives the mask, or 0 when the id cannot tell yet or any more. */
static int attributes_for(const struct vb_cm_id *id, enum ibv_qp_state state,
                          struct ibv_qp_attr *attr)
{
    *attr = (struct ibv_qp_attr){.qp_state = state, .port_num = id->public.port_num};
    if (id->public.verbs == NULL) {
        return 0;
    }
    if (state == IBV_QPS_INIT || vb_cm_id_is_datagram(id)) {
        return for_init(id, attr);
    }
    if (id->state < VB_CM_REQUEST_RECEIVED || id->state > VB_CM_ESTABLISHED) {
        return 0;
    }
    if (state == IBV_QPS_RTR) {
        return for_receiving(id, attr);
    }
    return state == IBV_QPS_RTS ? for_sending(id, attr) : 0;
}

VB_EXPORT int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *qp_attr,
                                int *qp_attr_mask)
{
    vb_cm_lock();
    *qp_attr_mask = attributes_for(vb_cm_id(id), qp_attr->qp_state, qp_attr);
    vb_cm_unlock();
    return vb_cm_result(*qp_attr_mask == 0 ? EINVAL : 0);
}

static int move_to(const struct vb_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state state)
{
    struct ibv_qp_attr attr;
    int mask = attributes_for(id, state, &attr);
    if (vb_cm_id_is_datagram(id) && state != IBV_QPS_INIT) {
        mask = IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
    }
    return mask == 0 ? EINVAL : ibv_modify_qp(qp, &attr, mask);
}

static int bring_up(const struct vb_cm_id *id, struct ibv_qp *qp, enum ibv_qp_state last)
{
    int cause = 0;
    for (enum ibv_qp_state state = IBV_QPS_INIT; cause == 0 && state <= last; state++) {
        cause = move_to(id, qp, state);
    }
    return cause;
}

int vb_cm_queue_pair_connect(struct vb_cm_id *id)
{
    return id->public.qp == NULL ? 0 : bring_up(id, id->public.qp, IBV_QPS_RTS);
}

int vb_cm_queue_pair_fail(struct vb_cm_id *id)
{
    struct ibv_qp_attr failed = {.qp_state = IBV_QPS_ERR};
    return id->public.qp == NULL ? 0 : ibv_modify_qp(id->public.qp, &failed, IBV_QP_STATE);
}

static void destroy_queue(struct ibv_cq **cq, struct ibv_comp_channel **channel)
{
    if (*cq != NULL && ibv_destroy_cq(*cq) != 0) {
        return; /* The id's other queue still reports to it. */
    }
    if (*channel != NULL) {
        ibv_destroy_comp_channel(*channel);
    }
    *cq = NULL;
    *channel = NULL;
}

static void destroy_queues(struct rdma_cm_id *id)
{
    const int cause = errno;
    /* Programs may have put one queue of their own in both places. */
    if (id->send_cq == id->recv_cq) {
        id->send_cq = NULL;
    }
    if (id->send_cq_channel == id->recv_cq_channel) {
        id->send_cq_channel = NULL;
    }
    destroy_queue(&id->send_cq, &id->send_cq_channel);
    destroy_queue(&id->recv_cq, &id->recv_cq_channel);
    errno = cause;
}

/* Where the program names no completion queue, the id makes one and keeps it in `own`. */
static bool provide_queue(struct rdma_cm_id *id, struct ibv_cq **wanted, struct ibv_cq **own,
                          struct ibv_comp_channel **channel, uint32_t size)
{
    if (*wanted == NULL && *own == NULL && size > 0) {
        *channel = ibv_create_comp_channel(id->verbs);
        *own = *channel == NULL ? NULL : ibv_create_cq(id->verbs, (int)size, id, *channel, 0);
        if (*own == NULL) {
            return false;
        }
    }
    if (*wanted == NULL) {
        *wanted = *own;
    }
    return true;
}

static bool provide_xrcd(struct ibv_xrcd **xrcd, bool given)
{
    if (!given || *xrcd == NULL) {
        vb_cm_lock();
        *xrcd = vb_cm_default_xrcd();
        vb_cm_unlock();
    }
    return *xrcd != NULL;
}

static bool differ(const struct ibv_cq *own, const struct ibv_cq *wanted)
{
    return own != NULL && wanted != NULL && own != wanted;
}

static struct ibv_qp *make_queue_pair(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
    if (id->qp_type == IBV_QPT_XRC_RECV) {
        if (!provide_xrcd(&attr->xrcd, (attr->comp_mask & IBV_QP_INIT_ATTR_XRCD) != 0)) {
            return NULL;
        }
        attr->comp_mask |= IBV_QP_INIT_ATTR_XRCD;
    }
    if (!provide_queue(id, &attr->recv_cq, &id->recv_cq, &id->recv_cq_channel,
                       attr->cap.max_recv_wr) ||
        !provide_queue(id, &attr->send_cq, &id->send_cq, &id->send_cq_channel,
                       attr->cap.max_send_wr)) {
        return NULL;
    }
    if (attr->srq == NULL) {
        attr->srq = id->srq;
    }
    struct ibv_qp *qp = ibv_create_qp_ex(id->verbs, attr);
    if (qp == NULL) {
        return NULL;
    }
    const struct vb_cm_id *self = vb_cm_id(id);
    vb_cm_lock();
    const int cause = bring_up(self, qp, vb_cm_id_is_datagram(self) ? IBV_QPS_RTS : IBV_QPS_INIT);
    vb_cm_unlock();
    if (cause != 0) {
        ibv_destroy_qp(qp);
        errno = cause;
        return NULL;
    }
    return qp;
}

VB_EXPORT int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *qp_init_attr)
{
    struct ibv_qp_init_attr_ex attr = *qp_init_attr;
    if ((attr.comp_mask & IBV_QP_INIT_ATTR_PD) == 0 || attr.pd == NULL) {
        attr.comp_mask |= IBV_QP_INIT_ATTR_PD;
        attr.pd = id->pd;
    }
    if (id->qp != NULL || attr.pd == NULL || attr.pd->context != id->verbs ||
        differ(id->recv_cq, attr.recv_cq) || differ(id->send_cq, attr.send_cq)) {
        return vb_cm_result(EINVAL);
    }
    id->qp = make_queue_pair(id, &attr);
    if (id->qp == NULL) {
        destroy_queues(id);
        return -1;
    }
    id->pd = attr.pd;
    *qp_init_attr = attr;
    return 0;
}

VB_EXPORT int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd,
                             struct ibv_qp_init_attr *qp_init_attr)
{
    struct ibv_qp_init_attr_ex extended = {0};
    memcpy(&extended, qp_init_attr, sizeof *qp_init_attr);
    extended.comp_mask = IBV_QP_INIT_ATTR_PD;
    extended.pd = pd;
    const int result = rdma_create_qp_ex(id, &extended);
    memcpy(qp_init_attr, &extended, sizeof *qp_init_attr);
    return result;
}

VB_EXPORT void rdma_destroy_qp(struct rdma_cm_id *id)
{
    /* Another thread may be taking an event that acts on the queue pair. */
    vb_cm_lock();
    struct ibv_qp *qp = id->qp;
    id->qp = NULL;
    vb_cm_unlock();
    if (qp != NULL) {
        ibv_destroy_qp(qp);
    }
    destroy_queues(id);
}

static bool provide_for_xrc(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
    const uint32_t given = attr->comp_mask;
    attr->comp_mask |= IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    if ((given & IBV_SRQ_INIT_ATTR_CQ) == 0) {
        attr->cq = NULL;
    }
    return provide_xrcd(&attr->xrcd, (given & IBV_SRQ_INIT_ATTR_XRCD) != 0) &&
           provide_queue(id, &attr->cq, &id->recv_cq, &id->recv_cq_channel, attr->attr.max_wr);
}

VB_EXPORT int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
    if (id->verbs == NULL || id->srq != NULL || (attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) == 0) {
        return vb_cm_result(EINVAL);
    }
    if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) == 0 || attr->pd == NULL) {
        attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
        attr->pd = id->pd;
    }
    if (attr->srq_type != IBV_SRQT_XRC || provide_for_xrc(id, attr)) {
        id->srq = ibv_create_srq_ex(id->verbs, attr);
    }
    if (id->srq == NULL && id->qp == NULL) {
        destroy_queues(id);
    }
    return id->srq == NULL ? -1 : 0;
}

VB_EXPORT int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd,
                              struct ibv_srq_init_attr *attr)
{
    struct ibv_srq_init_attr_ex extended = {
        .srq_context = attr->srq_context,
        .attr = attr->attr,
        .comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD,
        .srq_type = id->qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC,
        .pd = pd,
    };
    const int result = rdma_create_srq_ex(id, &extended);
    attr->attr = extended.attr;
    return result;
}

VB_EXPORT void rdma_destroy_srq(struct rdma_cm_id *id)
{
    if (id->srq != NULL) {
        ibv_destroy_srq(id->srq);
        id->srq = NULL;
    }
    if (id->qp == NULL) {
        destroy_queues(id);
    }
}
