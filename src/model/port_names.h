/* From names to hosts, nodes and ports. Hosts and the nodes that are on no host share one set of
 * names, and are called boxes here: box n is host n, or node n with VB_BOX_NODE added. */
#pragma once

#include "model/graph.h"
#include "model/name_index.h"

#define VB_BOX_NODE (1U << 31)

/* A vb_choice_name for an index of a graph's boxes. */
const char *vb_box_name(const void *graph, size_t box);

/* Free the index even when this fails. */
bool vb_index_boxes(struct vb_name_index *boxes, const struct vb_graph *graph,
                    struct vb_error *error);

/* With NULL for `boxes`, these search the whole graph. */
bool vb_find_box(const struct vb_graph *graph, const struct vb_name_index *boxes, const char *name,
                 uint32_t *box, struct vb_error *error);
bool vb_find_port(const struct vb_graph *graph, const struct vb_name_index *boxes, const char *name,
                  uint32_t *port, struct vb_error *error);
