/* The calls that examine a file. */
#include "compat/host/files/contents.h"
#include "compat/host/next.h"

#include <fcntl.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

/* What programs built against glibc 2.32 or earlier call. */
int __xstat(int version, const char *name, struct stat *status);
int __lxstat(int version, const char *name, struct stat *status);
int __fxstatat(int version, int folder, const char *name, struct stat *status, int flags);

static const char *real_at(struct vb_path *path, int folder, const char *name, int flags)
{
    vb_path_resolve(path, folder, name, (flags & AT_SYMLINK_NOFOLLOW) == 0);
    return path->real;
}

/* Passes `result` on. */
static int describe(int result, const struct vb_path *path, struct stat *status)
{
    if (result == 0 && path->in_tree) {
        vb_contents_describe(path, status);
    }
    return result;
}

VB_EXPORT int stat(const char *name, struct stat *status)
{
    struct vb_path path;
    return describe(VB_NEXT(stat)(real_at(&path, AT_FDCWD, name, 0), status), &path, status);
}

VB_EXPORT int lstat(const char *name, struct stat *status)
{
    struct vb_path path;
    const char *real = real_at(&path, AT_FDCWD, name, AT_SYMLINK_NOFOLLOW);
    return describe(VB_NEXT(lstat)(real, status), &path, status);
}

VB_EXPORT int fstatat(int folder, const char *name, struct stat *status, int flags)
{
    struct vb_path path;
    const char *real = real_at(&path, folder, name, flags);
    return describe(VB_NEXT(fstatat)(folder, real, status, flags), &path, status);
}

VB_EXPORT int fstat(int file, struct stat *status)
{
    const int result = VB_NEXT(fstat)(file, status);
    if (result == 0) {
        vb_contents_identify(file, status);
    }
    return result;
}

VB_EXPORT int statx(int folder, const char *name, int flags, unsigned mask, struct statx *status)
{
    struct vb_path path;
    const char *real = real_at(&path, folder, name, flags);
    const int result = VB_NEXT(statx)(folder, real, flags, mask, status);
    if (result == 0 && path.in_tree) {
        struct stat plain = {.st_mode = status->stx_mode, .st_size = (off_t)status->stx_size};
        vb_contents_describe(&path, &plain);
        status->stx_mode = plain.st_mode;
        status->stx_size = plain.st_size;
        status->stx_uid = plain.st_uid;
        status->stx_gid = plain.st_gid;
        status->stx_rdev_major = major(plain.st_rdev);
        status->stx_rdev_minor = minor(plain.st_rdev);
    }
    return result;
}

VB_EXPORT int __xstat(VB_UNUSED int version, const char *name, struct stat *status)
{
    return stat(name, status);
}

VB_EXPORT int __lxstat(VB_UNUSED int version, const char *name, struct stat *status)
{
    return lstat(name, status);
}

VB_EXPORT int __fxstatat(VB_UNUSED int version, int folder, const char *name, struct stat *status,
                         int flags)
{
    return fstatat(folder, name, status, flags);
}

VB_EXPORT int statfs(const char *name, struct statfs *status)
{
    struct vb_path path;
    return VB_NEXT(statfs)(real_at(&path, AT_FDCWD, name, 0), status);
}

VB_EXPORT int access(const char *name, int mode)
{
    struct vb_path path;
    return VB_NEXT(access)(real_at(&path, AT_FDCWD, name, 0), mode);
}

VB_EXPORT int euidaccess(const char *name, int mode)
{
    struct vb_path path;
    return VB_NEXT(euidaccess)(real_at(&path, AT_FDCWD, name, 0), mode);
}

VB_EXPORT int faccessat(int folder, const char *name, int mode, int flags)
{
    struct vb_path path;
    return VB_NEXT(faccessat)(folder, real_at(&path, folder, name, flags), mode, flags);
}

VB_EXPORT ssize_t getxattr(const char *name, const char *key, void *value, size_t size)
{
    struct vb_path path;
    return VB_NEXT(getxattr)(real_at(&path, AT_FDCWD, name, 0), key, value, size);
}

VB_EXPORT ssize_t lgetxattr(const char *name, const char *key, void *value, size_t size)
{
    struct vb_path path;
    return VB_NEXT(lgetxattr)(real_at(&path, AT_FDCWD, name, AT_SYMLINK_NOFOLLOW), key, value,
                              size);
}

VB_EXPORT ssize_t listxattr(const char *name, char *keys, size_t size)
{
    struct vb_path path;
    return VB_NEXT(listxattr)(real_at(&path, AT_FDCWD, name, 0), keys, size);
}

VB_EXPORT ssize_t llistxattr(const char *name, char *keys, size_t size)
{
    struct vb_path path;
    return VB_NEXT(llistxattr)(real_at(&path, AT_FDCWD, name, AT_SYMLINK_NOFOLLOW), keys, size);
}
