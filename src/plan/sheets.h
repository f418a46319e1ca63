/* What installers get. The caller checks the stream for errors. */
#pragma once

#include "plan/tiers.h"

#include <stdio.h>

/* CSV, with a row for each link. */
void vb_write_cabling(FILE *out, const struct vb_graph *graph, const struct vb_tiers *tiers);
/* SVG, with a row for each tier. It groups switches and hosts where there are many. */
bool vb_write_diagram(FILE *out, const struct vb_graph *graph, const struct vb_tiers *tiers,
                      struct vb_error *error);
