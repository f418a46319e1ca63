/* A group's aggregation tree in the running fabric. */
#pragma once

#include "sharp/group.h"

/* For rank 0, once every seat is taken: publishes a tree, or breaks the group. */
int vb_tree_form(struct vb_sharp_group *group);

/* Breaks the group if a link of its tree has stopped working. Costs one load when nothing in the
 * fabric has changed. */
void vb_tree_inspect(struct vb_sharp_group *group);

/* Adds one piece's way up and down to the ports' counters. */
void vb_tree_count(const struct vb_sharp_group *group, const struct vb_part *piece);
