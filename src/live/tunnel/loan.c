#include "live/tunnel/loan.h"

#include "base/clock.h"

#include <sys/syscall.h>
#include <unistd.h>

/* Shorter than the service thread's look-in, which then finds that a poller has gone. */
static const uint64_t term_ns = 750 * VB_NS_PER_US;
/* Were the relay to read while a borrower is kept from finishing its own read, frames would pass
 * each other. */
static const uint64_t reading_term_ns = 20 * VB_NS_PER_MS;

static uint64_t end_ns(uint64_t word)
{
    return vb_round_down(word, VB_PROCESS_SLOTS);
}

static bool is_held_by(uint64_t word, uint32_t process)
{
    return word != 0 && word % VB_PROCESS_SLOTS == vb_process_slot(process);
}

enum vb_loan_answer vb_loan_take(struct vb_socket_loan *loan, uint32_t process, uint64_t now_ns)
{
    uint64_t word = atomic_load(&loan->word);
    const uint64_t wanted = end_ns(now_ns + reading_term_ns) | vb_process_slot(process);
    const bool is_own = is_held_by(word, process);
    if ((!is_own && end_ns(word) > now_ns) ||
        !atomic_compare_exchange_strong(&loan->word, &word, wanted)) {
        return VB_LOAN_REFUSED;
    }
    return is_own ? VB_LOAN_RENEWED : VB_LOAN_NEW;
}

void vb_loan_shorten(struct vb_socket_loan *loan, uint32_t process, uint64_t now_ns)
{
    uint64_t word = atomic_load(&loan->word);
    if (is_held_by(word, process)) {
        atomic_compare_exchange_strong(&loan->word, &word,
                                       end_ns(now_ns + term_ns) | vb_process_slot(process));
    }
}

void vb_loan_return(struct vb_socket_loan *loan, uint32_t process)
{
    uint64_t word = atomic_load(&loan->word);
    /* A longer term means that another of the process's threads is reading. */
    if (is_held_by(word, process) && end_ns(word) <= vb_now_ns() + term_ns &&
        atomic_compare_exchange_strong(&loan->word, &word, 0)) {
        atomic_fetch_add(&loan->returns, 1);
        syscall(SYS_futex, &loan->returns, FUTEX_WAKE, 1, NULL, NULL, 0);
    }
}

void vb_loan_await_end(struct vb_socket_loan *loan)
{
    for (;;) {
        /* We announce and then look; a borrower takes and then looks. One sees the other. */
        atomic_store(&loan->relay_is_reading, true);
        const uint32_t returns = atomic_load(&loan->returns);
        uint64_t word = atomic_load(&loan->word);
        if (word == 0 || (end_ns(word) <= vb_now_ns() &&
                          atomic_compare_exchange_strong(&loan->word, &word, 0))) {
            return;
        }
        atomic_store(&loan->relay_is_reading, false);
        const struct timespec end = vb_timespec(vb_min(end_ns(word), vb_now_ns() + term_ns));
        syscall(SYS_futex, &loan->returns, FUTEX_WAIT_BITSET, returns, &end, NULL,
                FUTEX_BITSET_MATCH_ANY);
    }
}
