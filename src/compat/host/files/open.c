/* The calls that open a file by its path. */
#include "compat/host/files/contents.h"
#include "compat/host/next.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* What programs built with _FORTIFY_SOURCE call. */
int __open_2(const char *name, int flags);
int __openat_2(int folder, const char *name, int flags);

static mode_t mode_in(va_list arguments, int flags)
{
    const bool given = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
    return given ? va_arg(arguments, mode_t) : 0;
}

static bool is_in_tree(struct vb_path *path, int folder, const char *name, int flags)
{
    vb_path_resolve(path, folder, name, (flags & O_NOFOLLOW) == 0);
    return path->in_tree;
}

VB_EXPORT int open(const char *name, int flags, ...)
{
    struct vb_path path;
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = mode_in(arguments, flags);
    va_end(arguments);
    return is_in_tree(&path, AT_FDCWD, name, flags) ? vb_contents_open(&path, flags)
                                                    : VB_NEXT(open)(path.real, flags, mode);
}

VB_EXPORT int openat(int folder, const char *name, int flags, ...)
{
    struct vb_path path;
    va_list arguments;
    va_start(arguments, flags);
    const mode_t mode = mode_in(arguments, flags);
    va_end(arguments);
    return is_in_tree(&path, folder, name, flags) ? vb_contents_open(&path, flags)
                                                  : VB_NEXT(openat)(folder, path.real, flags, mode);
}

VB_EXPORT int __open_2(const char *name, int flags)
{
    struct vb_path path;
    return is_in_tree(&path, AT_FDCWD, name, flags) ? vb_contents_open(&path, flags)
                                                    : VB_NEXT(__open_2)(path.real, flags);
}

VB_EXPORT int __openat_2(int folder, const char *name, int flags)
{
    struct vb_path path;
    return is_in_tree(&path, folder, name, flags) ? vb_contents_open(&path, flags)
                                                  : VB_NEXT(__openat_2)(folder, path.real, flags);
}

/* As freopen, or as fopen when `stream` is NULL. */
static FILE *open_stream(const struct vb_path *path, const char *mode, FILE *stream)
{
    const bool reads = mode[0] == 'r' && strchr(mode, '+') == NULL;
    const int file = vb_contents_open(path, O_CLOEXEC | (reads ? O_RDONLY : O_RDWR | O_CREAT));
    if (file < 0) {
        return NULL;
    }
    /* Only by a path can libc be made to honour all of `mode`. */
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    mode = reads ? mode : "r";
    stream = stream != NULL ? VB_NEXT(freopen)(link, mode, stream) : VB_NEXT(fopen)(link, mode);
    const int cause = errno;
    close(file);
    errno = cause;
    return stream;
}

VB_EXPORT FILE *fopen(const char *name, const char *mode)
{
    struct vb_path path;
    return is_in_tree(&path, AT_FDCWD, name, 0) ? open_stream(&path, mode, NULL)
                                                : VB_NEXT(fopen)(path.real, mode);
}

VB_EXPORT FILE *freopen(const char *name, const char *mode, FILE *stream)
{
    struct vb_path path;
    return is_in_tree(&path, AT_FDCWD, name, 0) ? open_stream(&path, mode, stream)
                                                : VB_NEXT(freopen)(path.real, mode, stream);
}
