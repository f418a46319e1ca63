/* From the path that a program names to the path that the kernel is given. Keeps errno. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>

/* Marks a folder of the tree that was opened by the path that the host shows. One that was reached
 * through the fabric's folder, as by find, du or rm, stays the plain folder that it is. */
#define VB_O_SHOWN O_NOATIME

struct vb_path {
    /* For the kernel, with the same folder descriptor. Most often the program's own pointer. */
    const char *real;
    /* Absolute, without dots or the host's links; NULL if that could not be worked out. */
    const char *shown;
    bool in_tree;
    char buffer[PATH_MAX];
};

/* `folder` and `name` are as for openat; `follow` says what to do with a last link. */
void vb_path_resolve(struct vb_path *path, int folder, const char *name, bool follow);

/* The part of a real path that the program should see: all of it, unless it is in the tree. */
const char *vb_path_shown(const char *real);

bool vb_path_is_grafted(const char *shown);
/* Whether the host adds entries to this folder of the machine's. */
bool vb_path_has_new_entries(const char *shown);
