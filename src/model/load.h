/* From what a user names, a preset or a file, to a graph. In the library vb_fabrics. */
#pragma once

#include "model/graph.h"

/* The user's words, each NULL for its default. The adapter and the link layer win over what a file
 * says. */
struct vb_graph_choice {
    const char *fabric;
    const char *adapter;
    const char *link_layer;
    bool keeps_misfits; /* A card without the link layer is for the caller to find, not an error. */
};

struct vb_builder;
/* Tells a builder of all but the fabric. */
bool vb_take_choices(struct vb_builder *builder, const struct vb_graph_choice *choice);

/* On failure the graph is empty. */
bool vb_graph_load(struct vb_graph *graph, const struct vb_graph_choice *choice,
                   struct vb_error *error);

/* Reads OpenSM's partitions.conf. On failure the partitions are empty. */
bool vb_partitions_load(struct vb_partitions *partitions, const char *path, struct vb_error *error);
