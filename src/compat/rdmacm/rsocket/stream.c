#include "compat/rdmacm/rsocket/stream.h"

#include <poll.h>
#include <stdlib.h>

enum {
    PROTOCOL = 0x56727301,
    LONGEST_WRITE = 64 * 1024,
    /* Credit goes back in quarters, so at most four notes of each kind are on their way, and the
     * end. They use spare queue slots and need no credit themselves. */
    CREDIT_STEPS = 4,
    SPARE_SLOTS = 16,
    NOTE_SHIFT = 30,
};

/* The top bits of the immediate data. The rest is a count. */
enum note {
    NOTE_DATA,
    NOTE_BYTES_FREED,
    NOTE_MESSAGES_FREED,
    NOTE_END,
};

static uint8_t *send_buffer(const struct vb_rsocket *socket)
{
    return socket->queues.memory + socket->queues.size - vb_rs_setting(socket, VB_RS_SEND_BUFFER);
}

int vb_rs_stream_create(struct vb_rsocket *socket)
{
    struct vb_rs_stream *stream = calloc(1, sizeof *stream);
    if (stream == NULL) {
        return ENOMEM;
    }
    socket->stream = stream;
    vb_list_init(&stream->mappings);
    stream->own = (struct vb_rs_greeting){
        .protocol = PROTOCOL,
        .ring_size =
            (uint32_t)vb_round_up(vb_rs_setting(socket, VB_RS_RECEIVE_BUFFER), VB_CACHE_LINE),
        .receives = vb_rs_setting(socket, VB_RS_RECEIVE_QUEUE),
        .mappings = vb_rs_setting(socket, VB_RS_MAPPINGS),
    };
    const size_t size = stream->own.ring_size + stream->own.mappings * sizeof(struct vb_rs_window) +
                        vb_rs_setting(socket, VB_RS_SEND_BUFFER);
    int cause = vb_rs_queues_create(socket, SPARE_SLOTS, size, IBV_ACCESS_REMOTE_WRITE);
    for (uint32_t i = 0; cause == 0 && i < stream->own.receives + SPARE_SLOTS; i++) {
        cause = vb_rs_post_receive(socket, NULL, 0);
    }
    if (cause == 0) {
        stream->own.key = socket->queues.region->rkey;
        stream->own.ring = (uintptr_t)socket->queues.memory;
    }
    return cause;
}

void vb_rs_stream_destroy(struct vb_rsocket *socket)
{
    if (socket->stream != NULL) {
        vb_rs_forget_mappings(socket->stream);
        free(socket->stream);
        socket->stream = NULL;
    }
}

int vb_rs_stream_meet(struct vb_rsocket *socket, const struct rdma_conn_param *peer)
{
    struct vb_rs_greeting *greeting = &socket->stream->peer;
    if (peer->private_data_len < sizeof *greeting) {
        return EPROTO;
    }
    memcpy(greeting, peer->private_data, sizeof *greeting);
    return greeting->protocol == PROTOCOL && greeting->ring_size > 0 ? 0 : EPROTO;
}

void vb_rs_stream_complete(struct vb_rsocket *socket, const struct ibv_wc *completion)
{
    struct vb_rs_stream *stream = socket->stream;
    if (completion->status != IBV_WC_SUCCESS) {
        stream->broken = true;
        socket->next_look_ns = 0; /* The channel tells whether the peer just closed. */
        return;
    }
    if (vb_rs_is_send(completion)) {
        stream->completed += vb_rs_sent_bytes(completion);
        return;
    }
    const uint32_t count = be32toh(completion->imm_data) & ((1U << NOTE_SHIFT) - 1);
    switch ((enum note)(be32toh(completion->imm_data) >> NOTE_SHIFT)) {
    case NOTE_DATA:
        stream->arrived += count;
        stream->messages_owed++;
        break;
    case NOTE_BYTES_FREED:
        stream->credited += count;
        break;
    case NOTE_MESSAGES_FREED:
        stream->messages_uncredited -= count;
        break;
    case NOTE_END:
        stream->peer_ended = true;
        break;
    }
    stream->broken |= vb_rs_post_receive(socket, NULL, 0) != 0;
}

static bool is_cut_off(const struct vb_rs_stream *stream)
{
    return stream->broken || stream->peer_gone;
}

static struct ibv_send_wr noted_write(const struct vb_rs_stream *stream, enum note note,
                                      uint32_t count)
{
    return (struct ibv_send_wr){
        .opcode = IBV_WR_RDMA_WRITE_WITH_IMM,
        .imm_data = htobe32((uint32_t)note << NOTE_SHIFT | count),
        .wr.rdma = {stream->peer.ring + stream->sent % stream->peer.ring_size, stream->peer.key},
    };
}

static bool send_note(struct vb_rsocket *socket, enum note note, uint32_t count)
{
    return socket->queues.sends_in_flight < vb_rs_setting(socket, VB_RS_SEND_QUEUE) + SPARE_SLOTS &&
           vb_rs_post_send(socket, noted_write(socket->stream, note, count), NULL, 0) == 0;
}

void vb_rs_stream_settle(struct vb_rsocket *socket)
{
    struct vb_rs_stream *stream = socket->stream;
    if (socket->state != VB_RS_OPEN || is_cut_off(stream)) {
        return;
    }
    if (stream->bytes_owed >= stream->own.ring_size / CREDIT_STEPS &&
        send_note(socket, NOTE_BYTES_FREED, stream->bytes_owed)) {
        stream->bytes_owed = 0;
    }
    if (stream->messages_owed * CREDIT_STEPS >= stream->own.receives &&
        send_note(socket, NOTE_MESSAGES_FREED, stream->messages_owed)) {
        stream->messages_owed = 0;
    }
    if (stream->write_shut && !stream->end_sent) {
        stream->end_sent = send_note(socket, NOTE_END, 0);
    }
}

/* How many bytes one more write may take from the send buffer. */
static size_t room_to_stage(const struct vb_rsocket *socket)
{
    const struct vb_rs_stream *stream = socket->stream;
    const size_t size = vb_rs_setting(socket, VB_RS_SEND_BUFFER);
    if (socket->state != VB_RS_OPEN ||
        socket->queues.sends_in_flight >= vb_rs_setting(socket, VB_RS_SEND_QUEUE)) {
        return 0;
    }
    const size_t unused = size - (stream->staged - stream->completed);
    return vb_min(vb_min(unused, size - stream->staged % size), LONGEST_WRITE);
}

static size_t room_at_peer(const struct vb_rs_stream *stream)
{
    const size_t size = stream->peer.ring_size;
    if (stream->messages_uncredited >= stream->peer.receives) {
        return 0;
    }
    return vb_min(size - (stream->sent - stream->credited), size - stream->sent % size);
}

static bool reads_end(const struct vb_rs_stream *stream)
{
    return stream->read_shut || stream->peer_ended || is_cut_off(stream);
}

short vb_rs_stream_readiness(const struct vb_rsocket *socket)
{
    const struct vb_rs_stream *stream = socket->stream;
    const bool writes_end = stream->write_shut || is_cut_off(stream);
    const bool writable = writes_end || (room_to_stage(socket) > 0 && room_at_peer(stream) > 0);
    /* As with TCP, a peer that closes only ends our reading. */
    const bool failed = stream->broken && !stream->peer_gone;
    return (short)((stream->arrived > stream->read ? POLLIN : 0) |
                   (reads_end(stream) ? POLLIN | POLLRDHUP : 0) | (writable ? POLLOUT : 0) |
                   (reads_end(stream) && stream->write_shut ? POLLHUP : 0) |
                   (failed ? POLLERR | POLLHUP : 0));
}

static int write_refusal(const struct vb_rs_stream *stream)
{
    if (stream->write_shut || stream->peer_gone) {
        return EPIPE;
    }
    return stream->broken ? ECONNRESET : 0;
}

static int stage_and_post(struct vb_rsocket *socket, struct ibv_send_wr request,
                          struct vb_rs_cursor *from, uint32_t length)
{
    struct vb_rs_stream *stream = socket->stream;
    uint8_t *place =
        send_buffer(socket) + stream->staged % vb_rs_setting(socket, VB_RS_SEND_BUFFER);
    vb_rs_gather(from, place, length);
    stream->staged += length;
    stream->broken |= vb_rs_post_send(socket, request, place, length) != 0;
    return write_refusal(stream);
}

int vb_rs_stream_write(struct vb_rsocket *socket, struct vb_rs_cursor *from)
{
    struct vb_rs_stream *stream = socket->stream;
    const size_t wanted = from->left;
    int cause = write_refusal(stream);
    while (cause == 0 && from->left > 0) {
        const uint32_t length =
            (uint32_t)vb_min(from->left, vb_min(room_to_stage(socket), room_at_peer(stream)));
        if (length == 0) {
            return from->left == wanted ? EAGAIN : 0;
        }
        cause = stage_and_post(socket, noted_write(stream, NOTE_DATA, length), from, length);
        stream->sent += length;
        stream->messages_uncredited++;
    }
    return cause;
}

int vb_rs_stream_place(struct vb_rsocket *socket, struct vb_rs_cursor *from, uint64_t address,
                       uint32_t key, size_t limit)
{
    const uint32_t length = (uint32_t)vb_min(vb_min(from->left, limit), room_to_stage(socket));
    const int cause = write_refusal(socket->stream);
    if (cause != 0 || length == 0) {
        return cause != 0 ? cause : EAGAIN;
    }
    const struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {address, key}};
    return stage_and_post(socket, request, from, length);
}

int vb_rs_stream_read(struct vb_rsocket *socket, struct vb_rs_cursor *to, bool peek)
{
    struct vb_rs_stream *stream = socket->stream;
    const size_t size = stream->own.ring_size;
    if (stream->arrived == stream->read) {
        if (stream->broken && !stream->peer_gone && !stream->peer_ended) {
            return ECONNRESET;
        }
        return reads_end(stream) || to->left == 0 ? 0 : EAGAIN;
    }
    const size_t length = vb_min(to->left, vb_min(stream->arrived - stream->read, size));
    const size_t before_wrap = vb_min(length, size - stream->read % size);
    vb_rs_scatter(to, socket->queues.memory + stream->read % size, before_wrap);
    vb_rs_scatter(to, socket->queues.memory, length - before_wrap);
    if (!peek) {
        stream->read += length;
        stream->bytes_owed += length;
        vb_rs_stream_settle(socket);
    }
    return 0;
}
