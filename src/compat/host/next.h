/* The functions that this library stands in front of. */
#pragma once

#include "base/compiler.h"

#include <stdatomic.h>

struct vb_next {
    _Alignas(2 * sizeof(void *)) const char *name;
    void *_Atomic function;
};

void *vb_next_find(struct vb_next *next);

/* The next definition of `function`, usually libc's. Every use is a record in one section, so that
 * all are looked up at load: dlsym is unsafe in a signal handler, and clears dlerror. */
#define VB_NEXT(function)                                                                     \
    __extension__({                                                                           \
        static struct vb_next next __attribute__((section("vb_next"))) = {.name = #function}; \
        (__typeof__(&(function)))vb_next_find(&next);                                         \
    })
