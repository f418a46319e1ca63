#include "sharp/nccl/link.h"

#include "base/clock.h"
#include "wire/sizes.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#define DOOR_KEY 0x11111111
#define KNOCK_INTERVAL_NS (20 * VB_NS_PER_MS)
#define DEPTH (NCCL_MAX_REQUESTS + 1) /* One more for the greeting. */
/* NCCL's own defaults. */
#define ACK_TIMEOUT 20
#define RNR_TIMER 12
#define MOST_RETRIES 7 /* For a receiver that is not ready, this means for ever. */

static bool succeeds(int code)
{
    errno = code != 0 ? code : errno;
    return code == 0;
}

static bool move(struct ibv_qp *qp, struct ibv_qp_attr attributes, int mask)
{
    return succeeds(ibv_modify_qp(qp, &attributes, IBV_QP_STATE | mask));
}

static bool make_queues(struct vb_nccl_link *link, enum ibv_qp_type type, struct ibv_cq **cq,
                        struct ibv_qp **qp)
{
    *cq = ibv_create_cq(link->domain->context, 2 * DEPTH, NULL, NULL, 0);
    struct ibv_qp_init_attr wanted = {
        .send_cq = *cq,
        .recv_cq = *cq,
        .cap = {.max_send_wr = DEPTH, .max_recv_wr = DEPTH, .max_send_sge = 1, .max_recv_sge = 1},
        .qp_type = type,
        .sq_sig_all = true};
    const struct ibv_qp_attr first = {
        .qp_state = IBV_QPS_INIT, .qkey = DOOR_KEY, .port_num = VB_PORT_NUMBER};
    return *cq != NULL && (*qp = ibv_create_qp(link->domain, &wanted)) != NULL &&
           move(*qp, first,
                IBV_QP_PKEY_INDEX | IBV_QP_PORT |
                    (type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

static struct ibv_ah_attr address_of(uint16_t lid)
{
    return (struct ibv_ah_attr){.dlid = lid, .port_num = VB_PORT_NUMBER};
}

static bool connect_to(struct vb_nccl_link *link, uint16_t lid, uint32_t qpn, unsigned mtu)
{
    const struct ibv_qp_attr receiving = {.qp_state = IBV_QPS_RTR,
                                          .path_mtu = vb_min(mtu, link->port.active_mtu),
                                          .dest_qp_num = qpn,
                                          .ah_attr = address_of(lid),
                                          .min_rnr_timer = RNR_TIMER};
    const struct ibv_qp_attr sending = {.qp_state = IBV_QPS_RTS,
                                        .timeout = ACK_TIMEOUT,
                                        .retry_cnt = MOST_RETRIES,
                                        .rnr_retry = MOST_RETRIES};
    return move(link->qp, receiving,
                IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                    IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER) &&
           move(link->qp, sending,
                IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_SQ_PSN |
                    IBV_QP_MAX_QP_RD_ATOMIC);
}

static bool prepare(struct vb_nccl_link *link)
{
    return (link->domain = vb_nccl_hold_domain(link->device)) != NULL &&
           succeeds(ibv_query_port(link->domain->context, VB_PORT_NUMBER, &link->port)) &&
           make_queues(link, IBV_QPT_RC, &link->cq, &link->qp) &&
           make_queues(link, IBV_QPT_UD, &link->door_cq, &link->door) &&
           move(link->door, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTR}, 0) &&
           move(link->door, (struct ibv_qp_attr){.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
}

static struct vb_nccl_link *abandon(struct vb_nccl_link *link)
{
    const int cause = errno;
    vb_nccl_link_close(link);
    errno = cause;
    return NULL;
}

static struct vb_nccl_link *open_link(struct vb_nccl_device *device)
{
    struct vb_nccl_link *link = calloc(1, sizeof *link);
    if (link == NULL) {
        return NULL;
    }
    link->device = device;
    return prepare(link) ? link : abandon(link);
}

static void remove_door(struct vb_nccl_link *link)
{
    if (link->door != NULL) {
        ibv_destroy_qp(link->door);
    }
    if (link->door_cq != NULL) {
        ibv_destroy_cq(link->door_cq);
    }
    if (link->far_door != NULL) {
        ibv_destroy_ah(link->far_door);
    }
    if (link->mat != NULL) {
        ibv_dereg_mr(link->mat);
    }
    link->door = NULL;
    link->door_cq = NULL;
    link->far_door = NULL;
    link->mat = NULL;
}

struct vb_nccl_link *vb_nccl_link_listen(struct vb_nccl_device *device,
                                         struct vb_nccl_handle *handle)
{
    struct vb_nccl_link *link = open_link(device);
    if (link == NULL || (link->mat = ibv_reg_mr(link->domain, &link->header, sizeof link->header,
                                                IBV_ACCESS_LOCAL_WRITE)) == NULL) {
        return abandon(link);
    }
    struct ibv_sge room = {(uintptr_t)&link->header, sizeof link->header, link->mat->lkey};
    struct ibv_recv_wr knock = {.sg_list = &room, .num_sge = 1};
    *handle = (struct vb_nccl_handle){link->qp->qp_num, link->door->qp_num, link->port.lid,
                                      link->port.active_mtu, NULL};
    return succeeds(ibv_post_recv(link->door, &knock, &(struct ibv_recv_wr *){NULL}))
               ? link
               : abandon(link);
}

bool vb_nccl_link_answer(struct vb_nccl_link *link)
{
    struct ibv_wc knock;
    if (ibv_poll_cq(link->door_cq, 1, &knock) != 1) {
        return true;
    }
    const uint32_t word = be32toh(knock.imm_data);
    struct ibv_send_wr greeting = {.opcode = IBV_WR_SEND};
    remove_door(link);
    return succeeds(knock.status == IBV_WC_SUCCESS ? 0 : EIO) &&
           connect_to(link, knock.slid, word & VB_QPN_MASK, word >> 24) &&
           succeeds(ibv_post_send(link->qp, &greeting, &(struct ibv_send_wr *){NULL}));
}

struct vb_nccl_link *vb_nccl_link_call(struct vb_nccl_device *device,
                                       const struct vb_nccl_handle *handle)
{
    struct vb_nccl_link *link = open_link(device);
    struct ibv_ah_attr address = address_of(handle->lid);
    struct ibv_recv_wr greeting = {.num_sge = 0};
    return link != NULL && (link->far_door = ibv_create_ah(link->domain, &address)) != NULL &&
                   succeeds(ibv_post_recv(link->qp, &greeting, &(struct ibv_recv_wr *){NULL})) &&
                   connect_to(link, handle->lid, handle->qpn, handle->mtu)
               ? link
               : abandon(link);
}

bool vb_nccl_link_knock(struct vb_nccl_link *link, const struct vb_nccl_handle *handle)
{
    vb_nccl_link_poll(link);
    if (link->is_greeted) {
        remove_door(link);
        return succeeds(link->failure == IBV_WC_SUCCESS ? 0 : EIO);
    }
    const uint64_t now_ns = vb_now_ns();
    if (link->knocked_ns != 0 && (now_ns - link->knocked_ns < KNOCK_INTERVAL_NS ||
                                  ibv_poll_cq(link->door_cq, 1, &(struct ibv_wc){0}) != 1)) {
        return true;
    }
    link->knocked_ns = now_ns;
    struct ibv_send_wr knock = {
        .opcode = IBV_WR_SEND_WITH_IMM,
        .imm_data = htobe32((uint32_t)link->port.active_mtu << 24 | link->qp->qp_num),
        .wr.ud = {link->far_door, handle->door_qpn, DOOR_KEY}};
    return succeeds(ibv_post_send(link->door, &knock, &(struct ibv_send_wr *){NULL}));
}

void vb_nccl_link_poll(struct vb_nccl_link *link)
{
    struct ibv_wc completions[4];
    const int count = ibv_poll_cq(link->cq, VB_COUNT(completions), completions);
    for (const struct ibv_wc *done = completions; done < completions + count; done++) {
        struct vb_nccl_request *request = (struct vb_nccl_request *)done->wr_id;
        link->is_greeted |= request == NULL;
        if (done->status != IBV_WC_SUCCESS) {
            link->failure = link->failure != IBV_WC_SUCCESS ? link->failure : done->status;
        } else if (request != NULL) {
            request->is_done = true;
            request->bytes = done->opcode == IBV_WC_RECV ? (int)done->byte_len : request->bytes;
        }
    }
}

void vb_nccl_link_close(struct vb_nccl_link *link)
{
    if (link == NULL) {
        return;
    }
    remove_door(link);
    if (link->qp != NULL) {
        ibv_destroy_qp(link->qp);
    }
    if (link->cq != NULL) {
        ibv_destroy_cq(link->cq);
    }
    if (link->domain != NULL) {
        vb_nccl_release_domain(link->device);
    }
    free(link);
}
