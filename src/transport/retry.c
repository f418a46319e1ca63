#include "transport/retry.h"

#include "base/compiler.h"

void vb_retry_on_silence(struct vb_retry *retry, struct vb_retry_limits limits, uint64_t now_ns)
{
    /* The wait is 4.096 us * 2^timeout, and 0 turns it off. */
    const uint64_t unit_ns = 4096;
    retry->due_ns = limits.timeout == 0 ? UINT64_MAX : now_ns + (unit_ns << limits.timeout);
    retry->out_of_tries = retry->timeouts++ >= limits.retry_count;
}

bool vb_retry_on_rnr_nak(struct vb_retry *retry, struct vb_retry_limits limits, uint8_t timer_code,
                         uint64_t now_ns)
{
    if (limits.rnr_retry != VB_RNR_RETRY_FOR_EVER && retry->rnr_naks++ >= limits.rnr_retry) {
        return false;
    }
    retry->timeouts = 0; /* A NAK shows that the responder is there. */
    retry->due_ns = now_ns + vb_rnr_wait_ns(timer_code);
    return true;
}

void vb_retry_hasten(struct vb_retry *retry, uint32_t divisor, uint64_t now_ns)
{
    if (divisor > 1 && retry->due_ns != UINT64_MAX) {
        /* Endless retries with no wait between them would take a whole core. */
        const uint64_t wait_ns = retry->due_ns - now_ns;
        retry->due_ns = now_ns + vb_max(wait_ns / divisor, vb_min(wait_ns, vb_rnr_wait_ns(1)));
    }
}

uint64_t vb_rnr_wait_ns(uint8_t timer_code)
{
    /* In steps of 10 us the codes run 1, 2, 3, 4, 6, 8, 12, 16...; code 0 comes after 31. */
    const uint64_t step_ns = 10000;
    const unsigned code = timer_code == 0 ? 32 : timer_code;
    if (code == 1) {
        return step_ns;
    }
    return step_ns * (2 + code % 2) << (code / 2 - 1);
}
