/* From the options that shape a fabric to a running one. */
#pragma once

#include "cli/options/options.h"

/* `plan` has a name and says whether it is private; the options give the rest. */
bool vb_shape_start(const struct vb_options *options, struct vb_fabric_plan *plan,
                    struct vb_daemon *daemon, struct vb_error *error);

/* A running fabric cannot change shape, and ignoring an option would mislead. */
bool vb_shape_matches(const struct vb_options *options, const struct vb_fabric *fabric,
                      struct vb_error *error);
