/* Selective repeat at the requester: which packets have arrived, and which to send again.
 *
 * It judges by time, as TCP's RACK does (RFC 8985), because sprayed packets pass each other by any
 * number of places, and because that also finds a resent packet that is lost again. */
#pragma once

#include "transport/requester_parts.h"

enum vb_sent_state {
    VB_SENT_IN_FLIGHT,
    VB_SENT_ARRIVED,
    VB_SENT_LOST,
};

static inline struct vb_sent *vb_sent_at(const struct vb_requester *requester, uint32_t psn)
{
    return &requester->recovery.sent[psn & (requester->settings->window - 1)];
}

/* The lowest PSN that is lost. There must be one. */
uint32_t vb_recovery_first_lost(struct vb_requester *requester);
void vb_recovery_on_sent(struct vb_requester *requester, uint32_t psn, bool wants_reply,
                         uint64_t now_ps);
void vb_recovery_mark(struct vb_requester *requester, uint32_t psn, enum vb_sent_state state);

/* An answer shows that `psn` reached the responder. Gives its round trip, or 0 if the answer was
 * to another sending of it. */
uint64_t vb_recovery_time(struct vb_requester *requester, uint32_t psn, bool resent,
                          uint64_t now_ps);
/* After an answer has been marked: finishes what it can, and looks for losses. */
void vb_recovery_settle(struct vb_requester *requester, uint64_t now_ps);

void vb_recovery_start_probe(struct vb_requester *requester, uint64_t now_ps);
void vb_recovery_on_timer(struct vb_requester *requester, uint64_t now_ps);
void vb_recovery_lose_flight(struct vb_requester *requester);
