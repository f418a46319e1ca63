/* Starting and ending a fabric: its folder, and the daemon that looks after it. */
#pragma once

#include "live/fabric/state.h"
#include "model/scenario.h"

#include <sys/types.h>

struct vb_fabric_plan {
    const char *name;
    struct vb_graph graph;
    struct vb_fabric_settings settings;
    struct vb_scenario scenario; /* It starts when the fabric is up. */
    bool *local_hosts; /* Which hosts run on this machine; NULL unless the fabric spans several. */
    /* A private fabric ends when the process that started it does, however that ends. */
    bool private;
};

struct vb_daemon {
    char folder[PATH_MAX];
    pid_t pid;
    int lifeline; /* Close-on-exec. A private fabric's daemon stops when every copy is closed. */
};

/* Returns once the ports are active, or without a manager once their links are up. */
bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_fabric_plan *plan,
                     struct vb_error *error);

bool vb_daemon_is_running(const char *folder);

/* Stops the daemon, if it still runs, and removes everything that the fabric had. */
bool vb_daemon_stop(const char *folder, struct vb_error *error);
