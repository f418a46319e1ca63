/* The requester's ring of work: posting, finishing and reaping. */
#include "transport/requester_parts.h"

#include <string.h>

void vb_requester_init(struct vb_requester *requester, const struct vb_requester_setup *setup)
{
    const uint32_t psn = setup->first_psn;
    *requester = (struct vb_requester){
        .settings = setup->settings,
        .works = setup->works,
        .cc = setup->cc,
        .work_mask = setup->work_capacity - 1,
        .qp_number = setup->qp_number,
        .oldest_psn = psn,
        .executed_psn = psn,
        .next_psn = psn,
        .fresh_psn = psn,
        .asked_psn = psn,
        .timeout_ps = VB_NEVER,
        .recovery = {
            .sent = setup->sent, .newest_psn = psn, .scan_ps = VB_NEVER, .probe_ps = VB_NEVER}};
    if (setup->settings->selective) {
        memset(setup->sent, 0, setup->settings->window * sizeof *setup->sent);
    }
}

bool vb_requester_post(struct vb_requester *requester, const struct vb_work *work)
{
    if (requester->posted - requester->reaped > requester->work_mask) {
        return false;
    }
    struct vb_work *stored = vb_requester_work(requester, requester->posted++);
    *stored = *work;
    const bool is_datagram = requester->settings->service == VB_SERVICE_UD;
    if (work->status == IBV_WC_SUCCESS &&
        work->length > (is_datagram ? vb_requester_mtu(requester) : VB_MAX_MESSAGE_BYTES)) {
        stored->status = IBV_WC_LOC_LEN_ERR;
    }
    return true;
}

uint32_t vb_requester_find(const struct vb_requester *requester, uint32_t psn)
{
    uint32_t position = requester->oldest;
    for (uint32_t count = requester->started - position; count > 1;) {
        const uint32_t half = count / 2;
        if (!vb_psn_before(psn, vb_requester_work(requester, position + half)->first_psn)) {
            position += half;
        }
        count -= half;
    }
    return position;
}

/* How many of a work's requests are answered in full once all before `psn` is. */
static uint32_t pieces_before(const struct vb_requester *requester, const struct vb_work *work,
                              uint32_t psn)
{
    const uint32_t piece = vb_read_piece_psns(requester);
    const uint32_t psns = vb_work_psns(requester, work);
    const uint32_t done = vb_psn_before(psn, work->first_psn) ? 0 : psn - work->first_psn;
    return (done >= psns ? psns + piece - 1 : done) / piece;
}

void vb_requester_finish_before(struct vb_requester *requester, uint32_t psn, uint64_t now_ps)
{
    for (; requester->oldest != requester->started; requester->oldest++) {
        const struct vb_work *work = vb_requester_work(requester, requester->oldest);
        if (vb_work_wants_reply(work)) {
            requester->reads -= pieces_before(requester, work, psn) -
                                pieces_before(requester, work, requester->oldest_psn);
        }
        if (psn - work->first_psn < vb_work_psns(requester, work)) {
            break;
        }
    }
    requester->oldest_psn = psn;
    /* After going back, an answer to the first sending may overtake the second. */
    if (vb_psn_before(requester->next_psn, psn)) {
        requester->next_psn = psn;
        requester->current = requester->oldest;
    }
    vb_requester_on_progress(requester, now_ps);
}

bool vb_requester_reap(struct vb_requester *requester, uint32_t *position,
                       enum ibv_wc_status *status)
{
    if (requester->reaped == requester->posted) {
        return false;
    }
    const struct vb_work *work = vb_requester_work(requester, requester->reaped);
    const bool is_finished = requester->reaped != requester->oldest;
    const enum ibv_wc_status outcome =
        is_finished || requester->error == IBV_WC_SUCCESS ? work->status : requester->error;
    if (outcome == IBV_WC_SUCCESS && !is_finished && !vb_work_is_local(work)) {
        return false;
    }
    *position = requester->reaped++;
    *status = outcome;
    if (outcome != IBV_WC_SUCCESS) {
        requester->error = IBV_WC_WR_FLUSH_ERR;
        requester->oldest = requester->reaped;
    } else if (!is_finished) {
        requester->oldest = requester->current = requester->started = requester->reaped;
    }
    return true;
}
