/* A run's transfers and computations, in the JSON trace format that Perfetto and Chrome open. */
#pragma once

#include "sim/core/outcome.h"

#include <stdio.h>

void vb_print_timeline(FILE *stream, const struct vb_program *program,
                       const struct vb_outcome *outcome);
