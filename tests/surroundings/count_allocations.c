/* Preloaded into a program, it prints at exit how often any thread took memory from the heap. */
#include "base/compiler.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

static atomic_ulong allocations;

VB_EXPORT void *malloc(size_t size)
{
    allocations++;
    return __libc_malloc(size);
}

VB_EXPORT void *calloc(size_t count, size_t size)
{
    allocations++;
    return __libc_calloc(count, size);
}

VB_EXPORT void *realloc(void *block, size_t size)
{
    allocations++;
    return __libc_realloc(block, size);
}

VB_EXPORT void *aligned_alloc(size_t alignment, size_t size)
{
    allocations++;
    return __libc_memalign(alignment, size);
}

VB_EXPORT int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = aligned_alloc(alignment, size);
    return *block != NULL ? 0 : ENOMEM;
}

__attribute__((destructor)) static void report(void)
{
    fprintf(stderr, "allocations: %lu\n", atomic_load(&allocations));
}
