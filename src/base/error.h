/* A failure on its way to the user: what to say, and the exit status that goes with it. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>

enum vb_exit_status {
    VB_EXIT_OK = 0,
    VB_EXIT_FAILED = 1,
    VB_EXIT_USAGE = 2,
};

struct vb_error {
    enum vb_exit_status status;
    char message[768];
};

/* Each fills `error` and returns false, so that a caller can `return vb_fail(...)`. */
bool vb_fail(struct vb_error *error, const char *format, ...) VB_PRINTF(2, 3);
bool vb_fail_usage(struct vb_error *error, const char *format, ...) VB_PRINTF(2, 3);
/* Adds the text of errno, and leaves errno as it was. */
bool vb_fail_errno(struct vb_error *error, const char *format, ...) VB_PRINTF(2, 3);

/* Puts a place, such as a file and line, before the message. Returns false. */
bool vb_fail_within(struct vb_error *error, const char *format, ...) VB_PRINTF(2, 3);

/* Prints the message on stderr and returns the exit status. */
int vb_error_report(const struct vb_error *error);

/* One line on stderr, marked as ours because it may appear amid a user's program's output. */
void vb_warn(const char *format, ...) VB_PRINTF(1, 2);
