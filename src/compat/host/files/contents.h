/* The files of the tree, as a program finds them when it opens or examines them. */
#pragma once

#include "compat/host/files/path.h"

#include <sys/stat.h>

/* As open, for a path in the tree. */
int vb_contents_open(const struct vb_path *path, int flags);

/* Turns the status of a path in the tree into that of what it stands for. Keeps errno. */
void vb_contents_describe(const struct vb_path *path, struct stat *status);

/* If `status` is that of a descriptor from vb_contents_open, gives it the identity of its path:
 * programs such as cp compare the two. Keeps errno. */
void vb_contents_identify(int file, struct stat *status);
