/* Writes a graph in the formats of other tools, and in our own. In the library vb_fabrics. The
 * caller checks the stream for errors. */
#pragma once

#include "model/graph.h"

#include <stdio.h>

/* The only one that loses nothing. */
void vb_write_yaml(FILE *out, const struct vb_graph *graph);
void vb_write_ibnetdiscover(FILE *out, const struct vb_graph *graph);
void vb_write_ibsim(FILE *out, const struct vb_graph *graph);
void vb_write_slurm(FILE *out, const struct vb_graph *graph);
void vb_write_graphviz(FILE *out, const struct vb_graph *graph);
