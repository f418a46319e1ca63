/* This process as a member of its fabric. */
#pragma once

#include "live/shared/slice.h"

#include <pthread.h>

struct vb_self {
    struct vb_arena *arena; /* NULL until the process has joined. */
    const struct vb_fabric *fabric;
    struct vb_slice *slice;
    struct vb_process_record *record;
    uint32_t id;
    int arena_file;
    int control;
    bool copy_only;
    size_t page_size;
    struct vb_placement placement;
};

extern struct vb_self vb_self;

/* Held while objects are made, changed or destroyed, and by the service thread while it works.
 * The data path never takes it. */
void vb_control_lock(void);
void vb_control_unlock(void);

/* These need the control lock, and do nothing when called again. Failures are reported on stderr,
 * since verbs can pass on only errno. */
bool vb_self_locate(void);
bool vb_self_join(void);

/* In a forked child: it is a member of nothing until it joins for itself. */
void vb_self_forget(void);

/* Zeroed address space that costs memory only where it is touched. NULL on failure. */
void *vb_sparse_array(size_t bytes);
