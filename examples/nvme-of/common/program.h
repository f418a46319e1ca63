/* What both programs need and libc lacks: messages, a clock, and checked arguments. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

enum {
    EXIT_USAGE = 2
};

/* Each writes a line to stderr. */
PRINTF_LIKE(1) void note(const char *format, ...);
PRINTF_LIKE(2) _Noreturn void die(int status, const char *format, ...);

/* For failures that a caller may get over: both keep the reason for it, and return false. */
PRINTF_LIKE(1) bool fail(const char *format, ...);
bool fail_with_errno(const char *call);
const char *last_failure(void);

/* It goes on while the machine is suspended, as the peer's timers do. */
int64_t now_ms(void);
/* As a timeout for poll. */
int ms_until(int64_t deadline_ms);

/* Zeroed. */
void *allocate(size_t count, size_t size);

unsigned number_argument(const char *option, const char *text, unsigned least, unsigned most);
const char *name_argument(const char *text);
