/* The credit-loop check. A packet that holds a buffer behind one link while it waits for the next
 * makes the first depend on the second, and a cycle of such links can deadlock. All traffic is
 * taken to share one lane. */
#pragma once

#include "routing/mesh.h"

struct vb_dependencies;

/* NULL when memory runs out. The mesh must outlive the result. */
struct vb_dependencies *vb_dependencies_new(const struct vb_mesh *mesh);
void vb_dependencies_free(struct vb_dependencies *dependencies);

/* Adds the routes from all hosts to one destination. `row` has each switch's port, by column. */
void vb_dependencies_add(struct vb_dependencies *dependencies, const uint8_t *row);

/* Gives the length of some loop, or 0 if there is none. `ports` is given the switch ports that
 * send into its links, in order; they last until the next call. */
uint32_t vb_dependencies_find_loop(struct vb_dependencies *dependencies, const uint32_t **ports);
