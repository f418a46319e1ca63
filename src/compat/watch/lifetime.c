#include "compat/watch/lifetime.h"

#include "compat/watch/faults.h"
#include "compat/watch/sanitizer/keys.h"
#include "compat/watch/sanitizer/losses.h"
#include "compat/watch/sanitizer/queues.h"
#include "compat/watch/sanitizer/teardown.h"
#include "compat/watch/schedule.h"
#include "live/adapter/region.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

static void note_memory(struct vb_tracked *tracked)
{
    const struct vb_region *region = vb_region_of(tracked->verbs);
    const bool is_programs = !region->is_on_gpu && region->device_memory == NULL;
    tracked->start = region->key->address;
    tracked->end = tracked->start + (is_programs ? region->key->length : 0);
}

void vb_watch_made(enum vb_kind kind, void *verbs, struct ibv_context *context)
{
    struct vb_tracked *tracked = vb_watch.is_on && verbs != NULL ? malloc(sizeof *tracked) : NULL;
    if (tracked == NULL) {
        return;
    }
    const int cause = errno;
    *tracked = (struct vb_tracked){.verbs = verbs, .kind = kind, .context = context};
    if (kind == VB_KIND_REGION) {
        note_memory(tracked);
    }
    bool is_indirect = false;
    tracked->made = vb_site_here(&is_indirect);
    tracked->is_of_library = is_indirect && (kind == VB_KIND_CONTEXT || kind == VB_KIND_PD);
    vb_watch_lock();
    vb_tracked_insert(tracked);
    vb_watch_unlock();
    errno = cause;
}

static void bury(struct vb_tracked *tracked, vb_site site)
{
    vb_flights_free(tracked->flights);
    free(tracked->receive_sites);
    free(tracked->lost);
    *tracked = (struct vb_tracked){.verbs = tracked->verbs,
                                   .kind = tracked->kind,
                                   .made = tracked->made,
                                   .ended = site,
                                   .has_ended = true};
    vb_tracked_insert(tracked);
}

/* The adapter is about to destroy all that the context still has. */
static void bury_contents(const struct vb_tracked *context, vb_site site)
{
    for (enum vb_kind kind = 0; kind < VB_KIND_CONTEXT; kind++) {
        VB_LIST_EACH (link, vb_tracked_list(kind)) {
            struct vb_tracked *tracked = vb_tracked_at(link);
            if (tracked->context == context->verbs) {
                vb_check_left_behind(tracked, context, site);
                vb_key_note_end(tracked, site);
                vb_tracked_remove(tracked);
                bury(tracked, site);
            }
        }
    }
}

/* libmlx5 may have made another object at the address of one that has ended. */
static bool adapter_has_object_around(enum vb_kind kind, const void *verbs)
{
    bool has = false;
    vb_control_lock();
    VB_LIST_EACH (link, vb_objects(kind)) {
        const char *start = (const char *)VB_CONTAINER(link, struct vb_object, link);
        has |= (const char *)verbs >= start &&
               (const char *)verbs < start + malloc_usable_size((void *)start);
    }
    vb_control_unlock();
    return has;
}

/* The struct has been freed, so the call must not reach the adapter. */
static int refuse_if_ended(enum vb_kind kind, const void *verbs, vb_site site)
{
    vb_watch_lock();
    const struct vb_tracked *found = vb_tracked_recall(verbs);
    const struct vb_tracked last = found != NULL ? *found : (struct vb_tracked){0};
    vb_watch_unlock();
    if (!vb_watch.sanitizes || !last.has_ended || last.kind != kind ||
        adapter_has_object_around(kind, verbs)) {
        return 0;
    }
    vb_watch_lock();
    vb_report_second_end(&last, site);
    vb_watch_unlock();
    return vb_verb_result(EINVAL);
}

/* Takes the queue pairs that are about to go off the schedule. False while another thread, such as
 * the timer's, is releasing requests of one. */
static bool ground(const struct vb_tracked *ending)
{
    bool is_quiet = true;
    if (ending->flights != NULL) {
        vb_schedule_remove(ending->flights);
        is_quiet = !ending->flights->is_releasing;
    }
    if (ending->kind == VB_KIND_CONTEXT) {
        VB_EACH_TRACKED (qp, VB_KIND_QP) {
            is_quiet &= qp->context != ending->verbs || ground(qp);
        }
    }
    return is_quiet;
}

static void prepare_end(struct vb_tracked *tracked, vb_site site)
{
    for (unsigned round = 0; !ground(tracked); vb_watch_lock()) {
        vb_watch_unlock();
        vb_back_off(&round);
    }
    if (tracked->kind == VB_KIND_CONTEXT) {
        bury_contents(tracked, site);
    } else if (tracked->kind == VB_KIND_REGION) {
        vb_check_deregistration(tracked, site);
    } else if (tracked->kind == VB_KIND_CQ) {
        vb_check_overrun(tracked, site);
    }
    /* Ahead of the adapter, so that whoever finds the key gone also finds why. */
    vb_key_note_end(tracked, site);
    vb_tracked_remove(tracked);
}

struct vb_ending vb_ending_begin(const char *verb, enum vb_kind kind, void *verbs)
{
    if (!vb_watch.is_on) {
        return (struct vb_ending){0};
    }
    struct vb_ending ending = {.site = vb_site_here(NULL)};
    if ((ending.error = refuse_if_ended(kind, verbs, ending.site)) != 0 ||
        (ending.error = vb_admit_ending(verb, verbs)) != 0) {
        return ending;
    }
    vb_schedule_settle();
    vb_check_acknowledged(verbs, ending.site);
    vb_watch_lock();
    struct vb_tracked *tracked = vb_tracked_find(verbs);
    /* A context lasts until its last importer has closed it. */
    if (tracked != NULL && (kind != VB_KIND_CONTEXT || vb_context_of(verbs)->object.holders == 1)) {
        prepare_end(tracked, ending.site);
        ending.tracked = tracked;
    }
    vb_watch_unlock();
    return ending;
}

int vb_ending_finish(struct vb_ending ending, int error)
{
    if (ending.tracked == NULL) {
        return error;
    }
    vb_watch_lock();
    if (error == 0) {
        bury(ending.tracked, ending.site);
    } else {
        vb_tracked_insert(ending.tracked);
    }
    if (error == EBUSY) {
        vb_report_in_use(ending.tracked, ending.site);
    }
    vb_watch_unlock();
    return vb_verb_result(error);
}

void vb_watch_reset(struct ibv_qp *qp)
{
    vb_watch_lock();
    struct vb_tracked *tracked = vb_tracked_find(qp);
    if (tracked != NULL) {
        tracked->flushes_receives = false;
        free(tracked->lost);
        tracked->lost = NULL;
    }
    vb_watch_unlock();
}

struct vb_ending vb_region_change_begin(struct ibv_mr *mr)
{
    struct vb_ending ending = {.error = vb_admit("rereg_mr", mr->context)};
    if (!vb_watch.is_on || ending.error != 0) {
        return ending;
    }
    ending.site = vb_site_here(NULL);
    vb_schedule_settle();
    vb_watch_lock();
    ending.tracked = vb_tracked_find(mr);
    if (ending.tracked != NULL) {
        vb_check_deregistration(ending.tracked, ending.site);
        vb_tracked_remove(ending.tracked);
    }
    vb_watch_unlock();
    return ending;
}

void vb_region_change_finish(struct vb_ending ending)
{
    if (ending.tracked != NULL) {
        note_memory(ending.tracked);
        vb_watch_lock();
        vb_tracked_insert(ending.tracked);
        vb_watch_unlock();
    }
}
