/* The daemon's work: it admits processes, answers requests, and cleans up after those that go. */
#pragma once

#include "daemon/daemon.h"

/* A process has one server, which lasts as long as it does. `lifeline` is -1, or a descriptor whose
 * end is the fabric's end. */
bool vb_server_start(const char *folder, const struct vb_fabric_plan *plan, int lifeline,
                     struct vb_error *error);

/* Returns, with the ports down, when asked to stop or on a signal to terminate. */
void vb_server_run(void);
