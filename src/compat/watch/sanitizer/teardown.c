#include "compat/watch/sanitizer/teardown.h"

#include "base/clock.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/sanitizer/report.h"
#include "compat/watch/watch.h"

/* Another thread may be about to acknowledge. */
static const uint64_t acknowledgement_wait_ns = VB_NS_PER_S;

static const char *name_of(const struct vb_tracked *tracked)
{
    static const char *const names[VB_KIND_COUNT] = {
        [VB_KIND_QP] = "a queue pair",
        [VB_KIND_SRQ] = "a shared receive queue",
        [VB_KIND_WINDOW] = "a memory window",
        [VB_KIND_REGION] = "a memory region",
        [VB_KIND_AH] = "an address handle",
        [VB_KIND_DEVICE_MEMORY] = "a piece of device memory",
        [VB_KIND_CQ] = "a completion queue",
        [VB_KIND_CHANNEL] = "a completion channel",
        [VB_KIND_XRC_DOMAIN] = "an XRC domain",
        [VB_KIND_PARENT_DOMAIN] = "a parent domain",
        [VB_KIND_THREAD_DOMAIN] = "a thread domain",
        [VB_KIND_PD] = "a protection domain",
        [VB_KIND_CONTEXT] = "a device context",
    };
    return names[tracked->kind];
}

static bool uses(const struct vb_tracked *user, const void *used)
{
    const struct ibv_qp *qp = user->verbs;
    switch (user->kind) {
    case VB_KIND_QP:
        return qp->pd == used || qp->send_cq == used || qp->recv_cq == used || qp->srq == used;
    case VB_KIND_SRQ:
        return ((const struct ibv_srq *)user->verbs)->pd == used;
    case VB_KIND_WINDOW:
        return ((const struct ibv_mw *)user->verbs)->pd == used;
    case VB_KIND_REGION:
        return ((const struct ibv_mr *)user->verbs)->pd == used;
    case VB_KIND_AH:
        return ((const struct ibv_ah *)user->verbs)->pd == used;
    case VB_KIND_CQ:
        return ((const struct ibv_cq *)user->verbs)->channel == used;
    default:
        return false;
    }
}

static const struct vb_tracked *find_user(const struct vb_tracked *used)
{
    for (enum vb_kind kind = 0; kind < used->kind; kind++) {
        VB_EACH_TRACKED (user, kind) {
            if (uses(user, used->verbs)) {
                return user;
            }
        }
    }
    return NULL;
}

/* A failed device refuses to destroy, and that is not the program's doing. */
static bool is_excused(const struct vb_tracked *tracked)
{
    const struct vb_tracked *context = vb_tracked_find(tracked->context);
    return tracked->is_of_library || (context != NULL && context->health == VB_DEVICE_UNPLUGGED);
}

void vb_report_in_use(const struct vb_tracked *tracked, vb_site site)
{
    const struct vb_tracked *user = find_user(tracked);
    const struct vb_report report = {
        .kind = VB_MISUSE_TEARDOWN_ORDER,
        .steps = {vb_own_step("created", tracked->made),
                  vb_own_step(user != NULL ? "its user created" : NULL, user ? user->made : 0),
                  vb_own_step("destroyed", site)}};
    vb_report(&report, "%s is destroyed while %s still uses it, which fails with EBUSY",
              name_of(tracked), user != NULL ? name_of(user) : "another object");
}

void vb_report_second_end(const struct vb_tracked *tracked, vb_site site)
{
    const struct vb_report report = {
        .kind = VB_MISUSE_TEARDOWN_ORDER,
        .steps = {vb_own_step("created", tracked->made),
                  vb_own_step("destroyed, or its device closed,", tracked->ended),
                  vb_own_step("destroyed again", site)}};
    vb_report(&report, "%s is destroyed when it is already gone", name_of(tracked));
}

/* A program that makes a queue for each direction may forget the one that it has no use for. */
static bool is_unused_cq(const struct vb_tracked *tracked)
{
    if (tracked->kind != VB_KIND_CQ) {
        return false;
    }
    const struct vb_completion_ring *ring = vb_cq_of(tracked->verbs)->ring->reader.ring;
    return ring->tail == ring->mask + 1; /* Its first ticket. */
}

void vb_check_left_behind(struct vb_tracked *tracked, const struct vb_tracked *context,
                          vb_site site)
{
    const struct vb_report report = {
        .kind = VB_MISUSE_LEAK,
        .is_note = is_unused_cq(tracked),
        .steps = {vb_own_step("created", tracked->made), vb_own_step("device closed", site)}};
    if (tracked->kind == VB_KIND_CQ) {
        vb_check_overrun(tracked, site);
    }
    if (!is_excused(tracked) && !context->is_of_library) {
        vb_report(&report, "%s is still there when its device is closed", name_of(tracked));
    }
}

static uint32_t count_unacknowledged(const struct vb_tracked *tracked)
{
    void *verbs = tracked->verbs;
    switch (tracked->kind) {
    case VB_KIND_QP:
        return vb_qp_of(verbs)->events_fetched - ((struct ibv_qp *)verbs)->events_completed;
    case VB_KIND_SRQ:
        return vb_srq_of(verbs)->events_fetched - ((struct ibv_srq *)verbs)->events_completed;
    case VB_KIND_CQ: {
        const struct vb_cq *cq = vb_cq_of(verbs);
        const uint32_t fetched = cq->completion_events_fetched + cq->async_events_fetched;
        return fetched - cq->verbs.comp_events_completed - cq->verbs.async_events_completed;
    }
    default:
        return 0;
    }
}

void vb_check_acknowledged(const void *verbs, vb_site site)
{
    const uint64_t deadline_ns = vb_now_ns() + acknowledgement_wait_ns;
    const struct timespec pause = vb_timespec(VB_NS_PER_MS);
    for (bool waits = vb_watch.sanitizes; waits;) {
        vb_watch_lock();
        const struct vb_tracked *tracked = vb_tracked_find(verbs);
        const int32_t count = tracked != NULL ? (int32_t)count_unacknowledged(tracked) : 0;
        waits = count > 0 && vb_now_ns() < deadline_ns;
        if (count > 0 && !waits) {
            const struct vb_report report = {
                .kind = VB_MISUSE_TEARDOWN_ORDER,
                .steps = {vb_own_step("created", tracked->made), vb_own_step("destroyed", site)}};
            vb_report(&report,
                      "%s is destroyed with %d of its events unacknowledged; the call does not "
                      "return until they are",
                      name_of(tracked), count);
        }
        vb_watch_unlock();
        if (waits) {
            nanosleep(&pause, NULL);
        }
    }
}

/* Leaving everything to the kernel is common, and harms nothing. */
void vb_check_exit(void)
{
    vb_watch_lock();
    VB_EACH_TRACKED (cq, VB_KIND_CQ) {
        vb_check_overrun(cq, 0);
    }
    for (enum vb_kind kind = 0; kind < VB_KIND_COUNT; kind++) {
        VB_EACH_TRACKED (tracked, kind) {
            const struct vb_report report = {.kind = VB_MISUSE_LEAK,
                                             .is_note = true,
                                             .steps = {vb_own_step("created", tracked->made)}};
            if (!is_excused(tracked)) {
                vb_report(&report, "%s is still there when the process ends", name_of(tracked));
            }
        }
    }
    vb_watch_unlock();
}
