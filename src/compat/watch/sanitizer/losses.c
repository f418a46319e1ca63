#include "compat/watch/sanitizer/losses.h"

#include "compat/watch/frees/frees.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/sanitizer/report.h"
#include "compat/watch/schedule.h"
#include "transport/names.h"
#include "transport/qp_state.h"

#include <errno.h>
#include <inttypes.h>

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

static void report_loss(struct loss *loss, const struct ibv_sge *victim, const char *request,
                        struct vb_report_step posting, bool is_note)
{
    loss->site = loss->site != 0 ? loss->site : vb_site_here(NULL);
    loss->has_struck = true;
    const struct vb_report report = {.kind = loss->kind,
                                     .is_note = is_note,
                                     .steps = {vb_own_step("registered", loss->region->made),
                                               posting, vb_own_step(loss->how, loss->site)}};
    vb_report(&report, "the %u bytes at %#" PRIx64 " (lkey %#x) were %s before their %s completed",
              victim->length, victim->addr, victim->lkey, loss->how, request);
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
            report_loss(loss, victim, vb_opcode_name(request->opcode),
                        vb_own_step("posted", flight->site),
                        vb_may_have_been_answered(flight->released_ns));
        }
    }
}

/* Programs tear down in this order once they know that nothing more will come. */
static void search_receives(struct loss *loss, const struct vb_tracked *owner)
{
    const struct vb_receive_queue *queue = vb_tracked_receives(owner);
    if (owner->receive_sites == NULL ||
        (owner->kind == VB_KIND_QP && !vb_qp_state_receives(vb_qp_state(vb_qp_of(owner->verbs))))) {
        return;
    }
    for (uint32_t at = atomic_load(&queue->ring->head);
         vb_receive_is_posted(vb_self.slice, queue->ring, at); at++) {
        const struct vb_receive *receive = vb_receive_at(vb_self.slice, queue->ring, at);
        const struct ibv_sge *victim = find_victim(loss, receive->sges, receive->sge_count);
        if (victim != NULL) {
            report_loss(loss, victim, "receive",
                        vb_own_step("posted", owner->receive_sites[at & queue->ring->mask]), false);
        }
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
