#include "compat/rdmacm/rsocket/queues.h"

#include <fcntl.h>

int vb_rs_queues_create(struct vb_rsocket *socket, uint32_t spare, size_t size, int access)
{
    struct vb_rs_queues *queues = &socket->queues;
    struct rdma_cm_id *id = socket->id;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return errno;
    }
    queues->memory = memory;
    queues->size = size;
    queues->region = ibv_reg_mr(id->pd, memory, size, IBV_ACCESS_LOCAL_WRITE | access);
    queues->channel = queues->region == NULL ? NULL : ibv_create_comp_channel(id->verbs);
    if (queues->channel == NULL) {
        return errno;
    }
    fcntl(queues->channel->fd, F_SETFL, O_NONBLOCK);

    const uint32_t sends = vb_rs_setting(socket, VB_RS_SEND_QUEUE) + spare;
    const uint32_t receives = vb_rs_setting(socket, VB_RS_RECEIVE_QUEUE) + spare;
    queues->cq = ibv_create_cq(id->verbs, (int)(sends + receives), NULL, queues->channel, 0);
    struct ibv_qp_init_attr attr = {
        .send_cq = queues->cq,
        .recv_cq = queues->cq,
        .cap = {.max_send_wr = sends,
                .max_recv_wr = receives,
                .max_send_sge = 1,
                .max_recv_sge = 1,
                .max_inline_data = vb_rs_setting(socket, VB_RS_INLINE)},
        .qp_type = id->qp_type,
        .sq_sig_all = 1,
    };
    return queues->cq == NULL || rdma_create_qp(id, NULL, &attr) != 0 ? errno : 0;
}

void vb_rs_queues_destroy(struct vb_rsocket *socket)
{
    struct vb_rs_queues *queues = &socket->queues;
    rdma_destroy_qp(socket->id);
    if (queues->cq != NULL) {
        ibv_destroy_cq(queues->cq);
    }
    if (queues->channel != NULL) {
        ibv_destroy_comp_channel(queues->channel);
    }
    if (queues->region != NULL) {
        ibv_dereg_mr(queues->region);
    }
    if (queues->memory != NULL) {
        munmap(queues->memory, queues->size);
    }
    *queues = (struct vb_rs_queues){0};
}

int vb_rs_post_receive(struct vb_rsocket *socket, void *data, uint32_t length)
{
    struct ibv_sge part = {(uintptr_t)data, length, socket->queues.region->lkey};
    struct ibv_recv_wr request = {.sg_list = &part, .num_sge = length > 0};
    struct ibv_recv_wr *refused = NULL;
    return ibv_post_recv(socket->id->qp, &request, &refused);
}

int vb_rs_post_send(struct vb_rsocket *socket, struct ibv_send_wr request, const void *data,
                    uint32_t length)
{
    struct ibv_sge part = {(uintptr_t)data, length, socket->queues.region->lkey};
    request.wr_id = (uint64_t)length << 1 | 1;
    request.sg_list = &part;
    request.num_sge = length > 0;
    if (length > 0 && length <= vb_rs_setting(socket, VB_RS_INLINE)) {
        request.send_flags |= IBV_SEND_INLINE;
    }
    struct ibv_send_wr *refused = NULL;
    const int cause = ibv_post_send(socket->id->qp, &request, &refused);
    socket->queues.sends_in_flight += cause == 0;
    return cause;
}

/* Steps over the next piece that lies in one buffer, and cuts `length` down to its size. */
static uint8_t *next_piece(struct vb_rs_cursor *cursor, size_t *length)
{
    while (cursor->offset == cursor->part->iov_len) {
        cursor->part++;
        cursor->offset = 0;
    }
    uint8_t *piece = (uint8_t *)cursor->part->iov_base + cursor->offset;
    *length = vb_min(*length, cursor->part->iov_len - cursor->offset);
    cursor->offset += *length;
    cursor->left -= *length;
    return piece;
}

void vb_rs_gather(struct vb_rs_cursor *cursor, uint8_t *to, size_t length)
{
    for (size_t done = 0, size = 0; done < length; done += size) {
        size = length - done;
        const uint8_t *piece = next_piece(cursor, &size);
        memcpy(to + done, piece, size);
    }
}

void vb_rs_scatter(struct vb_rs_cursor *cursor, const uint8_t *from, size_t length)
{
    for (size_t done = 0, size = 0; done < length; done += size) {
        size = length - done;
        uint8_t *piece = next_piece(cursor, &size);
        memcpy(piece, from + done, size);
    }
}
