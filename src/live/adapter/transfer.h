/* Moving a whole message between a request's buffers and a target's. */
#pragma once

#include "live/adapter/target.h"
#include "live/memory/atomic.h"
#include "live/memory/keys.h"

struct vb_piece {
    char *bytes;
    size_t length;
};

/* A request's own buffers, with their keys checked. None is empty. */
struct vb_message {
    uint32_t length;
    uint32_t count;
    bool intact;
    struct vb_piece pieces[VB_MAX_SGE + 1]; /* One more for a datagram's route header. */
};

/* Adds a request's buffers to `message`. With `written`, they must allow local writes. */
enum ibv_wc_status vb_message_gather(struct vb_message *message, const struct ibv_send_wr *request,
                                     uint32_t pd, bool written);

static inline void vb_message_init(struct vb_message *message)
{
    message->length = 0;
    message->count = 0;
    message->intact = true;
}

static inline void vb_message_add(struct vb_message *message, void *bytes, uint32_t length)
{
    message->pieces[message->count++] = (struct vb_piece){bytes, length};
    message->length += length;
}

void vb_message_flatten(const struct vb_message *message, char *to);
void vb_message_fill(const struct vb_message *message, const char *from);

/* The target's buffers, of which the message uses the bytes from `skip` on. */
struct vb_remote_buffers {
    const struct ibv_sge *sges; /* Long enough for it. */
    uint32_t skip;
    struct vb_key_user user;
    unsigned needed;
};

enum vb_transferred {
    VB_TRANSFERRED,
    VB_TRANSFER_DENIED, /* By the target's keys, or its on-demand pages. */
    VB_TRANSFER_LOCAL_FAULT,
    VB_TRANSFER_LOST, /* The target has gone. */
};

enum vb_transferred vb_transfer(const struct vb_target *target, const struct vb_message *message,
                                const struct vb_remote_buffers *remote, bool write);

enum vb_transferred vb_transfer_atomic(const struct vb_target *target, struct ibv_sge word,
                                       struct vb_key_user user, struct vb_atomic operation,
                                       uint64_t *original);
