/* cmocka, after the headers that it needs, and seeded draws. */
#pragma once

#include "base/compiler.h"
#include "base/random.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include <cmocka.h>

enum {
    ROUNDS = 20000
};

static inline uint64_t draw(uint64_t bound)
{
    static struct vb_random random = {1};
    return vb_random_below(&random, bound);
}
