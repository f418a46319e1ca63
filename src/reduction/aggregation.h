/* SHARP's aggregation trees. Each edge is one cable. A switch combines what its children send, and
 * sends that up; the root's result goes down every edge. */
#pragma once

#include "model/cables.h"

/* Its edges, as the ports that send up: first one for each member, then those of switches. */
struct vb_aggregation {
    uint32_t *ups; /* With room for every member and every switch. */
    uint32_t count;
    uint32_t members; /* Several may have one port. */
};

/* What is left of a fabric for new trees. */
struct vb_aggregator {
    const struct vb_graph *graph;
    size_t tree_count;
    bool *is_taken;   /* By port. A whole switch is taken by its port 0. */
    uint32_t *toward; /* By node: its port toward the root that is being tried. */
    uint32_t *depths; /* By node: 1 + its hops from that root, or 0. */
    uint32_t *queue;
};

/* Member `into` holds a partial result, which takes in that of member `from`. */
struct vb_merge {
    uint32_t into;
    uint32_t from;
    uint32_t depth; /* Of the place where they meet. */
};

bool vb_node_reduces(const struct vb_graph *graph, uint32_t node);
bool vb_adapter_streams(const struct vb_adapter_model *model);

/* False when memory has run out. */
bool vb_aggregator_init(struct vb_aggregator *aggregator, const struct vb_graph *graph);
void vb_aggregator_free(struct vb_aggregator *aggregator);

/* Whether a new tree may begin at this cabled port of an adapter. */
bool vb_aggregator_admits(const struct vb_aggregator *aggregator, uint32_t port);

/* Adds the switches' edges to the members', if what is free below `root` reaches them all. */
bool vb_aggregation_grow(struct vb_aggregator *aggregator, uint32_t root,
                         struct vb_aggregation *tree);

/* Reserves what a tree needs of its switches, or gives that back. */
void vb_aggregation_take(struct vb_aggregator *aggregator, const struct vb_aggregation *tree,
                         bool is_taken);

/* The arithmetic of the tree that was grown last, as `members - 1` merges that end in member 0. A
 * switch takes its children in the order of their lowest members. False when memory has run out. */
bool vb_aggregation_order(const struct vb_aggregator *aggregator, const struct vb_aggregation *tree,
                          struct vb_merge *merges);
