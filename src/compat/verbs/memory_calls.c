/* The libc calls through which a program could notice that its pages are registered. Each goes on
 * to libc's own, which middleware may have patched to learn of it too. */
#include "live/memory/address_space.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* An allocator may call these before this library's constructors have run, and dlsym may allocate;
 * so until then they go straight to the kernel. */
static int (*next_munmap)(void *, size_t);
static int (*next_madvise)(void *, size_t, int);
static void *(*next_mremap)(void *, size_t, size_t, int, ...);

__attribute__((constructor)) static void find_next_functions(void)
{
    next_munmap = dlsym(RTLD_NEXT, "munmap");
    next_madvise = dlsym(RTLD_NEXT, "madvise");
    next_mremap = dlsym(RTLD_NEXT, "mremap");
}

VB_EXPORT int munmap(void *addr, size_t len)
{
    vb_unmapping_begin();
    const int result = next_munmap ? next_munmap(addr, len) : (int)syscall(SYS_munmap, addr, len);
    vb_unmapping_end();
    return result;
}

VB_EXPORT int madvise(void *addr, size_t len, int advice)
{
    advice = vb_prepare_advice(addr, len, advice);
    return next_madvise ? next_madvise(addr, len, advice)
                        : (int)syscall(SYS_madvise, addr, len, advice);
}

VB_EXPORT void *mremap(void *addr, size_t old_len, size_t new_len, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = (flags & MREMAP_FIXED) != 0 ? va_arg(rest, void *) : NULL;
    va_end(rest);

    void *result = NULL;
    vb_unmapping_begin();
    if (!vb_prepare_remap(addr, old_len, new_len, flags, wanted, &result)) {
        result = next_mremap ? next_mremap(addr, old_len, new_len, flags, wanted)
                             : (void *)syscall(SYS_mremap, addr, old_len, new_len, flags, wanted);
    }
    vb_unmapping_end();
    return result;
}
