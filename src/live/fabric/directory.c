#include "live/fabric/directory.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

bool vb_path_join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    return true;
}

bool vb_directory_root(char path[PATH_MAX], struct vb_error *error)
{
    const char *chosen = getenv(VB_ENV_RUNTIME_DIR);
    if (chosen == NULL || *chosen == '\0') {
        chosen = "/dev/shm";
    }
    char parent[PATH_MAX];
    char name[32];
    snprintf(name, sizeof name, "verbena-%u", (unsigned)geteuid());
    if (realpath(chosen, parent) == NULL || !vb_path_join(path, parent, name)) {
        return vb_fail_errno(error, "cannot keep fabrics in %s (set %s to another folder)", chosen,
                             VB_ENV_RUNTIME_DIR);
    }
    return true;
}

static bool is_fabric_name(const char *name)
{
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                  "0123456789_.-";
    const size_t length = strlen(name);
    return length > 0 && length <= VB_FABRIC_NAME_MAX && strspn(name, allowed) == length &&
           name[0] != '.' && name[0] != '-';
}

bool vb_directory_of(const char *name, char path[PATH_MAX], struct vb_error *error)
{
    char root[PATH_MAX];
    if (!is_fabric_name(name)) {
        return vb_fail_usage(error,
                             "bad fabric name '%.100s': use up to %d letters, digits, '_', '.' "
                             "and '-', and start with neither of the last two",
                             name, VB_FABRIC_NAME_MAX);
    }
    return vb_directory_root(root, error) &&
           (vb_path_join(path, root, name) || vb_fail_errno(error, "%s", root));
}

bool vb_directory_check_private(const char *path, struct vb_error *error)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return vb_fail_errno(error, "cannot use %s", path);
    }
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077) != 0) {
        errno = EACCES;
        return vb_fail(error, "%s is not a private folder of this user (owner %u, mode %04o)", path,
                       (unsigned)status.st_uid, (unsigned)(status.st_mode & 07777));
    }
    return true;
}
