/* Finding the running fabric that a command acts on. */
#pragma once

#include "cli/options/options.h"

#define VB_DEFAULT_NAME "default"

/* The folder of the fabric named by --name; otherwise of the one that this command runs inside;
 * otherwise of the default one. It exists and is this user's, but its daemon may have died. */
bool vb_running_locate(const struct vb_options *options, char folder[PATH_MAX],
                       struct vb_error *error);

/* The same, and the fabric's state, provided that its daemon runs. */
const struct vb_fabric *vb_running_open(const struct vb_options *options, char folder[PATH_MAX],
                                        struct vb_error *error);
