/* The calls that answer with a path, which must not give away where the tree is kept. */
#include "compat/host/files/path.h"
#include "compat/host/next.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What programs built with _FORTIFY_SOURCE call. */
ssize_t __readlink_chk(const char *name, char *target, size_t size, size_t room);
ssize_t __readlinkat_chk(int folder, const char *name, char *target, size_t size, size_t room);
char *__realpath_chk(const char *name, char *resolved, size_t room);
char *__getcwd_chk(char *name, size_t size, size_t room);
_Noreturn void __chk_fail(void);

static void check_room(size_t size, size_t room)
{
    if (size > room) {
        __chk_fail();
    }
}

/* Passes `real` on, which may be NULL. */
static char *hide_tree(char *real)
{
    const char *shown = real != NULL ? vb_path_shown(real) : NULL;
    return shown == real ? real : memmove(real, shown, strlen(shown) + 1);
}

VB_EXPORT ssize_t readlink(const char *name, char *target, size_t size)
{
    struct vb_path path;
    vb_path_resolve(&path, AT_FDCWD, name, false);
    return VB_NEXT(readlink)(path.real, target, size);
}

VB_EXPORT ssize_t readlinkat(int folder, const char *name, char *target, size_t size)
{
    struct vb_path path;
    vb_path_resolve(&path, folder, name, false);
    return VB_NEXT(readlinkat)(folder, path.real, target, size);
}

VB_EXPORT char *realpath(const char *name, char *resolved)
{
    struct vb_path path;
    vb_path_resolve(&path, AT_FDCWD, name, true);
    char *real = VB_NEXT(realpath)(path.real, resolved);
    return path.in_tree ? hide_tree(real) : real;
}

VB_EXPORT char *canonicalize_file_name(const char *name)
{
    return realpath(name, NULL);
}

VB_EXPORT int chdir(const char *name)
{
    struct vb_path path;
    vb_path_resolve(&path, AT_FDCWD, name, true);
    return VB_NEXT(chdir)(path.real);
}

VB_EXPORT char *getcwd(char *name, size_t size)
{
    const int saved_errno = errno;
    char *found = VB_NEXT(getcwd)(name, size);
    if (found != NULL || errno != ERANGE || name == NULL) {
        return hide_tree(found);
    }
    /* What is shown may fit where the real path does not. */
    char whole[PATH_MAX];
    if (hide_tree(VB_NEXT(getcwd)(whole, sizeof whole)) == NULL || strlen(whole) >= size) {
        errno = ERANGE;
        return NULL;
    }
    errno = saved_errno;
    return memcpy(name, whole, strlen(whole) + 1);
}

VB_EXPORT char *get_current_dir_name(void)
{
    return hide_tree(VB_NEXT(get_current_dir_name)());
}

VB_EXPORT ssize_t __readlink_chk(const char *name, char *target, size_t size, size_t room)
{
    check_room(size, room);
    return readlink(name, target, size);
}

VB_EXPORT ssize_t __readlinkat_chk(int folder, const char *name, char *target, size_t size,
                                   size_t room)
{
    check_room(size, room);
    return readlinkat(folder, name, target, size);
}

VB_EXPORT char *__realpath_chk(const char *name, char *resolved, size_t room)
{
    check_room(PATH_MAX, room);
    return realpath(name, resolved);
}

VB_EXPORT char *__getcwd_chk(char *name, size_t size, size_t room)
{
    check_room(size, room);
    return getcwd(name, size);
}
