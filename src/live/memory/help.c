#include "live/memory/help.h"

#include "base/clock.h"
#include "base/spinlock.h"
#include "live/memory/address_space.h"
#include "live/memory/copy.h"
#include "live/memory/guarded_copy.h"

#include <string.h>

/* The mailbox's state: a serial number, the helper, the requester and the phase, 16 bits each. */
enum phase {
    PHASE_FREE,
    PHASE_HELD, /* By the requester alone: being filled, or declined. */
    PHASE_OFFERED,
    PHASE_CLAIMED,
    PHASE_DONE,
};

enum helpers {
    HELPS_LARGE = 1,
    HELPS_SMALL = 2,
};

/* About what the system call would have cost. */
static const uint64_t claim_patience_ns = 1500;

enum {
    FIELD_MASK = 0xffff,
    ROUNDS_PER_CLOCK_READING = 16,
    ROUNDS_FOR_A_SMALL_JOB = 200,
};

static enum phase phase_of(uint64_t state)
{
    return (enum phase)(state & FIELD_MASK);
}

static uint64_t with_phase(uint64_t state, enum phase phase)
{
    return (state & ~(uint64_t)FIELD_MASK) | phase;
}

static struct vb_visitor *requester_of(uint64_t state)
{
    return &vb_self.arena->visitors[(state >> 16 & FIELD_MASK) % VB_VISITOR_SLOTS];
}

static struct vb_visitor *helper_of(uint64_t state)
{
    return &vb_self.arena->visitors[(state >> 32 & FIELD_MASK) % VB_VISITOR_SLOTS];
}

/* A requester frees the mailbox before its visit ends, unless it dies. */
static bool is_available(uint64_t state, const struct vb_visit *visit)
{
    if (VB_LIKELY(phase_of(state) == PHASE_FREE)) {
        return true;
    }
    const struct vb_visitor *holder = requester_of(state);
    return phase_of(state) != PHASE_CLAIMED &&
           (holder == visit->visitor || (uint32_t)atomic_load(&holder->visit) != visit->process);
}

static bool offer(const struct vb_visit *visit, const struct vb_move *move, bool direct)
{
    struct vb_mailbox *mailbox = &visit->peer->slice->mailbox;
    __builtin_prefetch(mailbox, 1);
    uint64_t state = atomic_load_explicit(&mailbox->state, memory_order_relaxed);
    const uint64_t held =
        ((state >> 48) + 1) << 48 | (uint64_t)vb_visitor_index(visit->visitor) << 16 | PHASE_HELD;
    if ((atomic_load_explicit(&mailbox->helpers, memory_order_relaxed) &
         (direct ? HELPS_LARGE : HELPS_SMALL)) == 0 ||
        visit->process == vb_self.id || !is_available(state, visit) ||
        !atomic_compare_exchange_strong(&mailbox->state, &state, held)) {
        return false;
    }

    mailbox->address = move->remote.address;
    mailbox->length = (uint32_t)move->length;
    mailbox->key = move->remote.key;
    mailbox->write = move->write;
    mailbox->direct = direct;
    if (direct) {
        mailbox->requester.address = (uint64_t)move->local;
        mailbox->requester.process = vb_self.id;
    } else if (move->write) {
        memcpy(mailbox->bytes, move->local, move->length);
    }
    atomic_store_explicit(&mailbox->state, with_phase(held, PHASE_OFFERED), memory_order_release);
    return true;
}

static void await_claim(struct vb_mailbox *mailbox)
{
    uint64_t deadline_ns = 0;
    for (unsigned round = 1; phase_of(atomic_load(&mailbox->state)) == PHASE_OFFERED; round++) {
        vb_cpu_relax();
        if (round % ROUNDS_PER_CLOCK_READING == 0) {
            const uint64_t now_ns = vb_now_ns();
            if (deadline_ns == 0) {
                deadline_ns = now_ns + claim_patience_ns;
            } else if (now_ns > deadline_ns) {
                return;
            }
        }
    }
}

/* Ends the job one way or the other, and gives the mailbox's state, which is ours alone by then. */
static uint64_t conclude(struct vb_mailbox *mailbox)
{
    uint64_t state = atomic_load(&mailbox->state);
    if (phase_of(state) == PHASE_OFFERED &&
        atomic_compare_exchange_strong(&mailbox->state, &state, with_phase(state, PHASE_HELD))) {
        atomic_store(&mailbox->helpers, 0); /* Nobody waits again until a poller is back. */
        return with_phase(state, PHASE_HELD);
    }
    for (unsigned round = 0; phase_of(state) == PHASE_CLAIMED && round < ROUNDS_FOR_A_SMALL_JOB;
         round++) {
        vb_cpu_relax();
        state = atomic_load(&mailbox->state);
    }
    if (phase_of(state) == PHASE_CLAIMED) {
        struct vb_visitor *helper = helper_of(state);
        const uint64_t helping = atomic_load(&helper->visit);
        if (atomic_load(&mailbox->state) == state && (uint32_t)helping != 0) {
            vb_visit_await(helper, helping);
        }
        if (atomic_compare_exchange_strong(&mailbox->state, &state,
                                           with_phase(state, PHASE_HELD))) {
            atomic_store(&mailbox->helpers, 0);
            return with_phase(state, PHASE_HELD);
        }
    }
    return state;
}

static bool release(struct vb_mailbox *mailbox, uint64_t state)
{
    atomic_store_explicit(&mailbox->state, with_phase(state, PHASE_FREE), memory_order_release);
    return phase_of(state) == PHASE_DONE;
}

bool vb_help_with_small(const struct vb_visit *visit, const struct vb_move *move)
{
    struct vb_mailbox *mailbox = &visit->peer->slice->mailbox;
    if (!move->local_intact || !offer(visit, move, false)) {
        return false;
    }
    await_claim(mailbox);
    const uint64_t state = conclude(mailbox);
    if (phase_of(state) == PHASE_DONE && !move->write) {
        memcpy(move->local, mailbox->bytes, move->length);
    }
    return release(mailbox, state);
}

bool vb_help_offer(const struct vb_visit *visit, const struct vb_move *move)
{
    return move->local_intact && offer(visit, move, true);
}

bool vb_help_collect(const struct vb_visit *visit)
{
    struct vb_mailbox *mailbox = &visit->peer->slice->mailbox;
    return release(mailbox, conclude(mailbox));
}

/* What a helper reads before it claims, since a job that is taken back may be overwritten. */
struct job {
    uint64_t address;
    uint64_t requester_address;
    uint32_t requester;
    uint32_t length;
    uint32_t key;
    bool write;
    bool direct;
};

static bool do_job(struct vb_visitor *visitor, const struct job *job, char *bytes)
{
    struct vb_key_record *key = vb_key_record(vb_self.arena, job->key);
    if (atomic_load(&key->key) != job->key || !vb_region_is_intact(key)) {
        return false;
    }
    char *own = (char *)job->address;
    if (!job->direct) {
        return vb_guarded_copy_is_available() &&
               vb_guarded_copy(job->write ? own : bytes, job->write ? bytes : own, job->length,
                               &visitor->revoked);
    }
    const struct vb_visit visit = {
        .visitor = visitor, .peer = vb_peer_of(job->requester), .process = job->requester};
    /* "On demand" makes any fault a failure, which the requester then meets for itself. */
    const struct vb_move move = {
        .remote = {.address = job->requester_address, .on_demand = true},
        .local = own,
        .length = job->length,
        .write = !job->write,
    };
    return visit.peer != NULL && vb_process_is_alive(vb_self.arena, job->requester) &&
           vb_copy(&visit, &move) == VB_MOVED;
}

__attribute__((noinline)) static void serve(struct vb_mailbox *mailbox, uint64_t state)
{
    struct vb_visitor *visitor = vb_visitor();
    if (visitor == NULL) {
        return;
    }
    const struct job job = {
        .address = mailbox->address,
        .requester_address = mailbox->requester.address,
        .requester = mailbox->requester.process,
        .length = mailbox->length,
        .key = mailbox->key,
        .write = mailbox->write,
        .direct = mailbox->direct,
    };
    uint64_t claimed = with_phase(state, PHASE_CLAIMED) | (uint64_t)vb_visitor_index(visitor) << 32;

    vb_visit_begin(visitor, vb_self.id);
    if (atomic_compare_exchange_strong(&mailbox->state, &state, claimed)) {
        const struct vb_visitor *requester = requester_of(state);
        const bool done =
            !atomic_load(&requester->revoked) && do_job(visitor, &job, mailbox->bytes);
        atomic_compare_exchange_strong(&mailbox->state, &claimed,
                                       with_phase(claimed, done ? PHASE_DONE : PHASE_HELD));
    }
    vb_visit_end(visitor);
}

bool vb_help_peers(void)
{
    struct vb_mailbox *mailbox = &vb_self.slice->mailbox;
    const uint64_t state = atomic_load_explicit(&mailbox->state, memory_order_acquire);
    if (VB_UNLIKELY(phase_of(state) == PHASE_OFFERED)) {
        serve(mailbox, state);
        return true;
    }
    if (VB_UNLIKELY(atomic_load_explicit(&mailbox->helpers, memory_order_relaxed) == 0) &&
        !vb_self.copy_only) {
        atomic_store(&mailbox->helpers,
                     HELPS_LARGE | (vb_guarded_copy_is_available() ? HELPS_SMALL : 0));
    }
    return false;
}
