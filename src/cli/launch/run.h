/* Running a command on a fabric, for the commands that watch it meanwhile. */
#pragma once

#include "cli/options/options.h"

/* Once `begin` has succeeded, `end` is called after the command, while the fabric is still up. */
struct vb_run_watcher {
    bool (*begin)(struct vb_run_watcher *watcher, const char *folder,
                  const struct vb_fabric *fabric, struct vb_error *error);
    bool (*end)(struct vb_run_watcher *watcher, struct vb_error *error);
};

/* As `verbena run`, and gives the exit status. `watcher` may be NULL. */
int vb_run_watched(const struct vb_options *options, struct vb_run_watcher *watcher);
