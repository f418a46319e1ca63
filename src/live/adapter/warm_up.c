#include "live/adapter/warm_up.h"

#include "live/shared/receive_ring.h"

enum {
    LARGEST_QUEUE = 256 * 1024,
    FIRST_EXTENTS = 4,
};

static void populate_queue(struct vb_slice *slice, const void *header, uint32_t entries,
                           size_t bytes)
{
    if (bytes <= LARGEST_QUEUE) {
        vb_arena_populate(header, 1);
        vb_arena_populate(vb_slice_at(slice, entries), bytes);
    }
}

static void populate_cq(struct vb_slice *slice, const struct vb_shared_cq *cq)
{
    const struct vb_completion_ring *ring = vb_slice_at(slice, atomic_load(&cq->ring));
    populate_queue(slice, ring, ring->entries, vb_completion_ring_bytes(ring->mask + 1));
}

static void populate_receiver(struct vb_peer *peer, const struct vb_qp_record *record)
{
    for (uint32_t slot = 0; slot < FIRST_EXTENTS; slot++) {
        vb_peer_view(peer, atomic_load(&peer->slice->extents[slot].id));
    }
    if (record->receive_ring != 0) {
        const struct vb_receive_ring *ring = vb_slice_at(peer->slice, record->receive_ring);
        populate_queue(peer->slice, ring, ring->entries, (ring->mask + 1) * (size_t)ring->stride);
        populate_cq(peer->slice, vb_slice_at(peer->slice, record->receive_cq));
    }
}

void vb_qp_warm_up(struct vb_qp *qp)
{
    struct vb_visitor *visitor = vb_visitor();
    const struct vb_qp_record *record = vb_qp_record(vb_self.arena, qp->attr.dest_qp_num);
    const uint32_t process = record->owner;
    struct vb_peer *peer = process != 0 ? vb_peer_of(process) : NULL;
    /* Once for each peer, so that a program with many connections pays next to nothing. */
    if (visitor == NULL || peer == NULL || qp->send_cq == NULL || peer->warmed_for == process) {
        return;
    }
    peer->warmed_for = process;
    populate_cq(vb_self.slice, qp->send_cq->shared);
    if (qp->receive_cq != NULL) {
        populate_cq(vb_self.slice, qp->receive_cq->shared);
    }

    vb_visit_begin(visitor, process);
    if (vb_process_is_alive(vb_self.arena, process) && record->owner == process &&
        atomic_load(&record->number) == qp->attr.dest_qp_num) {
        populate_receiver(peer, record);
    }
    vb_visit_end(visitor);
}
