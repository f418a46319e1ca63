/* Faults, one at a time or from a scenario. */
#pragma once

#include "daemon/editor.h"
#include "daemon/loop.h"
#include "model/scenario.h"

/* Gives 0 or an errno value. */
int vb_fault_apply(struct vb_editor *editor, const struct vb_fault *fault);

struct vb_playback {
    struct vb_loop *loop;
    struct vb_editor *editor;
    const struct vb_scenario *scenario;
    /* vb_playback_start fills the rest. */
    struct vb_timer timer;
    uint64_t start_ns;
    uint32_t next;
};

/* The scenario's times count from now. */
void vb_playback_start(struct vb_playback *playback);
