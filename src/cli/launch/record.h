/* `verbena run --record`: makes the trace that the command's processes add to. */
#pragma once

#include "cli/launch/run.h"

struct vb_recording {
    struct vb_run_watcher watcher;
    const char *path;
    int file;
};

struct vb_recording vb_recording_to(const char *path);
