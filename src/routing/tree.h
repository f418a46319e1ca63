/* Multicast trees. */
#pragma once

#include "routing/mesh.h"

struct vb_tree_member {
    uint32_t port; /* An adapter's port, whose link is up. */
    bool receives; /* Otherwise it only sends. */
};

/* Sets `forwards`, by port, for the switch ports of one tree in each connected part that has
 * members: the shortest paths from the part's first member. Groups with different `variant`s take
 * different spines. False when memory runs out. */
bool vb_tree_build(const struct vb_mesh *mesh, const struct vb_tree_member *members, size_t count,
                   uint32_t variant, bool *forwards);
