/* What the requester's files share. */
#pragma once

#include "base/compiler.h"
#include "transport/requester.h"

static inline bool vb_work_is_atomic(const struct vb_work *work)
{
    return vb_remote_access_for(work->opcode) == IBV_ACCESS_REMOTE_ATOMIC;
}

/* Only its own reply finishes such a work: an ACK does not. */
static inline bool vb_work_wants_reply(const struct vb_work *work)
{
    return work->opcode == IBV_WR_RDMA_READ || vb_work_is_atomic(work);
}

static inline bool vb_work_is_local(const struct vb_work *work)
{
    return work->opcode > IBV_WR_ATOMIC_FETCH_AND_ADD && work->opcode != IBV_WR_SEND_WITH_INV;
}

static inline uint32_t vb_requester_mtu(const struct vb_requester *requester)
{
    return vb_mtu_bytes(requester->settings->limits.path_mtu);
}

static inline uint32_t vb_work_psns(const struct vb_requester *requester,
                                    const struct vb_work *work)
{
    return vb_work_is_atomic(work)
               ? 1
               : vb_packet_count(work->length, requester->settings->limits.path_mtu);
}

/* How many responses one read request asks for. Selective repeat must fit them in its window. */
static inline uint32_t vb_read_piece_psns(const struct vb_requester *requester)
{
    return requester->settings->selective ? requester->settings->window / 4 : VB_PSN_HALF;
}

static inline uint32_t vb_requester_flight(const struct vb_requester *requester)
{
    return requester->next_psn - requester->oldest_psn - requester->recovery.arrived -
           requester->recovery.lost;
}

/* requester.c */

/* The position of the work that has `psn`, which is sent and unfinished. */
uint32_t vb_requester_find(const struct vb_requester *requester, uint32_t psn);
void vb_requester_finish_before(struct vb_requester *requester, uint32_t psn, uint64_t now_ps);

/* requester_timers.c */

void vb_requester_start_timer(struct vb_requester *requester, uint64_t now_ps);
void vb_requester_on_progress(struct vb_requester *requester, uint64_t now_ps);
void vb_requester_on_timeout(struct vb_requester *requester, uint64_t now_ps);
void vb_requester_on_adaptive_timer(struct vb_requester *requester);
/* Go-back-N learned that the oldest PSN went missing. */
void vb_requester_on_gap(struct vb_requester *requester, enum vb_transport_counter cause,
                         uint64_t now_ps);
void vb_requester_on_rnr_nak(struct vb_requester *requester, uint8_t timer_code, uint64_t now_ps);

/* pacing.c: the calls on congestion control. */

uint32_t vb_pacing_window(const struct vb_requester *requester);
void vb_pacing_catch_up(struct vb_requester *requester, uint64_t now_ps);
void vb_pacing_on_sent(struct vb_requester *requester, uint32_t payload_bytes, uint64_t now_ps);
void vb_pacing_on_answer(struct vb_requester *requester, const struct vb_packet *answer,
                         uint32_t packets, uint64_t rtt_ps, uint64_t now_ps);
void vb_pacing_on_cnp(struct vb_requester *requester, uint64_t now_ps);
void vb_pacing_on_loss(struct vb_requester *requester, enum vb_cc_loss kind, uint32_t packets,
                       uint64_t now_ps);
