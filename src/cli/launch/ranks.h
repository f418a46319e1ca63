/* Running one command on several hosts at once. */
#pragma once

#include "live/fabric/state.h"
#include "model/hostlist.h"

#define VB_ENV_RANK "VERBENA_RANK" /* The place in the host list, from 0. */
#define VB_ENV_SIZE "VERBENA_SIZE" /* The length of the list. */

struct vb_ranks_plan {
    const char *folder;
    const struct vb_fabric *fabric;
    const struct vb_hostlist *hosts;
    char **command;
};

/* Labels the output and passes signals on until all have ended. The first to fail gives the wait
 * status, and the rest are then stopped. */
bool vb_ranks_run(const struct vb_ranks_plan *plan, int *wait_status, struct vb_error *error);
