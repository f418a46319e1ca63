/* For programs that run on a fabric: a false condition ends them, and says where. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define REQUIRE(condition) require(condition, #condition, __FILE_NAME__, __LINE__)

static inline void require(bool holds, const char *text, const char *file, int line)
{
    if (!holds) {
        fprintf(stderr, "%s:%d: %s is false\n", file, line, text);
        exit(3);
    }
}
