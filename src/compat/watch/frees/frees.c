/* The libc calls that take memory away from the program. Each tells the sanitizer, and goes on to
 * the next definition, which may be another allocator's. */
#include "compat/watch/frees/frees.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* AddressSanitizer's. Its allocator has hooks, which also work where the program itself has it. */
__attribute__((weak)) int __sanitizer_get_ownership(const void *block);
__attribute__((weak)) size_t __sanitizer_get_allocated_size(const void *block);
__attribute__((weak)) int
__sanitizer_install_malloc_and_free_hooks(void (*allocated)(const void *block, size_t size),
                                          void (*freed)(const void *block));

static void (*next_free)(void *);
static void *(*next_realloc)(void *, size_t);
static int (*next_munmap)(void *, size_t);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);
static bool asks_for_sizes;

/* False while dlsym itself is the caller. */
static bool find_allocator(void)
{
    static volatile bool is_finding;
    if (next_free == NULL && !is_finding) {
        is_finding = true;
        next_realloc = dlsym(RTLD_NEXT, "realloc");
        next_free = dlsym(RTLD_NEXT, "free");
    }
    return next_free != NULL;
}

static void on_allocation(VB_UNUSED const void *block, VB_UNUSED size_t size)
{
}

static void on_free(const void *block)
{
    if (__sanitizer_get_ownership(block)) {
        verbena_memory_leaves(block, __sanitizer_get_allocated_size(block), false);
    }
}

__attribute__((constructor)) static void start(void)
{
    find_allocator();
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_mremap = dlsym(RTLD_NEXT, "mremap");
    asks_for_sizes = __sanitizer_install_malloc_and_free_hooks == NULL;
    if (!asks_for_sizes) {
        __sanitizer_install_malloc_and_free_hooks(on_allocation, on_free);
    }
}

static void tell_of(void *block)
{
    if (asks_for_sizes && block != NULL) {
        verbena_memory_leaves(block, malloc_usable_size(block), false);
    }
}

VB_EXPORT void free(void *ptr)
{
    tell_of(ptr);
    if (find_allocator()) {
        next_free(ptr);
    }
}

/* The block may move, whether or not it does this time. */
VB_EXPORT void *realloc(void *ptr, size_t size)
{
    tell_of(ptr);
    return find_allocator() ? next_realloc(ptr, size) : NULL;
}

VB_EXPORT int munmap(void *addr, size_t len)
{
    verbena_memory_leaves(addr, len, true);
    return next_munmap != NULL ? next_munmap(addr, len) : (int)syscall(SYS_munmap, addr, len);
}

VB_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void *) : NULL;
    va_end(rest);
    const size_t kept = (flags & MREMAP_MAYMOVE) != 0 ? 0 : vb_min(old_len, new_len);
    verbena_memory_leaves((char *)addr + kept, old_len - kept, true);
    return next_mremap != NULL ? next_mremap(addr, old_len, new_len, flags, wanted)
                               : (void *)syscall(SYS_mremap, addr, old_len, new_len, flags, wanted);
}
