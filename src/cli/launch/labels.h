/* Copying a pipe to a stream in whole lines, each behind a label. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* A longer line comes out as several. */
#define VB_LABELLED_LINE_MAX 65536

struct vb_labelled {
    int pipe; /* -1 once closed. */
    const char *label;
    FILE *stream;
    size_t length;
    char line[VB_LABELLED_LINE_MAX + 1];
};

/* Reads once, so the pipe must be ready. Closes it at its end. */
void vb_labelled_copy(struct vb_labelled *labelled);

/* Copies what the pipe holds now, without waiting for its writers, and closes it. */
void vb_labelled_finish(struct vb_labelled *labelled);
