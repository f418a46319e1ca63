/* What libibverbs offers about the system around it: sysfs and fork. */
#include "base/compiler.h"
#include "compat/verbs/later.h"
#include "live/fabric/directory.h"

#include <fcntl.h>
#include <unistd.h>

VB_EXPORT const char *ibv_get_sysfs_path(void)
{
    return "/sys";
}

/* Gives the length of the text without its newline, or -1. */
VB_EXPORT int ibv_read_sysfs_file(const char *folder, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    const int file = vb_path_join(path, folder, name) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0) {
        return -1;
    }
    ssize_t length = read(file, text, size);
    close(file);
    if (length > 0 && text[length - 1] == '\n') {
        length--;
    }
    if (length < 0 || (size_t)length == size) {
        return -1;
    }
    text[length] = '\0';
    return (int)length;
}

/* As on current kernels, a forked child gets its own copy of registered memory unasked. */
VB_EXPORT enum ibv_fork_status ibv_is_fork_initialized(void)
{
    return IBV_FORK_UNNEEDED;
}

VB_EXPORT int ibv_fork_init(void)
{
    return 0;
}

VB_EXPORT int ibv_dontfork_range(VB_UNUSED void *base, VB_UNUSED size_t size)
{
    return 0;
}

VB_EXPORT int ibv_dofork_range(VB_UNUSED void *base, VB_UNUSED size_t size)
{
    return 0;
}
