/* Where a command's result goes: standard output, or a file that changes only once it is whole. */
#pragma once

#include "base/error.h"

#include <limits.h>
#include <stdio.h>

struct vb_output {
    FILE *stream;
    char path[PATH_MAX];
    char draft[PATH_MAX + 8]; /* "" when the stream is the destination itself. */
};

/* A path of NULL or "-" is standard output. */
bool vb_output_open(struct vb_output *output, const char *path, struct vb_error *error);
bool vb_output_close(struct vb_output *output, struct vb_error *error);
/* Leaves the file as it was. */
void vb_output_abandon(struct vb_output *output);
