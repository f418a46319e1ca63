#include "transport/recovery.h"

enum {
    TICK_SHIFT = 12, /* About 4 ns, so that 28 bits last a second. */
    TICK_MASK = (1 << 28) - 1,
    MOST_PROBE_DOUBLINGS = 16,
};

static uint64_t sent_ps(const struct vb_sent *sent, uint64_t now_ps)
{
    const uint64_t now = now_ps >> TICK_SHIFT;
    return (now - ((now - sent->tick) & TICK_MASK)) << TICK_SHIFT;
}

static bool left_before_newest(const struct vb_recovery *recovery, uint32_t psn, uint64_t left_ps)
{
    return left_ps < recovery->newest_ps ||
           (left_ps == recovery->newest_ps && vb_psn_before(psn, recovery->newest_psn));
}

void vb_recovery_mark(struct vb_requester *requester, uint32_t psn, enum vb_sent_state state)
{
    struct vb_recovery *recovery = &requester->recovery;
    struct vb_sent *sent = vb_sent_at(requester, psn);
    if (state == VB_SENT_LOST && (recovery->lost == 0 || vb_psn_before(psn, recovery->lost_from))) {
        recovery->lost_from = psn;
    }
    recovery->arrived += (state == VB_SENT_ARRIVED) - (sent->state == VB_SENT_ARRIVED);
    recovery->lost += (state == VB_SENT_LOST) - (sent->state == VB_SENT_LOST);
    sent->state = state;
}

uint32_t vb_recovery_first_lost(struct vb_requester *requester)
{
    struct vb_recovery *recovery = &requester->recovery;
    if (vb_psn_before(recovery->lost_from, requester->oldest_psn)) {
        recovery->lost_from = requester->oldest_psn;
    }
    while (vb_sent_at(requester, recovery->lost_from)->state != VB_SENT_LOST) {
        recovery->lost_from++;
    }
    return recovery->lost_from;
}

void vb_recovery_on_sent(struct vb_requester *requester, uint32_t psn, bool wants_reply,
                         uint64_t now_ps)
{
    const bool resent = vb_psn_before(psn, requester->fresh_psn);
    if (resent) {
        vb_recovery_mark(requester, psn, VB_SENT_IN_FLIGHT);
        requester->recovery.resent_psn = psn;
    }
    *vb_sent_at(requester, psn) = (struct vb_sent){
        .tick = (now_ps >> TICK_SHIFT) & TICK_MASK, .resent = resent, .wants_reply = wants_reply};
}

uint64_t vb_recovery_time(struct vb_requester *requester, uint32_t psn, bool resent,
                          uint64_t now_ps)
{
    struct vb_recovery *recovery = &requester->recovery;
    const struct vb_sent *sent = vb_sent_at(requester, psn);
    if (sent->resent != resent) {
        return 0;
    }
    const uint64_t left_ps = sent_ps(sent, now_ps);
    const uint64_t rtt_ps = vb_max(now_ps - left_ps, 1);
    if (!left_before_newest(recovery, psn, left_ps)) {
        recovery->newest_ps = left_ps;
        recovery->newest_psn = psn;
        recovery->rtt_ps = rtt_ps;
    }
    recovery->smooth_rtt_ps =
        recovery->smooth_rtt_ps == 0 ? rtt_ps : (7 * recovery->smooth_rtt_ps + rtt_ps) / 8;
    return rtt_ps;
}

/* A packet is lost once a later one has arrived, and it has had that one's time and more. */
static void find_losses(struct vb_requester *requester, uint64_t now_ps)
{
    struct vb_recovery *recovery = &requester->recovery;
    const uint64_t patience_ps = recovery->rtt_ps + requester->settings->reorder_ps;
    uint32_t found = 0;
    recovery->scan_ps = VB_NEVER;
    for (uint32_t psn = requester->oldest_psn; psn != requester->fresh_psn; psn++) {
        const struct vb_sent *sent = vb_sent_at(requester, psn);
        if (sent->state != VB_SENT_IN_FLIGHT) {
            continue;
        }
        const uint64_t left_ps = sent_ps(sent, now_ps);
        const bool is_passed = left_before_newest(recovery, psn, left_ps);
        if (is_passed && left_ps + patience_ps <= now_ps) {
            vb_recovery_mark(requester, psn, VB_SENT_LOST);
            found++;
            continue;
        }
        if (is_passed) {
            recovery->scan_ps = vb_min(recovery->scan_ps, left_ps + patience_ps);
        }
        if (!sent->resent) {
            break; /* All beyond it left later still. */
        }
    }
    if (found != 0) {
        requester->settings->counters[VB_COUNT_PACKET_SEQ_ERR] += found;
        vb_pacing_on_loss(requester, VB_CC_LOSS_GAP, found, now_ps);
    }
}

void vb_recovery_start_probe(struct vb_requester *requester, uint64_t now_ps)
{
    struct vb_recovery *recovery = &requester->recovery;
    const uint64_t reorder_ps = requester->settings->reorder_ps;
    if (reorder_ps != VB_NEVER && recovery->smooth_rtt_ps != 0 &&
        recovery->probes <= MOST_PROBE_DOUBLINGS) {
        recovery->probe_ps =
            now_ps + ((2 * recovery->smooth_rtt_ps + reorder_ps) << recovery->probes);
    }
}

void vb_recovery_settle(struct vb_requester *requester, uint64_t now_ps)
{
    struct vb_recovery *recovery = &requester->recovery;
    uint32_t psn = requester->oldest_psn;
    for (; psn != requester->fresh_psn; psn++) {
        const struct vb_sent *sent = vb_sent_at(requester, psn);
        if (sent->wants_reply ? sent->state != VB_SENT_ARRIVED
                              : !vb_psn_before(psn, requester->executed_psn)) {
            break;
        }
        vb_recovery_mark(requester, psn, VB_SENT_IN_FLIGHT); /* Takes it out of the counts. */
    }
    if (psn != requester->oldest_psn) {
        recovery->probes = 0;
        vb_requester_finish_before(requester, psn, now_ps);
    }
    if (requester->settings->reorder_ps == VB_NEVER) {
        return;
    }
    recovery->probe_ps = VB_NEVER;
    if (vb_psn_before(requester->oldest_psn, requester->asked_psn)) {
        vb_recovery_start_probe(requester, now_ps);
    }
    find_losses(requester, now_ps);
}

void vb_recovery_on_timer(struct vb_requester *requester, uint64_t now_ps)
{
    struct vb_recovery *recovery = &requester->recovery;
    if (now_ps >= recovery->scan_ps) {
        find_losses(requester, now_ps);
    }
    /* Nothing follows a lost tail to show it up, but the answer to a probe will. */
    if (now_ps >= recovery->probe_ps) {
        recovery->probe_ps = VB_NEVER;
        recovery->probes++;
        requester->settings->counters[VB_COUNT_ROCE_ADP_RETRANS]++;
        vb_recovery_mark(requester, requester->oldest_psn, VB_SENT_LOST);
    }
}

void vb_recovery_lose_flight(struct vb_requester *requester)
{
    for (uint32_t psn = requester->oldest_psn; psn != requester->fresh_psn; psn++) {
        if (vb_sent_at(requester, psn)->state == VB_SENT_IN_FLIGHT) {
            vb_recovery_mark(requester, psn, VB_SENT_LOST);
        }
    }
}
