#include "live/memory/atomic.h"

#include "base/clock.h"
#include "base/spinlock.h"
#include "live/memory/reach.h"
#include "live/shared/counters.h"

/* Unmapped memory takes a read and then a write, so peers take turns at each process. A turn
 * is taken away from a holder that is dead or stopped, whose write then moves nothing. */

static const uint64_t usual_turn_ns = 100 * VB_NS_PER_US;

static struct vb_visitor *holder_of(uint64_t turn)
{
    return &vb_self.arena->visitors[(turn - 1) % VB_VISITOR_SLOTS];
}

VB_COLD static void wait_for_turn(const struct vb_visit *visit, uint64_t own)
{
    _Atomic uint64_t *turn = &visit->peer->slice->atomic_turn;
    uint64_t watched = 0;
    uint64_t since_ns = 0;
    for (unsigned round = 0;; vb_back_off(&round)) {
        uint64_t current = atomic_load(turn);
        if (current != 0 && current != watched) {
            watched = current;
            since_ns = vb_now_ns();
            continue;
        }
        if (current != 0) {
            struct vb_visitor *holder = holder_of(current);
            const uint64_t waited_ns = vb_now_ns() - since_ns;
            /* A dead holder's record may have passed to another thread, even to this one. */
            const bool left =
                holder == visit->visitor || (uint32_t)atomic_load(&holder->visit) != visit->process;
            if (!left && (waited_ns < usual_turn_ns || !vb_visitor_disarm(holder, waited_ns))) {
                continue;
            }
        }
        if (atomic_compare_exchange_strong(turn, &current, own)) {
            return;
        }
    }
}

static enum vb_moved in_view(const struct vb_visit *visit, struct vb_place place,
                             _Atomic uint64_t *word, struct vb_atomic operation, uint64_t *original)
{
    if (operation.compare) {
        *original = operation.operand;
        atomic_compare_exchange_strong(word, original, operation.swap);
    } else {
        *original = atomic_fetch_add(word, operation.operand);
    }
    vb_count(&visit->visitor->moved_bytes[VB_WAY_MAPPED], sizeof *original);
    /* Withdrawn pages read as zeros, so any other value shows that the operation came in time. */
    return vb_view_was_withdrawn(visit, place) && *original == 0 ? VB_MOVE_REVOKED : VB_MOVED;
}

static enum vb_moved in_two_steps(const struct vb_visit *visit, struct vb_place place,
                                  struct vb_atomic operation, uint64_t *original)
{
    uint64_t value = 0;
    struct vb_move move = {
        .remote = place, .local = (char *)&value, .length = sizeof value, .local_intact = true};
    const enum vb_moved read = vb_reach(visit, &move);
    *original = value;
    if (read != VB_MOVED || (operation.compare && value != operation.operand)) {
        return read;
    }
    value = operation.compare ? operation.swap : value + operation.operand;
    move.write = true;
    return vb_reach(visit, &move);
}

enum vb_moved vb_reach_atomic(const struct vb_visit *visit, struct vb_place place,
                              struct vb_atomic operation, uint64_t *original)
{
    static _Thread_local uint32_t serial __attribute__((tls_model("initial-exec")));
    _Atomic uint64_t *turn = &visit->peer->slice->atomic_turn;
    uint64_t own = (uint64_t)++serial << 32 | (vb_visitor_index(visit->visitor) + 1);
    uint64_t nobody = 0;
    if (!atomic_compare_exchange_strong(turn, &nobody, own)) {
        wait_for_turn(visit, own);
    }

    char *mapped = vb_mapped(visit, place, sizeof *original);
    const enum vb_moved moved =
        mapped != NULL ? in_view(visit, place, (_Atomic uint64_t *)mapped, operation, original)
                       : in_two_steps(visit, place, operation, original);
    atomic_compare_exchange_strong(turn, &own, 0);
    return moved;
}
