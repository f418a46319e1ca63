/* The files that a host has in place of the machine's: sysfs, /dev/infiniband and a few more.
 * Paths and contents are templates, whose {variables} are those of values.h. */
#pragma once

#include "compat/host/files/values.h"

enum vb_tree_node_kind {
    VB_TREE_TEXT,   /* `value` is its one line. */
    VB_TREE_BINARY, /* `value` is all of its bytes. */
    VB_TREE_LINK,   /* `value` is the absolute path of its target. */
    VB_TREE_DEVICE, /* `value` is "major:minor". */
    VB_TREE_TABLE,  /* Text files named 0, 1 and so on; `name` is their count. */
};

struct vb_tree_node {
    const char *name;
    const char *value;
    enum vb_tree_node_kind kind;
};

struct vb_folder {
    const char *path;
    const struct vb_tree_node *nodes; /* Ends with a null name. */
    bool per_adapter; /* Otherwise there is one, which speaks of the first adapter. */
};

/* Ends with a null path. */
extern const struct vb_folder vb_layout[];

/* A path that is the host's, with all below it. */
struct vb_graft {
    const char *path;
    bool is_prefix; /* Any name that begins so. */
    bool is_new;    /* The machine's folder may lack it, so listings must add it. */
};

/* Ends with a null path. */
extern const struct vb_graft vb_grafts[];
