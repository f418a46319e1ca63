#include "live/shared/completion_ring.h"

#include "base/clock.h"
#include "base/spinlock.h"

#include <string.h>

/* An entry's word: a ticket, then the process slot of an unfinished producer, then the phase. */
enum phase {
    PHASE_VOID, /* Nothing is here, and the next lap may use it. */
    PHASE_FULL,
    PHASE_CLAIMED,
    PHASE_ABANDONED, /* Its producer may yet write to it, so every lap passes it by. */
};

enum {
    PHASE_BITS = 2,
    TICKET_SHIFT = PHASE_BITS + VB_PROCESS_SLOT_BITS,
    /* A producer that is running finishes in far fewer. */
    PATIENCE_ROUNDS = 64,
};

static const uint64_t sealed = UINT64_MAX;

static uint64_t make_word(uint64_t ticket, uint32_t slot, enum phase phase)
{
    return ticket << TICKET_SHIFT | (uint64_t)slot << PHASE_BITS | phase;
}

static uint64_t ticket_of(uint64_t word)
{
    return word >> TICKET_SHIFT;
}

static uint32_t slot_of(uint64_t word)
{
    return (word >> PHASE_BITS) % VB_PROCESS_SLOTS;
}

static enum phase phase_of(uint64_t word)
{
    return (enum phase)(word % (1 << PHASE_BITS));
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

static bool may_still_be_written(struct vb_arena *arena, uint64_t word)
{
    const uint32_t producer = atomic_load(&arena->processes[slot_of(word)].id);
    return phase_of(word) == PHASE_ABANDONED && producer != 0 &&
           vb_process_is_alive(arena, producer);
}

/* After a failed guess at the entry's word, which was `word`. Otherwise moves `*ticket` on. */
VB_COLD static bool claim_contended(struct vb_arena *arena, struct vb_completion *entry,
                                    uint64_t word, uint64_t *ticket, uint32_t slot)
{
    while (ticket_of(word) < *ticket) {
        const bool usable = !may_still_be_written(arena, word);
        const uint64_t next = usable ? make_word(*ticket, slot, PHASE_CLAIMED)
                                     : make_word(*ticket, slot_of(word), PHASE_ABANDONED);
        if (atomic_compare_exchange_strong(&entry->word, &word, next)) {
            if (usable) {
                return true;
            }
            word = next;
        }
    }
    *ticket = ticket_of(word) + 1;
    return false;
}

VB_COLD static void give_back(struct vb_completion *entry, uint64_t word)
{
    while (word != sealed && !atomic_compare_exchange_weak(
                                 &entry->word, &word, make_word(ticket_of(word), 0, PHASE_VOID))) {
    }
}

enum attempt {
    ADDED,
    NO_ROOM,
    AGAIN,
};

static enum attempt try_add(struct vb_arena *arena, struct vb_completion_ring *ring,
                            struct vb_completion *entries, uint32_t slot,
                            const struct vb_completion_draft *draft, uint64_t time_ns)
{
    uint64_t ticket = atomic_load_explicit(&ring->tail, memory_order_relaxed);
    struct vb_completion *entry = NULL;
    for (bool claimed = false; !claimed;) {
        if (VB_UNLIKELY(!has_room(ring, ticket))) {
            return NO_ROOM;
        }
        entry = &entries[ticket & ring->mask];
        /* Guessing the word, not reading it, takes the polled cache line in one transfer. */
        uint64_t word = make_word(ticket - ring->mask - 1, 0, PHASE_FULL);
        claimed = atomic_compare_exchange_strong(&entry->word, &word,
                                                 make_word(ticket, slot, PHASE_CLAIMED)) ||
                  claim_contended(arena, entry, word, &ticket, slot);
    }

    entry->header = draft->header;
    memcpy(entry->payload, draft->body, draft->body_length);
    if (draft->source != NULL) {
        entry->source = *draft->source;
    }
    if (time_ns != 0) {
        entry->time_ns = time_ns;
    }
    uint64_t word = make_word(ticket, slot, PHASE_CLAIMED);
    if (VB_UNLIKELY(!atomic_compare_exchange_strong(&entry->word, &word,
                                                    make_word(ticket, 0, PHASE_FULL)))) {
        give_back(entry, word);
        return AGAIN;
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

static uint64_t word_at(const struct vb_ring_reader *reader, uint64_t ticket)
{
    return atomic_load_explicit(&reader->entries[ticket & reader->mask].word, memory_order_acquire);
}

bool vb_completion_may_wait(const struct vb_ring_reader *reader)
{
    const uint64_t head = atomic_load_explicit(&reader->ring->head, memory_order_relaxed);
    return ticket_of(word_at(reader, head)) >= head;
}

/* True once the entry's word has changed, by our hand or its producer's. */
VB_COLD static bool abandon_if_in_the_way(const struct vb_ring_reader *reader, uint64_t ticket,
                                          uint64_t word)
{
    if (ticket_of(word_at(reader, ticket + 1)) <= ticket) {
        return false;
    }
    for (unsigned round = 0; round < PATIENCE_ROUNDS && word_at(reader, ticket) == word; round++) {
        vb_cpu_relax();
    }
    atomic_compare_exchange_strong(&reader->entries[ticket & reader->mask].word, &word,
                                   make_word(ticket, slot_of(word), PHASE_ABANDONED));
    return true;
}

struct vb_completion *vb_completion_find(const struct vb_ring_reader *reader, uint64_t *ticket)
{
    for (;;) {
        const uint64_t word = word_at(reader, *ticket);
        if (VB_LIKELY(word == make_word(*ticket, 0, PHASE_FULL))) {
            return &reader->entries[*ticket & reader->mask];
        }
        if (ticket_of(word) != *ticket) {
            return NULL;
        }
        if (phase_of(word) != PHASE_CLAIMED) {
            ++*ticket;
        } else if (!abandon_if_in_the_way(reader, *ticket, word)) {
            return NULL;
        }
    }
}

struct vb_completion *vb_completion_seal(const struct vb_ring_reader *reader, uint64_t ticket)
{
    struct vb_completion *entry = &reader->entries[ticket & reader->mask];
    return atomic_exchange(&entry->word, sealed) == make_word(ticket, 0, PHASE_FULL) ? entry : NULL;
}
