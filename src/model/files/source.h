/* A text file in memory, and the line that a reader has come to. Readers state only the cause of a
 * failure; closing the source adds the place. */
#pragma once

#include "base/error.h"

#define VB_FILE_MIB_MAX 64

struct vb_source {
    const char *path;
    char *text;    /* Without a byte order mark. Every line ends in a plain '\n'. */
    char *rest;    /* What vb_next_line has yet to give. */
    uint32_t line; /* The one to blame, from 1; 0 blames the whole file. */
    struct vb_error *error;
};

/* Close the source even when this fails. */
bool vb_source_open(struct vb_source *source, const char *path, struct vb_error *error);
/* Returns `succeeded`. */
bool vb_source_close(struct vb_source *source, bool succeeded);

/* Cuts the next line out of the text, without the blanks around it. NULL after the last. */
char *vb_next_line(struct vb_source *source);
char *vb_skip_blanks(const char *text);
/* Cuts off the blanks at the end, and skips those at the start. */
char *vb_trim(char *text);
/* Cuts the next word off a line. NULL after the last. */
char *vb_cut_word(char **line, const char *separators);
