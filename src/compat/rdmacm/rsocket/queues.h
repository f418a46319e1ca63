/* The verbs objects of an rsocket, and copying to and from the program's buffers. */
#pragma once

#include "compat/rdmacm/rsocket/socket.h"

#include <sys/uio.h>

/* A queue pair with `spare` more slots each way than the options ask for, one completion queue,
 * and `size` bytes of registered memory. */
int vb_rs_queues_create(struct vb_rsocket *socket, uint32_t spare, size_t size, int access);
void vb_rs_queues_destroy(struct vb_rsocket *socket);

/* Receives have a wr_id of 0, and sends have an odd one. `data` may be NULL when `length` is 0. */
int vb_rs_post_receive(struct vb_rsocket *socket, void *data, uint32_t length);
int vb_rs_post_send(struct vb_rsocket *socket, struct ibv_send_wr request, const void *data,
                    uint32_t length);

static inline bool vb_rs_is_send(const struct ibv_wc *completion)
{
    return (completion->wr_id & 1) != 0;
}

/* The bytes that a completed send carried. */
static inline uint32_t vb_rs_sent_bytes(const struct ibv_wc *completion)
{
    return (uint32_t)(completion->wr_id >> 1);
}

/* What remains of the program's buffers. */
struct vb_rs_cursor {
    const struct iovec *part;
    size_t offset;
    size_t left;
};

void vb_rs_gather(struct vb_rs_cursor *cursor, uint8_t *to, size_t length);
void vb_rs_scatter(struct vb_rs_cursor *cursor, const uint8_t *from, size_t length);
