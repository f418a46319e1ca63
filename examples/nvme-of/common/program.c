#include "program.h"

#include "capsule.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static char failure[256];

static void write_line(const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
}

void die(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    write_line(format, arguments);
    va_end(arguments);
    exit(status);
}

bool fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return false;
}

bool fail_with_errno(const char *call)
{
    return fail("%s: %s", call, strerror(errno));
}

const char *last_failure(void)
{
    return failure;
}

int64_t now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int ms_until(int64_t deadline_ms)
{
    const int64_t left = deadline_ms - now_ms();
    return left < 0 ? 0 : (int)(left < INT_MAX ? left : INT_MAX);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count, size);
    if (memory == NULL) {
        die(EXIT_FAILURE, "out of memory");
    }
    return memory;
}

unsigned number_argument(const char *option, const char *text, unsigned least, unsigned most)
{
    char *end = NULL;
    const long long number = strtoll(text, &end, 10);
    if (end == text || *end != '\0' || number < least || number > most) {
        die(EXIT_USAGE, "%s takes a number from %u to %u, not '%s'", option, least, most, text);
    }
    return (unsigned)number;
}

const char *name_argument(const char *text)
{
    if (strncmp(text, "nqn.", 4) != 0 || strlen(text) > NVME_MAX_NAME_LENGTH) {
        die(EXIT_USAGE, "--nqn takes a name of at most %d bytes that starts with 'nqn.', not '%s'",
            NVME_MAX_NAME_LENGTH, text);
    }
    return text;
}
