/* riomap: buffers that the peer writes to directly, by offset. */
#include "compat/rdmacm/rsocket/poll.h"
#include "compat/rdmacm/rsocket/stream.h"

#include <stdlib.h>

#define NO_SLOT UINT32_MAX

struct mapping {
    struct vb_list link;
    struct ibv_mr *region;
    uint32_t slot; /* In the peer's table; NO_SLOT when the peer may not write. */
};

static struct mapping *mapping_at(struct vb_list *link)
{
    return VB_CONTAINER(link, struct mapping, link);
}

static void free_mapping(struct mapping *mapping)
{
    vb_list_remove(&mapping->link);
    ibv_dereg_mr(mapping->region);
    free(mapping);
}

void vb_rs_forget_mappings(struct vb_rs_stream *stream)
{
    VB_LIST_EACH (link, &stream->mappings) {
        free_mapping(mapping_at(link));
    }
}

static uint32_t free_slot(struct vb_rs_stream *stream)
{
    for (uint32_t slot = 0; slot < stream->peer.mappings; slot++) {
        bool taken = false;
        VB_LIST_EACH (link, &stream->mappings) {
            taken |= mapping_at(link)->slot == slot;
        }
        if (!taken) {
            return slot;
        }
    }
    return NO_SLOT;
}

/* Waiting lets go of the lock, so a mapping must be in the list, or out of it, before this. */
static int tell_peer(struct vb_rsocket *socket, uint32_t slot, struct vb_rs_window window)
{
    const struct vb_rs_greeting peer = socket->stream->peer;
    const uint64_t end = peer.ring + peer.ring_size + (slot + 1) * sizeof window;
    const struct iovec whole = {&window, sizeof window};
    struct vb_rs_cursor from = {.part = &whole, .left = sizeof window};
    int cause = 0;
    while (cause == 0 && from.left > 0) {
        cause = vb_rs_stream_place(socket, &from, end - from.left, peer.key, from.left);
        if (cause == EAGAIN) {
            cause = vb_rs_await_change(socket);
        }
    }
    return cause;
}

static int map(struct vb_rsocket *socket, void *buffer, size_t length, int prot, off_t offset)
{
    if ((prot & ~PROT_WRITE) != 0 || length == 0 || offset < 0) {
        return EINVAL;
    }
    if (socket->stream == NULL ||
        (socket->state != VB_RS_OPEN && socket->state != VB_RS_ACCEPTING)) {
        return ENOTCONN;
    }
    const uint32_t slot = prot == PROT_WRITE ? free_slot(socket->stream) : NO_SLOT;
    struct mapping *mapping =
        prot == PROT_WRITE && slot == NO_SLOT ? NULL : malloc(sizeof *mapping);
    if (mapping == NULL) {
        return ENOMEM;
    }
    const int access = IBV_ACCESS_LOCAL_WRITE | (slot == NO_SLOT ? 0 : IBV_ACCESS_REMOTE_WRITE);
    mapping->slot = slot;
    mapping->region = ibv_reg_mr(socket->id->pd, buffer, length, access);
    if (mapping->region == NULL) {
        free(mapping);
        return errno;
    }
    vb_list_append(&socket->stream->mappings, &mapping->link);
    const struct vb_rs_window window = {(uint64_t)offset, (uintptr_t)buffer, length,
                                        mapping->region->rkey};
    return slot == NO_SLOT ? 0 : tell_peer(socket, slot, window);
}

VB_EXPORT off_t riomap(int socket, void *buf, size_t len, int prot, VB_UNUSED int flags,
                       off_t offset)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    if (self == NULL) {
        return -1;
    }
    /* Addresses make offsets that cannot overlap. */
    const off_t chosen = offset == -1 ? (off_t)(uintptr_t)buf : offset;
    return vb_rs_leave(self, map(self, buf, len, prot, chosen)) == 0 ? chosen : -1;
}

static int unmap(struct vb_rsocket *socket, const void *buffer, size_t length)
{
    if (socket->stream == NULL) {
        return EINVAL;
    }
    VB_LIST_EACH (link, &socket->stream->mappings) {
        struct mapping *mapping = mapping_at(link);
        const uint32_t slot = mapping->slot;
        if (mapping->region->addr == buffer && mapping->region->length == length) {
            free_mapping(mapping);
            if (slot != NO_SLOT) {
                /* This fails only when the peer can no longer be told anything. */
                tell_peer(socket, slot, (struct vb_rs_window){0});
            }
            return 0;
        }
    }
    return EINVAL;
}

VB_EXPORT int riounmap(int socket, void *buf, size_t len)
{
    struct vb_rsocket *self = vb_rs_enter(socket);
    return self == NULL ? -1 : vb_rs_leave(self, unmap(self, buf, len));
}

int vb_rs_write_mapped(struct vb_rsocket *socket, struct vb_rs_cursor *from, uint64_t offset)
{
    const struct vb_rs_greeting *own = &socket->stream->own;
    for (uint32_t slot = 0; slot < own->mappings; slot++) {
        struct vb_rs_window window;
        memcpy(&window, socket->queues.memory + own->ring_size + slot * sizeof window,
               sizeof window);
        const uint64_t into = offset - window.offset;
        if (offset >= window.offset && into < window.length) {
            return vb_rs_stream_place(socket, from, window.address + into, window.key,
                                      window.length - into);
        }
    }
    return EINVAL;
}
