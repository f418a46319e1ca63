/* The data of a stream socket. Each end writes into a ring in the other's memory with RDMA writes,
 * whose immediate data gives the length. Empty writes return credit and end the stream. */
#pragma once

#include "compat/rdmacm/rsocket/queues.h"

/* What each end tells the other while they connect. */
struct vb_rs_greeting {
    uint32_t protocol;
    uint32_t key;
    uint64_t ring;
    uint32_t ring_size;
    uint32_t receives;
    uint32_t mappings; /* The room in the table that follows the ring. */
};

/* An entry of that table: a buffer that the peer has opened with riomap. Free when empty. */
struct vb_rs_window {
    uint64_t offset;
    uint64_t address;
    uint64_t length;
    uint32_t key;
};

struct vb_rs_stream {
    struct vb_rs_greeting own;
    struct vb_rs_greeting peer;

    /* Running totals, of bytes unless they say otherwise. */
    uint64_t staged; /* Copied to the send buffer. */
    uint64_t completed;
    uint64_t sent; /* Written to the peer's ring. */
    uint64_t credited;
    uint32_t messages_uncredited;
    uint64_t arrived;
    uint64_t read;
    uint32_t bytes_owed;
    uint32_t messages_owed;

    bool read_shut;
    bool write_shut;
    bool end_sent;
    bool peer_ended;
    bool peer_gone;
    bool broken; /* The queue pair has failed. */

    struct vb_list mappings;
};

int vb_rs_stream_create(struct vb_rsocket *socket);
void vb_rs_stream_destroy(struct vb_rsocket *socket);
/* EPROTO unless the peer is an rsocket. */
int vb_rs_stream_meet(struct vb_rsocket *socket, const struct rdma_conn_param *peer);

void vb_rs_stream_complete(struct vb_rsocket *socket, const struct ibv_wc *completion);
/* Sends the credit and the end of the stream that are due. */
void vb_rs_stream_settle(struct vb_rsocket *socket);
short vb_rs_stream_readiness(const struct vb_rsocket *socket);

/* Each moves what it can without waiting: EAGAIN when that is nothing. At the end of the stream,
 * reading succeeds and moves nothing. */
int vb_rs_stream_write(struct vb_rsocket *socket, struct vb_rs_cursor *from);
int vb_rs_stream_read(struct vb_rsocket *socket, struct vb_rs_cursor *to, bool peek);
/* Writes up to `limit` bytes straight to the peer's memory, in order with the stream. */
int vb_rs_stream_place(struct vb_rsocket *socket, struct vb_rs_cursor *from, uint64_t address,
                       uint32_t key, size_t limit);

/* The buffers of riomap. */
int vb_rs_write_mapped(struct vb_rsocket *socket, struct vb_rs_cursor *from, uint64_t offset);
void vb_rs_forget_mappings(struct vb_rs_stream *stream);
