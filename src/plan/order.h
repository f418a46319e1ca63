/* From what a buyer asks for to a design: rails for the GPUs, and a north-south plane. */
#pragma once

#include "model/load.h"

struct vb_order {
    size_t system;
    uint32_t nodes; /* Servers, or racks where a rack is one NVLink domain. */
    double oversubscription;
    uint32_t switch_model;      /* VB_NONE: the system's own. */
    uint32_t management_cables; /* VB_NONE: as in a SuperPOD. */
    struct vb_graph_choice hardware;
};

/* On failure the graph is empty. */
bool vb_order_build(const struct vb_order *order, struct vb_graph *graph, struct vb_error *error);
