/* Finds what is wrong with a fabric, and what each fault costs. docs/planning.md has the rules. */
#pragma once

#include "routing/routing.h"

#include <jansson.h>

/* What only a running fabric has. */
struct vb_check_live {
    const bool *link_up;  /* By port. */
    const bool *node_off; /* By node. */
    const uint32_t *loop; /* The credit loop in its tables. */
    uint32_t loop_length;
};

struct vb_check_input {
    const struct vb_graph *graph;
    const struct vb_graph *plan;      /* Or NULL. */
    const struct vb_check_live *live; /* Or NULL. */
    enum vb_routing_engine engine;    /* What would route a fabric that is not running. */
};

/* Adds "findings", "all_reduce" and "notes" to `report`. */
bool vb_check(const struct vb_check_input *input, json_t *report, struct vb_error *error);
