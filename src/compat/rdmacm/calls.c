/* The program's side of the handshake: listen, connect, accept, reject and disconnect. */
#include "compat/rdmacm/connection.h"
#include "compat/rdmacm/queue_pair.h"
#include "compat/rdmacm/resolve.h"

#include <sys/epoll.h>

enum {
    MOST_RETRIES = 7
};

static int start_listening(struct vb_cm_id *id)
{
    if (id->stage == VB_CM_UNBOUND) {
        const struct sockaddr_in wildcard = {.sin_family = AF_INET};
        const int cause = vb_cm_bind(id, (const struct sockaddr *)&wildcard);
        if (cause != 0) {
            return cause;
        }
    }
    if (id->stage != VB_CM_BOUND) {
        return EINVAL;
    }
    const int cause = vb_cm_port_listen(&id->binding, id->public.qp_type, &id->socket);
    if (cause == 0) {
        id->stage = VB_CM_LISTENING;
        vb_cm_channel_watch(id, EPOLLIN);
    }
    return cause;
}

/* On hardware, requests beyond the backlog are sent again until there is room. Here they queue. */
VB_EXPORT int rdma_listen(struct rdma_cm_id *id, VB_UNUSED int backlog)
{
    vb_cm_lock();
    const int cause = start_listening(vb_cm_id(id));
    vb_cm_unlock();
    return vb_cm_result(cause);
}

static int enclose(const struct vb_cm_id *id, struct vb_cm_message *message, enum vb_cm_input kind,
                   const void *data, uint8_t length)
{
    if (data == NULL) {
        return 0;
    }
    if (length > vb_cm_private_size(id, kind)) {
        return EINVAL;
    }
    memcpy(message->private_data, data, length);
    return 0;
}

static uint8_t choose_depth(uint8_t asked, uint8_t usual)
{
    return asked == RDMA_MAX_INIT_DEPTH ? (uint8_t)vb_min(usual, VB_MAX_RD_ATOMIC) : asked;
}

/* Where the program leaves the choice open, the depths that the id already has stand. */
static int compose(struct vb_cm_id *id, struct vb_cm_message *message, enum vb_cm_input kind,
                   const struct rdma_conn_param *param)
{
    static const struct rdma_conn_param defaults = {
        .responder_resources = RDMA_MAX_RESP_RES,
        .initiator_depth = RDMA_MAX_INIT_DEPTH,
        .retry_count = MOST_RETRIES,
        .rnr_retry_count = MOST_RETRIES,
    };
    const struct ibv_qp *qp = id->public.qp;
    const bool strict = id->public.ps == RDMA_PS_TCP;
    if (param == NULL && qp == NULL && strict) {
        return EINVAL;
    }
    param = param == NULL ? &defaults : param;
    struct vb_cm_terms terms = id->own;
    terms.qp_num = qp == NULL ? param->qp_num : qp->qp_num;
    terms.qkey = vb_cm_qkey(id);
    terms.srq = qp == NULL ? param->srq != 0 : qp->srq != NULL;
    terms.responder_resources = choose_depth(param->responder_resources, terms.responder_resources);
    terms.initiator_depth = choose_depth(param->initiator_depth, terms.initiator_depth);
    terms.flow_control = param->flow_control != 0;
    terms.rnr_retry_count = (uint8_t)vb_min(param->rnr_retry_count, MOST_RETRIES);
    if (kind == VB_CM_REQUEST) {
        terms.retry_count = (uint8_t)vb_min(param->retry_count, MOST_RETRIES);
    }
    const bool too_deep =
        vb_max(terms.responder_resources, terms.initiator_depth) > VB_MAX_RD_ATOMIC;
    if ((strict && too_deep) ||
        enclose(id, message, kind, param->private_data, param->private_data_len) != 0) {
        return EINVAL;
    }
    id->own = terms;
    message->terms = terms;
    return 0;
}

static int request(struct vb_cm_id *id, const struct rdma_conn_param *param)
{
    if (id->stage != VB_CM_HAS_ROUTE) {
        return EINVAL;
    }
    id->own.first_psn = vb_cm_random() & VB_CM_PSN_MASK;
    id->own.responder_resources = VB_MAX_RD_ATOMIC;
    id->own.initiator_depth = VB_MAX_RD_ATOMIC;
    struct vb_cm_message message = {0};
    const int cause =
        compose(id, &message, vb_cm_id_is_datagram(id) ? VB_CM_LOOKUP : VB_CM_REQUEST, param);
    return cause != 0 ? cause : vb_cm_dial(id, &message);
}

VB_EXPORT int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    vb_cm_lock();
    const int cause = request(vb_cm_id(id), conn_param);
    vb_cm_unlock();
    return vb_cm_complete(id, cause);
}

static int reply(struct vb_cm_id *id, const struct rdma_conn_param *param)
{
    vb_cm_catch_up(id);
    struct vb_cm_message message = {0};
    if (!vb_cm_step(id->state, VB_CM_CALL_ACCEPT, 0).allowed ||
        compose(id, &message, VB_CM_REPLY, param) != 0) {
        return EINVAL;
    }
    message.terms.retry_count = 0; /* A reply has no such field. */
    message.terms.ece.vendor_id = id->peer.ece.vendor_id;
    const int cause = vb_cm_id_is_datagram(id) ? 0 : vb_cm_queue_pair_connect(id);
    return cause != 0 ? cause : vb_cm_apply(id, VB_CM_CALL_ACCEPT, &message);
}

VB_EXPORT int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
    vb_cm_lock();
    const int cause = reply(vb_cm_id(id), conn_param);
    vb_cm_unlock();
    if (cause == 0 && vb_cm_id_is_datagram(vb_cm_id(id))) {
        vb_cm_acknowledge_held(id); /* No event follows. */
        return 0;
    }
    return vb_cm_complete(id, cause);
}

static int reject(struct vb_cm_id *id, enum vb_cm_reason reason, const void *data, uint8_t length)
{
    struct vb_cm_message message = {.reason = reason};
    vb_cm_lock();
    int cause = enclose(id, &message, VB_CM_REJECT, data, length);
    if (cause == 0) {
        cause = vb_cm_apply(id, VB_CM_CALL_REJECT, &message);
    }
    vb_cm_unlock();
    return vb_cm_result(cause);
}

VB_EXPORT int rdma_reject(struct rdma_cm_id *id, const void *private_data, uint8_t private_data_len)
{
    return reject(vb_cm_id(id), VB_CM_REJECT_CONSUMER, private_data, private_data_len);
}

VB_EXPORT int rdma_reject_ece(struct rdma_cm_id *id, const void *private_data,
                              uint8_t private_data_len)
{
    return reject(vb_cm_id(id), VB_CM_REJECT_VENDOR_OPTION, private_data, private_data_len);
}

VB_EXPORT int rdma_establish(struct rdma_cm_id *id)
{
    struct vb_cm_id *self = vb_cm_id(id);
    vb_cm_lock();
    const bool due = id->qp == NULL && self->state == VB_CM_REPLY_RECEIVED;
    const int cause = due ? vb_cm_finish_connecting(self) : EINVAL;
    vb_cm_unlock();
    return vb_cm_result(cause);
}

VB_EXPORT int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
    if (event != IBV_EVENT_COMM_EST) {
        return vb_cm_result(EINVAL);
    }
    struct vb_cm_id *self = vb_cm_id(id);
    struct vb_cm_message none = {0};
    vb_cm_lock();
    vb_cm_catch_up(self);
    const int cause =
        self->state == VB_CM_ESTABLISHED ? EISCONN : vb_cm_apply(self, VB_CM_CALL_NOTIFY, &none);
    vb_cm_unlock();
    return vb_cm_result(cause);
}

VB_EXPORT int rdma_disconnect(struct rdma_cm_id *id)
{
    struct vb_cm_id *self = vb_cm_id(id);
    struct vb_cm_message none = {0};
    vb_cm_lock();
    int cause = vb_cm_queue_pair_fail(self);
    if (cause == 0 && self->state == VB_CM_IDLE) {
        cause = EINVAL;
    }
    bool event_follows = false;
    if (cause == 0) {
        /* Like Linux, this succeeds without effect when there is no connection to end. */
        vb_cm_catch_up(self);
        vb_cm_await_ready(self);
        vb_cm_apply(self, VB_CM_CALL_DISCONNECT, &none);
        event_follows = self->state == VB_CM_DISCONNECT_SENT ||
                        !vb_list_is_empty(&vb_cm_channel(id->channel)->queue);
    }
    vb_cm_unlock();
    return event_follows ? vb_cm_complete(id, 0) : vb_cm_result(cause);
}
