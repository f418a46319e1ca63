#include "compat/watch/calls/calls.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void vb_trace(const char *verb, const char *result, const char *arguments, ...)
{
    const int cause = errno;
    const char *host = getenv(VB_ENV_HOST);
    char listed[sizeof(struct vb_line)];
    va_list values;
    va_start(values, arguments);
    vsnprintf(listed, sizeof listed, arguments, values);
    va_end(values);
    /* This makes one write, so that the lines of threads and ranks stay whole. */
    dprintf(STDERR_FILENO, "[%s %d] ibv_%s(%s)%s%s%s\n", host != NULL ? host : "", gettid(),
            vb_verb_stem(verb), listed, *result != '\0' ? " = " : "", result,
            vb_faults_were_cause() ? " (injected)" : "");
    errno = cause;
}
