#include "compat/watch/faults.h"

#include "base/clock.h"
#include "compat/watch/schedule.h"
#include "compat/watch/unplugging.h"
#include "debug/variables.h"
#include "live/adapter/explain.h"
#include "live/adapter/service.h"
#include "transport/syndrome.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

static struct vb_injections rules;
static int unplugging = -1;

static struct progress {
    _Atomic uint64_t counts[VB_INJECTIONS_MAX];
    const struct ibv_device *_Atomic unplugged[VB_INJECTIONS_MAX]; /* By each rule, or NULL. */
    _Atomic uint64_t opened_ns;
    uint32_t first_adapter;
} progress;

static _Thread_local bool was_cause;

bool vb_faults_load(void)
{
    const char *text = getenv(VB_ENV_INJECT);
    const char *host = getenv(VB_ENV_HOST);
    struct vb_injections asked = {.count = 0};
    struct vb_error error;
    if (text != NULL && !vb_injections_parse(&asked, text, &error)) {
        vb_error_report(&error);
        return false;
    }
    for (const struct vb_injection *rule = asked.all; rule < asked.all + asked.count; rule++) {
        if (rule->host[0] == '\0' || (host != NULL && strcasecmp(rule->host, host) == 0)) {
            rules.all[rules.count++] = *rule;
            if (rule->kind == VB_INJECT_UNPLUG && unplugging < 0) {
                unplugging = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
            }
        }
    }
    return rules.count != 0;
}

void vb_faults_forget(void)
{
    progress = (struct progress){.opened_ns = 0};
}

/* Counts one more occasion for rule `index`. */
static bool is_due(size_t index)
{
    const uint64_t count = atomic_fetch_add(&progress.counts[index], 1) + 1;
    return count >= rules.all[index].first && count <= rules.all[index].last;
}

static int refuse(const char *verb, int error, const char *cause)
{
    char name[64];
    snprintf(name, sizeof name, "ibv_%s", vb_verb_stem(verb));
    was_cause = true;
    return vb_verb_end(name, vb_reject(error, "--inject %s", cause));
}

bool vb_faults_were_cause(void)
{
    const bool was = was_cause;
    was_cause = false;
    return was;
}

/* `verbs` is a context, or an object of one. */
static enum vb_device_health health_of(const void *verbs)
{
    vb_watch_lock();
    const struct vb_tracked *tracked = vb_tracked_find(verbs);
    const struct vb_tracked *context = tracked != NULL ? vb_tracked_find(tracked->context) : NULL;
    const enum vb_device_health health = context != NULL ? context->health : VB_DEVICE_WELL;
    vb_watch_unlock();
    return health;
}

bool vb_faults_have_unplugged(const void *verbs)
{
    return health_of(verbs) == VB_DEVICE_UNPLUGGED;
}

int vb_faults_admit(const char *verb, struct ibv_context *context)
{
    int error = 0;
    for (size_t i = 0; i < rules.count; i++) {
        if (vb_injection_names(&rules.all[i], vb_verb_stem(verb)) && is_due(i)) {
            error = rules.all[i].value;
        }
    }
    if (error != 0) {
        return refuse(verb, error, "asked for this");
    }
    return context != NULL && health_of(context) != VB_DEVICE_WELL
               ? refuse(verb, EIO, "has failed the device")
               : 0;
}

/* The kernel has destroyed an unplugged device's objects itself, and libibverbs takes that for
 * success only when it is told to. */
int vb_admit_ending(const char *verb, const void *verbs)
{
    const int error = vb_admit(verb, NULL);
    if (error == 0 && vb_watch.injects && vb_faults_have_unplugged(verbs) &&
        strcmp(vb_verb_stem(verb), "close_device") != 0 &&
        getenv("RDMAV_ALLOW_DISASSOC_DESTROY") == NULL) {
        return refuse(verb, EIO, "has unplugged the device");
    }
    return error;
}

const struct vb_injection *vb_faults_at_send(void)
{
    const struct vb_injection *due = NULL;
    for (size_t i = 0; i < rules.count; i++) {
        const struct vb_injection *rule = &rules.all[i];
        if (rule->kind != VB_INJECT_ERRNO && rule->kind != VB_INJECT_RECEIVE_STATUS &&
            rule->first != 0 && is_due(i)) {
            due = rule;
        }
    }
    return due;
}

static enum ibv_wc_status status_of_next_receive(void)
{
    enum ibv_wc_status status = IBV_WC_SUCCESS;
    for (size_t i = 0; i < rules.count; i++) {
        if (rules.all[i].kind == VB_INJECT_RECEIVE_STATUS && is_due(i)) {
            status = rules.all[i].value;
        }
    }
    return status;
}

void vb_faults_at_completion(struct ibv_wc *wc)
{
    if (wc->status != IBV_WC_SUCCESS || (wc->opcode & IBV_WC_RECV) == 0) {
        return;
    }
    vb_watch_lock();
    struct vb_tracked *tracked = vb_tracked_qp(wc->qp_num);
    /* Messages that had come after the failed one would not have been taken. */
    wc->status = tracked != NULL && tracked->flushes_receives ? IBV_WC_WR_FLUSH_ERR
                                                              : status_of_next_receive();
    if (wc->status != IBV_WC_SUCCESS) {
        const struct vb_target target = {.record = vb_qp_record(vb_self.arena, wc->qp_num),
                                         .number = wc->qp_num};
        vb_target_fail(&target,
                       wc->status == IBV_WC_LOC_ACCESS_ERR ? IBV_EVENT_QP_ACCESS_ERR : VB_NO_EVENT);
        wc->vendor_err = vb_vendor_error(wc->status, true);
        if (tracked != NULL) {
            tracked->flushes_receives = true;
        }
    }
    vb_watch_unlock();
}

/* Needs the control lock. */
static void fail_context(struct vb_context *context, enum vb_device_health health)
{
    vb_watch_lock();
    struct vb_tracked *tracked = vb_tracked_find(&context->verbs.context);
    const bool was_well = tracked != NULL && tracked->health == VB_DEVICE_WELL;
    if (tracked != NULL) {
        tracked->health = vb_max(tracked->health, health);
    }
    vb_watch_unlock();
    if (!was_well) {
        return;
    }
    const struct ibv_async_event event = {.event_type = IBV_EVENT_DEVICE_FATAL};
    vb_event_post(&context->events, (struct vb_event){.event = event});
    VB_LIST_EACH (link, vb_objects(VB_KIND_QP)) {
        struct vb_qp *qp = VB_CONTAINER(link, struct vb_qp, object.link);
        vb_spin_lock(&qp->sends.lock);
        if (qp->object.context == context && vb_qp_state(qp) != IBV_QPS_RESET) {
            vb_qp_enter_error(qp);
        }
        vb_spin_unlock(&qp->sends.lock);
    }
}

void vb_faults_strike(const struct vb_injection *fault, uint32_t adapter)
{
    const bool unplugs = fault->kind == VB_INJECT_UNPLUG;
    vb_schedule_settle();
    vb_control_lock();
    VB_LIST_EACH (link, vb_objects(VB_KIND_CONTEXT)) {
        struct vb_context *context = VB_CONTAINER(link, struct vb_context, object.link);
        if (context->adapter == adapter) {
            progress.unplugged[fault - rules.all] = unplugs ? context->verbs.context.device : NULL;
            fail_context(context, unplugs ? VB_DEVICE_UNPLUGGED : VB_DEVICE_FAILED);
        }
    }
    vb_control_unlock();
    if (unplugs) {
        eventfd_write(unplugging, 1);
    }
}

int verbena_unplugging_descriptor(void)
{
    return unplugging;
}

bool verbena_is_unplugged(const struct ibv_device *device)
{
    for (size_t i = 0; i < rules.count; i++) {
        if (progress.unplugged[i] == device) {
            return true;
        }
    }
    return false;
}

void vb_faults_on_open(struct ibv_context *context)
{
    if (vb_watch.injects && progress.opened_ns == 0) {
        progress.first_adapter = vb_context_of(context)->adapter;
        progress.opened_ns = vb_now_ns();
        vb_service_wake_by(0);
    }
}

uint64_t vb_faults_serve(void)
{
    uint64_t next_ns = VB_NEVER;
    for (size_t i = 0; progress.opened_ns != 0 && i < rules.count; i++) {
        const uint64_t due_ns = progress.opened_ns + rules.all[i].after_ns;
        if (rules.all[i].first != 0 || progress.counts[i] != 0) {
            continue;
        }
        if (due_ns <= vb_now_ns()) {
            progress.counts[i] = 1;
            vb_faults_strike(&rules.all[i], progress.first_adapter);
        } else {
            next_ns = vb_min(next_ns, due_ns);
        }
    }
    return next_ns;
}
