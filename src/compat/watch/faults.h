/* Carrying out --inject. Each process counts for itself. None of this is called with the lock. */
#pragma once

#include "compat/watch/tracked.h"
#include "compat/watch/watch.h"
#include "debug/injection.h"

/* False when there is nothing to inject in this process. */
bool vb_faults_load(void);
/* A forked child counts from the start. */
void vb_faults_forget(void);

/* Each counts a call, and gives 0 or the errno value with which it fails, which it also sets.
 * `verb` is a wrapper's name. `context` is NULL for a verb that does not need a live device. */
int vb_faults_admit(const char *verb, struct ibv_context *context);
int vb_admit_ending(const char *verb, const void *verbs);

static inline int vb_admit(const char *verb, struct ibv_context *context)
{
    return VB_UNLIKELY(vb_watch.injects) ? vb_faults_admit(verb, context) : 0;
}

/* Whether the last call of this thread was made to fail. Asking clears it. */
bool vb_faults_were_cause(void);

/* Counts a send request, and gives the fault that is due at it, or NULL. It may have the lock. */
const struct vb_injection *vb_faults_at_send(void);
/* Counts a completion of a receive, and fails it and its queue pair if that is due. */
void vb_faults_at_completion(struct ibv_wc *wc);

/* For VB_INJECT_FATAL and VB_INJECT_UNPLUG. The caller has none of the adapter's locks. */
void vb_faults_strike(const struct vb_injection *fault, uint32_t adapter);
/* `verbs` is a context, or an object of one. */
bool vb_faults_have_unplugged(const void *verbs);

/* Starts the clock of the faults that have a time. */
void vb_faults_on_open(struct ibv_context *context);
/* For the service thread. Gives when the next one is due. */
uint64_t vb_faults_serve(void);

static inline const char *vb_verb_stem(const char *wrapper)
{
    return wrapper + (__builtin_strncmp(wrapper, "ibv_", 4) == 0 ? 4 : 0);
}
