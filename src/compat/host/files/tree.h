/* The layout, made real for this host in a folder of its fabric.
 *
 * The kernel then does the work of folders and links. Files there are empty, so they take no
 * space; their contents are made each time that they are opened. */
#pragma once

#include "compat/host/files/layout.h"

/* Makes the tree, unless some process has. Warns if it cannot. Keeps errno. */
void vb_tree_make(const struct vb_view *view);

/* The node at a path that has no links in it, or NULL. */
const struct vb_tree_node *vb_tree_find(const struct vb_view *view, const char *path,
                                        struct vb_subject *subject);

/* False and errno when the file cannot be read. */
bool vb_tree_read(const struct vb_tree_node *node, const struct vb_subject *subject,
                  struct vb_text *contents);
