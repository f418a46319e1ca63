#include "compat/host/next.h"

#include <dlfcn.h>
#include <errno.h>

/* The linker's names for the ends of the section. */
extern struct vb_next __start_vb_next[] __attribute__((visibility("hidden")));
extern struct vb_next __stop_vb_next[] __attribute__((visibility("hidden")));

void *vb_next_find(struct vb_next *next)
{
    void *function = atomic_load_explicit(&next->function, memory_order_relaxed);
    /* The constructors of other libraries run before ours. */
    if (VB_UNLIKELY(function == NULL)) {
        const int saved_errno = errno;
        function = dlsym(RTLD_NEXT, next->name);
        atomic_store_explicit(&next->function, function, memory_order_relaxed);
        errno = saved_errno;
    }
    return function;
}

__attribute__((constructor)) static void find_all(void)
{
    for (struct vb_next *next = __start_vb_next; next != __stop_vb_next; next++) {
        vb_next_find(next);
    }
    dlerror(); /* A function that this libc lacks is not the program's error. */
}
