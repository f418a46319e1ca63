/* What the verbs that make and destroy objects tell the layer. These take the lock themselves,
 * leave errno alone unless they refuse, and do nothing while the layer is off. */
#pragma once

#include "compat/watch/tracked.h"

/* `verbs` is NULL when the creation has failed. */
void vb_watch_made(enum vb_kind kind, void *verbs, struct ibv_context *context);

struct vb_ending {
    struct vb_tracked *tracked; /* Out of every other thread's sight meanwhile; or NULL. */
    vb_site site;
    int error; /* Unless it is 0, the adapter is not to be called. */
};

/* These two go around the adapter's call, and the second gives the verb's result. `verb` is the
 * name of the wrapper. */
struct vb_ending vb_ending_begin(const char *verb, enum vb_kind kind, void *verbs);
int vb_ending_finish(struct vb_ending ending, int error);

/* A queue pair that has been reset starts afresh. */
void vb_watch_reset(struct ibv_qp *qp);

/* These go around ibv_rereg_mr. */
struct vb_ending vb_region_change_begin(struct ibv_mr *mr);
void vb_region_change_finish(struct vb_ending ending);
