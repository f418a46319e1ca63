#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void describe(struct vb_error *error, enum vb_exit_status status, const char *format,
                     va_list arguments)
{
    error->status = status;
    vsnprintf(error->message, sizeof error->message, format, arguments);
}

bool vb_fail(struct vb_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, VB_EXIT_FAILED, format, arguments);
    va_end(arguments);
    return false;
}

bool vb_fail_usage(struct vb_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    describe(error, VB_EXIT_USAGE, format, arguments);
    va_end(arguments);
    return false;
}

bool vb_fail_errno(struct vb_error *error, const char *format, ...)
{
    const int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    describe(error, VB_EXIT_FAILED, format, arguments);
    va_end(arguments);

    /* A long path is cut short rather than the cause. */
    const char *reason = strerror(cause);
    const size_t used =
        vb_min(strlen(error->message), sizeof error->message - sizeof ": " - strlen(reason));
    snprintf(error->message + used, sizeof error->message - used, ": %s", reason);
    errno = cause;
    return false;
}

bool vb_fail_within(struct vb_error *error, const char *format, ...)
{
    const struct vb_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    const size_t used = strlen(error->message);
    snprintf(error->message + used, sizeof error->message - used, ": %.700s", cause.message);
    /* The message may quote a file, which must not steer the terminal. */
    for (char *at = error->message; *at != '\0'; at++) {
        *at = iscntrl((uint8_t)*at) ? '?' : *at;
    }
    return false;
}

int vb_error_report(const struct vb_error *error)
{
    vb_warn("%s", error->message);
    return (int)error->status;
}

void vb_warn(const char *format, ...)
{
    const int saved_errno = errno;
    struct vb_error line;
    va_list arguments;
    va_start(arguments, format);
    describe(&line, VB_EXIT_OK, format, arguments);
    va_end(arguments);
    fprintf(stderr, "verbena: %s\n", line.message);
    errno = saved_errno;
}
