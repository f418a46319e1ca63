/* The options that make the adapters scarcer or less patient than real ones. */
#pragma once

#include "cli/options/options.h"

/* Changes only the settings whose options are given. */
bool vb_limits_read(const struct vb_options *options, struct vb_fabric_settings *settings,
                    struct vb_error *error);
