/* Collecting what the sanitizer finds in all the processes of one `run`. */
#pragma once

#include "cli/options/options.h"

struct vb_collection {
    const struct vb_options *options;
    char path[PATH_MAX];
    int file;   /* -1 when the sanitizer is off. */
    int output; /* Standard output, while the command is kept from it; or -1. */
};

/* The sanitizer is on, or an option that needs it is given. */
bool vb_collection_is_wanted(const struct vb_options *options);

/* Once the fabric's own options are in the environment. It does nothing without the sanitizer. */
bool vb_collection_begin(struct vb_collection *collection, const struct vb_options *options,
                         const char *folder, struct vb_error *error);

/* Sums up on stderr, and writes what --json asks for. A command that succeeded gets the
 * `*wait_status` of one that failed, if there are findings. That is NULL if it never ran. */
bool vb_collection_end(struct vb_collection *collection, int *wait_status, struct vb_error *error);
