#include "live/shared/counters.h"

void vb_tally_add(struct vb_tally *total, uint64_t bytes, uint64_t packets)
{
    atomic_fetch_add(&total->bytes, bytes);
    atomic_fetch_add(&total->packets, packets);
}

static void settle_direction(struct vb_arena *arena, struct vb_tally *tally, uint32_t from,
                             uint32_t to)
{
    if (atomic_load(&tally->packets) == 0) {
        return;
    }
    const uint64_t bytes = atomic_exchange(&tally->bytes, 0);
    const uint64_t packets = atomic_exchange(&tally->packets, 0);
    if (from < VB_ADAPTER_SLOTS) {
        vb_tally_add(&arena->ports[from].sent, bytes, packets);
    }
    if (to < VB_ADAPTER_SLOTS) {
        vb_tally_add(&arena->ports[to].received, bytes, packets);
    }
}

void vb_flow_settle(struct vb_arena *arena, struct vb_qp_record *qp)
{
    const uint32_t destination = atomic_load(&qp->flow.destination);
    settle_direction(arena, &qp->flow.out, qp->adapter, destination);
    settle_direction(arena, &qp->flow.back, destination, qp->adapter);
}

static void add_tallies(struct vb_port_counters *sum, const struct vb_tally *sent,
                        const struct vb_tally *received)
{
    sum->sent_bytes += atomic_load(&sent->bytes);
    sum->sent_packets += atomic_load(&sent->packets);
    sum->received_bytes += atomic_load(&received->bytes);
    sum->received_packets += atomic_load(&received->packets);
}

struct vb_port_counters vb_port_counters_read(struct vb_arena *arena, uint32_t adapter)
{
    const struct vb_port_totals *totals = &arena->ports[adapter];
    struct vb_port_counters sum = {
        .multicast_sent_packets = atomic_load(&totals->multicast_sent),
        .multicast_received_packets = atomic_load(&totals->multicast_received),
    };
    /* Totals first: a flow that settles meanwhile is then missed for once, never counted twice. */
    add_tallies(&sum, &totals->sent, &totals->received);

    const uint32_t chunks = (uint32_t)vb_min(atomic_load(&arena->qp_chunks_used), VB_QP_CHUNKS);
    for (uint32_t index = 0; index < chunks * VB_CHUNK_RECORDS; index++) {
        const struct vb_qp_record *qp = &arena->qps[index];
        if (atomic_load(&arena->qp_chunk_owners[index / VB_CHUNK_RECORDS]) == 0) {
            continue;
        }
        if (qp->adapter == adapter) {
            add_tallies(&sum, &qp->flow.out, &qp->flow.back);
        }
        if (atomic_load(&qp->flow.destination) == adapter) {
            add_tallies(&sum, &qp->flow.back, &qp->flow.out);
        }
    }
    return sum;
}
