/* Timeouts, waits for the receiver, and going back. transport/retry.h has the rules. */
#include "transport/recovery.h"

#define PS_PER_NS 1000
#define MOST_ADAPTIVE_TRIES 8

static void follow_retry(struct vb_requester *requester, uint64_t now_ps)
{
    vb_retry_hasten(&requester->retry, requester->settings->timer_divisor, now_ps / PS_PER_NS);
    const uint64_t due_ns = requester->retry.due_ns;
    requester->timeout_ps = due_ns == 0 || due_ns == UINT64_MAX ? VB_NEVER : due_ns * PS_PER_NS;
}

void vb_requester_start_timer(struct vb_requester *requester, uint64_t now_ps)
{
    if (requester->retry.due_ns == 0) {
        vb_retry_on_silence(&requester->retry, requester->settings->retry, now_ps / PS_PER_NS);
        follow_retry(requester, now_ps);
    }
    const struct vb_transport_settings *settings = requester->settings;
    struct vb_recovery *recovery = &requester->recovery;
    if (settings->adaptive_ps != 0 && !settings->selective && recovery->probe_ps == VB_NEVER &&
        recovery->probes < MOST_ADAPTIVE_TRIES) {
        recovery->probe_ps = now_ps + (settings->adaptive_ps << recovery->probes);
    }
}

void vb_requester_on_progress(struct vb_requester *requester, uint64_t now_ps)
{
    requester->retry = (struct vb_retry){0};
    requester->timeout_ps = VB_NEVER;
    requester->waits_for_receiver = false;
    requester->went_back = false;
    if (!requester->settings->selective) {
        requester->recovery.probes = 0;
        requester->recovery.probe_ps = VB_NEVER;
    }
    if (vb_psn_before(requester->oldest_psn, requester->asked_psn)) {
        vb_requester_start_timer(requester, now_ps);
    }
}

static void go_back(struct vb_requester *requester)
{
    requester->went_back = true;
    requester->recovery.probe_ps = VB_NEVER;
    if (requester->settings->selective) {
        /* Even if it arrived: the responder lets go of a packet that it has no receive for. */
        vb_recovery_mark(requester, requester->oldest_psn, VB_SENT_LOST);
        return;
    }
    requester->current = requester->oldest;
    requester->next_psn = requester->oldest_psn;
    requester->asked_psn = requester->oldest_psn;
    requester->unasked = requester->settings->ack_every;
    requester->is_timing = false;
}

/* The timer starts again when the oldest packet leaves. */
static void send_oldest_again(struct vb_requester *requester)
{
    requester->retry.due_ns = 0;
    requester->timeout_ps = VB_NEVER;
    go_back(requester);
}

void vb_requester_on_adaptive_timer(struct vb_requester *requester)
{
    requester->recovery.probes++;
    requester->settings->counters[VB_COUNT_ROCE_ADP_RETRANS]++;
    go_back(requester);
}

static void retry(struct vb_requester *requester, enum vb_cc_loss kind, uint64_t now_ps)
{
    if (requester->retry.out_of_tries) {
        requester->error = IBV_WC_RETRY_EXC_ERR;
        return;
    }
    vb_pacing_on_loss(requester, kind,
                      kind == VB_CC_LOSS_TIMEOUT ? vb_requester_flight(requester) : 1, now_ps);
    if (requester->settings->selective) {
        vb_recovery_lose_flight(requester);
    }
    send_oldest_again(requester);
}

void vb_requester_on_timeout(struct vb_requester *requester, uint64_t now_ps)
{
    if (requester->waits_for_receiver) {
        requester->waits_for_receiver = false;
        send_oldest_again(requester);
        return;
    }
    requester->settings->counters[VB_COUNT_LOCAL_ACK_TIMEOUT_ERR]++;
    retry(requester, VB_CC_LOSS_TIMEOUT, now_ps);
}

void vb_requester_on_gap(struct vb_requester *requester, enum vb_transport_counter cause,
                         uint64_t now_ps)
{
    /* All that was in flight behind one loss reports the same gap. */
    if (!requester->went_back && !requester->waits_for_receiver) {
        requester->settings->counters[cause]++;
        retry(requester, VB_CC_LOSS_GAP, now_ps);
    }
}

void vb_requester_on_rnr_nak(struct vb_requester *requester, uint8_t timer_code, uint64_t now_ps)
{
    if (requester->waits_for_receiver) {
        return;
    }
    requester->settings->counters[VB_COUNT_RNR_NAK_RETRY_ERR]++;
    if (!vb_retry_on_rnr_nak(&requester->retry, requester->settings->retry, timer_code,
                             now_ps / PS_PER_NS)) {
        requester->error = IBV_WC_RNR_RETRY_EXC_ERR;
        return;
    }
    requester->waits_for_receiver = true;
    requester->recovery.probes = 0;
    follow_retry(requester, now_ps);
}

void vb_requester_start_over(struct vb_requester *requester)
{
    requester->error = IBV_WC_SUCCESS;
    requester->retry = (struct vb_retry){0};
    send_oldest_again(requester);
}

void vb_requester_excuse_silence(struct vb_requester *requester, uint64_t until_ps)
{
    if (!requester->waits_for_receiver) {
        requester->timeout_ps = vb_max(requester->timeout_ps, until_ps);
        requester->recovery.probe_ps = vb_max(requester->recovery.probe_ps, until_ps);
    }
}

uint64_t vb_requester_wake_ps(const struct vb_requester *requester)
{
    if (requester->error != IBV_WC_SUCCESS) {
        return VB_NEVER;
    }
    if (requester->waits_for_receiver) {
        return requester->timeout_ps;
    }
    return vb_min(
        vb_min(requester->timeout_ps, requester->waits_for_pacing ? requester->paced_ps : VB_NEVER),
        vb_min(requester->recovery.scan_ps, requester->recovery.probe_ps));
}
