#include "compat/watch/sanitizer/losses.h"

#include "compat/watch/frees/frees.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/sanitizer/report.h"
#include "compat/watch/schedule.h"
#include "transport/names.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

struct loss {
    enum vb_misuse_kind kind;
    const char *how;
    const struct vb_tracked *region;
    uint32_t key; /* What goes; or 0, and the range goes. */
    uint64_t start;
    uint64_t end;
    vb_site site; /* 0 until it is needed. */
    bool has_struck;
};

struct vb_lost_receive {
    uint32_t position;
    struct ibv_sge buffer;
    struct vb_report report;
};

atomic_bool vb_receives_were_lost;

/* Gives the first buffer that it takes away, or NULL. */
static const struct ibv_sge *find_victim(const struct loss *loss, const struct ibv_sge *sges,
                                         int count)
{
    for (const struct ibv_sge *sge = sges; sge < sges + count; sge++) {
        uint64_t address = 0;
        if (sge->length != 0 &&
            (loss->key != 0 ? sge->lkey == loss->key
                            : vb_key_locate(*sge, &address) != NULL && address < loss->end &&
                                  loss->start < address + sge->length)) {
            return sge;
        }
    }
    return NULL;
}

static struct vb_report describe(struct loss *loss, vb_site posted, bool is_note)
{
    loss->site = loss->site != 0 ? loss->site : vb_site_here(NULL);
    loss->has_struck = true;
    return (struct vb_report){.kind = loss->kind,
                              .is_note = is_note,
                              .steps = {vb_own_step("registered", loss->region->made),
                                        vb_own_step("posted", posted),
                                        vb_own_step(loss->how, loss->site)}};
}

static void report_loss(const struct vb_report *report, const struct ibv_sge *victim,
                        const char *request)
{
    vb_report(report, "the %u bytes at %#" PRIx64 " (lkey %#x) were %s before their %s completed",
              victim->length, victim->addr, victim->lkey, report->steps[2].what, request);
}

static void search_sends(struct loss *loss, struct vb_flights *flights)
{
    vb_flights_retire(flights, NULL);
    for (uint32_t at = flights->retired; at != flights->posted; at++) {
        struct vb_flight *flight = vb_flight_at(flights, at);
        const struct ibv_send_wr *request = vb_flight_request(flights, at);
        const struct ibv_sge *victim = vb_request_has_inline_data(request)
                                           ? NULL
                                           : find_victim(loss, request->sg_list, request->num_sge);
        if (victim == NULL) {
            continue;
        }
        flight->digest = (struct vb_digest){0};
        if (vb_qp_state(flights->qp) != IBV_QPS_ERR) {
            const struct vb_report report =
                describe(loss, flight->site, vb_may_have_been_answered(flight->released_ns));
            report_loss(&report, victim, vb_opcode_name(request->opcode));
        }
    }
}

/* Programs tear down in this order once they know that nothing more will come. So it is an error
 * only when something does. */
static void lose_receive(struct loss *loss, struct vb_tracked *owner, uint32_t position,
                         const struct ibv_sge *victim)
{
    const vb_site posted = owner->receive_sites[position & vb_tracked_receives(owner)->ring->mask];
    const struct vb_report report = describe(loss, posted, true);
    report_loss(&report, victim, "receive");
    if (owner->lost != NULL && (int32_t)(owner->lost->position - position) <= 0) {
        return;
    }
    owner->lost = owner->lost != NULL ? owner->lost : malloc(sizeof *owner->lost);
    if (owner->lost != NULL) {
        *owner->lost = (struct vb_lost_receive){position, *victim, report};
        vb_receives_were_lost = true;
    }
}

static void search_receives(struct loss *loss, struct vb_tracked *owner)
{
    const struct vb_receive_queue *queue = vb_tracked_receives(owner);
    if (owner->receive_sites == NULL ||
        (owner->kind == VB_KIND_QP && vb_qp_state(vb_qp_of(owner->verbs)) == IBV_QPS_ERR)) {
        return;
    }
    for (uint32_t at = atomic_load(&queue->ring->head);
         vb_receive_is_posted(vb_self.slice, queue->ring, at); at++) {
        const struct vb_receive *receive = vb_receive_at(vb_self.slice, queue->ring, at);
        const struct ibv_sge *victim = find_victim(loss, receive->sges, receive->sge_count);
        if (victim != NULL) {
            lose_receive(loss, owner, at, victim);
            return;
        }
    }
}

void vb_check_arrival(const struct vb_tracked *qp)
{
    const struct ibv_srq *srq = ((const struct ibv_qp *)qp->verbs)->srq;
    const struct vb_tracked *owner = srq != NULL ? vb_tracked_find(srq) : qp;
    struct vb_lost_receive *lost = owner != NULL ? owner->lost : NULL;
    if (lost != NULL && (int32_t)(vb_tracked_receives(owner)->ring->head - lost->position) > 0) {
        lost->report.is_note = false;
        report_loss(&lost->report, &lost->buffer, "receive, which a message has now taken,");
    }
}

static void search(struct loss *loss)
{
    VB_EACH_TRACKED (qp, VB_KIND_QP) {
        if (qp->flights != NULL) {
            search_sends(loss, qp->flights);
        }
        search_receives(loss, qp);
    }
    VB_EACH_TRACKED (srq, VB_KIND_SRQ) {
        search_receives(loss, srq);
    }
}

void vb_check_deregistration(const struct vb_tracked *region, vb_site site)
{
    if (vb_watch.sanitizes) {
        search(&(struct loss){.kind = VB_MISUSE_DEREGISTERED_IN_FLIGHT,
                              .how = "deregistered",
                              .region = region,
                              .key = ((const struct ibv_mr *)region->verbs)->lkey,
                              .site = site});
    }
}

void verbena_memory_leaves(const void *start, size_t length, bool is_unmapped)
{
    struct loss loss = {
        .kind = is_unmapped ? VB_MISUSE_UNMAPPED_IN_FLIGHT : VB_MISUSE_FREED_IN_FLIGHT,
        .how = is_unmapped ? "unmapped" : "freed",
        .start = (uint64_t)start,
        .end = (uint64_t)start + length,
    };
    if (!vb_tracked_may_overlap(loss.start, loss.end) || vb_watch_is_mine || !vb_watch.sanitizes) {
        return;
    }
    const int cause = errno;
    vb_watch_lock();
    VB_EACH_TRACKED (region, VB_KIND_REGION) {
        if (region->start < loss.end && loss.start < region->end) {
            loss.region = region;
            search(&loss);
            break;
        }
    }
    vb_watch_unlock();
    /* While the memory is there, as a real adapter would keep its pages. */
    if (loss.has_struck) {
        vb_schedule_settle();
    }
    errno = cause;
}
