#include "live/shared/completion_ring.h"

#include "base/clock.h"
#include "base/spinlock.h"

#include <string.h>

/* A claim: a ticket, then the process slot of a producer that has not let go, then the phase. */
enum phase {
    PHASE_VOID, /* Nothing is here, and the next lap may use it. */
    PHASE_FULL,
    PHASE_CLAIMED,
    /* Every lap passes these by until their producer is back, and learns from them how it fared. */
    PHASE_ABANDONED,
    PHASE_DELIVERED,
};

enum {
    PHASE_BITS = 3,
    TICKET_SHIFT = PHASE_BITS + VB_PROCESS_SLOT_BITS,
    /* A producer that is running finishes in far fewer. */
    PATIENCE_ROUNDS = 64,
};

static const uint64_t sealed_ticket = UINT64_MAX >> TICKET_SHIFT;

static uint64_t make_claim(uint64_t ticket, uint32_t slot, enum phase phase)
{
    return ticket << TICKET_SHIFT | (uint64_t)slot << PHASE_BITS | phase;
}

static uint64_t ticket_of(uint64_t claim)
{
    return claim >> TICKET_SHIFT;
}

static uint32_t slot_of(uint64_t claim)
{
    return (claim >> PHASE_BITS) % VB_PROCESS_SLOTS;
}

static enum phase phase_of(uint64_t claim)
{
    return (enum phase)(claim % (1 << PHASE_BITS));
}

static _Atomic uint64_t *claim_at(struct vb_completion *entries, uint64_t mask, uint64_t ticket)
{
    return (_Atomic uint64_t *)(entries + mask + 1) + (ticket & mask);
}

void vb_completion_ring_init(struct vb_completion_ring *ring, uint32_t entries, uint32_t size,
                             uint32_t capacity)
{
    ring->entries = entries;
    ring->mask = size - 1;
    ring->capacity = capacity;
    /* Starting on the second lap makes a zeroed entry an old one. */
    ring->tail = size;
    ring->head_seen = size;
    ring->head = size;
    ring->doubtful_below = size;
}

static bool has_room(struct vb_completion_ring *ring, uint64_t ticket)
{
    if (ticket < atomic_load_explicit(&ring->head_seen, memory_order_acquire) + ring->capacity) {
        return true;
    }
    const uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    atomic_store_explicit(&ring->head_seen, head, memory_order_release);
    return ticket < head + ring->capacity;
}

static bool is_still_held(struct vb_arena *arena, uint64_t claim)
{
    const uint32_t producer = atomic_load(&arena->processes[slot_of(claim)].id);
    return phase_of(claim) >= PHASE_CLAIMED && producer != 0 &&
           vb_process_is_alive(arena, producer);
}

/* For an entry that was not simply free. Unless it is claimed, `*ticket` moves on. */
VB_COLD static bool claim_contended(struct vb_arena *arena, _Atomic uint64_t *claim,
                                    uint64_t *ticket, uint32_t slot)
{
    uint64_t seen = atomic_load(claim);
    while (ticket_of(seen) < *ticket) {
        const bool usable = !is_still_held(arena, seen);
        /* The consumer has passed the last lap's entry, and took it unless it abandoned it. */
        const enum phase fate =
            phase_of(seen) == PHASE_ABANDONED ? PHASE_ABANDONED : PHASE_DELIVERED;
        const uint64_t next = usable ? make_claim(*ticket, slot, PHASE_CLAIMED)
                                     : make_claim(*ticket, slot_of(seen), fate);
        if (atomic_compare_exchange_strong(claim, &seen, next)) {
            if (usable) {
                return true;
            }
            seen = next;
        }
    }
    *ticket = ticket_of(seen) + 1;
    return false;
}

VB_COLD static void cast_doubt_below(struct vb_completion_ring *ring, uint64_t ticket)
{
    uint64_t seen = atomic_load(&ring->doubtful_below);
    while (seen < ticket && !atomic_compare_exchange_weak(&ring->doubtful_below, &seen, ticket)) {
    }
}

enum attempt {
    ADDED,
    NO_ROOM,
    AGAIN,
};

/* For a producer whose claim others have changed to `seen`. */
VB_COLD static enum attempt give_back(_Atomic uint64_t *claim, uint64_t seen)
{
    const enum attempt outcome = phase_of(seen) == PHASE_DELIVERED ? ADDED : AGAIN;
    while (
        ticket_of(seen) != sealed_ticket &&
        !atomic_compare_exchange_weak(claim, &seen, make_claim(ticket_of(seen), 0, PHASE_VOID))) {
    }
    return outcome;
}

static void fill(struct vb_completion *entry, const struct vb_completion_draft *draft,
                 uint64_t time_ns)
{
    /* A constant length spares the commonest case a call. */
    if (draft->body_length == sizeof entry->wr_id) {
        memcpy(entry->payload, draft->body, sizeof entry->wr_id);
    } else {
        memcpy(entry->payload, draft->body, draft->body_length);
    }
    if (draft->source != NULL) {
        entry->source = *draft->source;
    }
    if (time_ns != 0) {
        entry->time_ns = time_ns;
    }
    entry->header = draft->header;
}

static enum attempt try_add(struct vb_arena *arena, struct vb_completion_ring *ring,
                            struct vb_completion *entries, uint32_t slot,
                            const struct vb_completion_draft *draft, uint64_t time_ns)
{
    const uint64_t mask = ring->mask;
    uint64_t ticket = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    _Atomic uint64_t *claim = NULL;
    for (bool claimed = false; !claimed;) {
        if (VB_UNLIKELY(!has_room(ring, ticket))) {
            return NO_ROOM;
        }
        claim = claim_at(entries, mask, ticket);
        uint64_t seen = atomic_load_explicit(claim, memory_order_relaxed);
        claimed = VB_LIKELY(phase_of(seen) < PHASE_CLAIMED && ticket_of(seen) < ticket &&
                            atomic_compare_exchange_strong(
                                claim, &seen, make_claim(ticket, slot, PHASE_CLAIMED))) ||
                  claim_contended(arena, claim, &ticket, slot);
    }
    if (VB_UNLIKELY(atomic_load(claim_at(entries, mask, ticket - 1)) !=
                    make_claim(ticket - 1, 0, PHASE_FULL))) {
        cast_doubt_below(ring, ticket);
    }

    struct vb_completion *entry = &entries[ticket & mask];
    fill(entry, draft, time_ns);
    atomic_store_explicit(&entry->ticket, ticket, memory_order_release);
    uint64_t seen = make_claim(ticket, slot, PHASE_CLAIMED);
    if (VB_UNLIKELY(
            !atomic_compare_exchange_strong(claim, &seen, make_claim(ticket, 0, PHASE_FULL)))) {
        return give_back(claim, seen);
    }
    atomic_store_explicit(&ring->tail, ticket + 1, memory_order_relaxed);
    return ADDED;
}

bool vb_completion_add(struct vb_arena *arena, struct vb_slice *slice, struct vb_shared_cq *cq,
                       uint32_t process, const struct vb_completion_draft *draft)
{
    const uint64_t time_ns = cq->timestamps ? vb_now_ns() : 0;
    for (;;) {
        const uint32_t offset = atomic_load_explicit(&cq->ring, memory_order_acquire);
        struct vb_completion_ring *ring = vb_slice_at(slice, offset);
        const enum attempt attempt = try_add(arena, ring, vb_slice_at(slice, ring->entries),
                                             vb_process_slot(process), draft, time_ns);
        /* A sealed entry has the highest ticket of all, and so looks like a full ring. */
        if (attempt == ADDED || (attempt == NO_ROOM && atomic_load(&cq->ring) == offset)) {
            return attempt == ADDED;
        }
    }
}

static bool is_filled(const struct vb_ring_reader *reader, uint64_t ticket)
{
    return atomic_load_explicit(&reader->entries[ticket & reader->mask].ticket,
                                memory_order_acquire) == ticket;
}

static bool is_doubtful(const struct vb_ring_reader *reader, uint64_t ticket)
{
    return ticket < atomic_load_explicit(&reader->ring->doubtful_below, memory_order_acquire);
}

bool vb_completion_may_wait(const struct vb_ring_reader *reader)
{
    const uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_relaxed);
    return is_filled(reader, head) || is_doubtful(reader, head);
}

/* Decides, once and for all, whether a doubtful entry holds a completion. */
VB_COLD static bool settle(const struct vb_ring_reader *reader, uint64_t ticket)
{
    _Atomic uint64_t *claim = claim_at(reader->entries, reader->mask, ticket);
    for (unsigned round = 0;; round++) {
        uint64_t seen = atomic_load(claim);
        if (phase_of(seen) != PHASE_CLAIMED) {
            return seen == make_claim(ticket, 0, PHASE_FULL);
        }
        if (is_filled(reader, ticket)) {
            return true;
        }
        if (round >= PATIENCE_ROUNDS) {
            atomic_compare_exchange_strong(claim, &seen,
                                           make_claim(ticket, slot_of(seen), PHASE_ABANDONED));
        }
        vb_cpu_relax();
    }
}

struct vb_completion *vb_completion_find(const struct vb_ring_reader *reader, uint64_t *ticket)
{
    for (; VB_UNLIKELY(is_doubtful(reader, *ticket)); ++*ticket) {
        if (settle(reader, *ticket)) {
            break;
        }
    }
    return is_filled(reader, *ticket) ? &reader->entries[*ticket & reader->mask] : NULL;
}

struct vb_completion *vb_completion_seal(const struct vb_ring_reader *reader, uint64_t ticket)
{
    _Atomic uint64_t *claim = claim_at(reader->entries, reader->mask, ticket);
    uint64_t seen = atomic_load(claim);
    bool filled = false;
    enum phase fate = PHASE_ABANDONED;
    do {
        filled = phase_of(seen) == PHASE_FULL ||
                 (phase_of(seen) == PHASE_CLAIMED && is_filled(reader, ticket_of(seen)));
        fate = filled || phase_of(seen) == PHASE_DELIVERED ? PHASE_DELIVERED : PHASE_ABANDONED;
    } while (!atomic_compare_exchange_weak(claim, &seen, make_claim(sealed_ticket, 0, fate)));
    return filled && ticket_of(seen) == ticket ? &reader->entries[ticket & reader->mask] : NULL;
}
