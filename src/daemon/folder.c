#include "daemon/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char lock_name[] = "lock";

/* Making a folder races with the removal of an empty one; each retry means another has ended. */
enum {
    CREATE_ATTEMPTS = 100
};

static int open_lock(const char *folder, int flags)
{
    char path[PATH_MAX];
    return vb_path_join(path, folder, lock_name) ? open(path, flags | O_CLOEXEC, 0600) : -1;
}

/* Fails with EAGAIN when another holds it, and ENOENT when the folder went meanwhile. */
static int take_lock(const char *folder, bool wait)
{
    const int file = open_lock(folder, O_RDWR | O_CREAT);
    if (file < 0) {
        return -1;
    }
    struct flock whole = {.l_type = F_WRLCK};
    struct stat status;
    int cause = 0;
    if (TEMP_FAILURE_RETRY(fcntl(file, wait ? F_OFD_SETLKW : F_OFD_SETLK, &whole)) != 0) {
        cause = errno;
    } else if (fstat(file, &status) != 0 || status.st_nlink == 0) {
        cause = ENOENT;
    }
    if (cause != 0) {
        close(file);
        errno = cause;
        return -1;
    }
    return file;
}

/* Links are removed, never followed. `spared` may be NULL. */
static void empty_folder(int parent, const char *name, const char *spared)
{
    const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const char *child = entry->d_name;
        if (strcmp(child, ".") == 0 || strcmp(child, "..") == 0 ||
            (spared != NULL && strcmp(child, spared) == 0)) {
            continue;
        }
        if (unlinkat(folder, child, 0) != 0 && errno == EISDIR) {
            empty_folder(folder, child, NULL);
            unlinkat(folder, child, AT_REMOVEDIR);
        }
    }
    closedir(listing);
}

static const char *parent_of(const char *folder, char buffer[PATH_MAX])
{
    snprintf(buffer, PATH_MAX, "%s", folder);
    return dirname(buffer);
}

static bool make_private_folder(const char *path, struct vb_error *error)
{
    if (mkdir(path, 0700) != 0 && errno != EEXIST) {
        return vb_fail_errno(error, "cannot make %s (%s chooses another place)", path,
                             VB_ENV_RUNTIME_DIR);
    }
    return vb_directory_check_private(path, error);
}

int vb_folder_create(const char *folder, struct vb_error *error)
{
    char buffer[PATH_MAX];
    const char *root = parent_of(folder, buffer);
    for (int attempt = 0; attempt < CREATE_ATTEMPTS; attempt++) {
        if (make_private_folder(root, error) && make_private_folder(folder, error)) {
            const int lock = take_lock(folder, false);
            if (lock >= 0) {
                empty_folder(AT_FDCWD, folder, lock_name);
                return lock;
            }
            if (errno == EAGAIN) {
                vb_fail(error, "fabric '%s' is already up", strrchr(folder, '/') + 1);
                return -1;
            }
            vb_fail_errno(error, "cannot lock %s", folder);
        }
        if (errno != ENOENT) {
            break;
        }
    }
    return -1;
}

bool vb_folder_is_locked(const char *folder)
{
    const int file = open_lock(folder, O_RDONLY);
    if (file < 0) {
        return false;
    }
    struct flock holder = {.l_type = F_WRLCK};
    const bool locked = fcntl(file, F_OFD_GETLK, &holder) == 0 && holder.l_type != F_UNLCK;
    close(file);
    return locked;
}

void vb_folder_remove_own(const char *folder)
{
    char buffer[PATH_MAX];
    /* The lock goes last, so that nobody starts a fabric here while files are still going. */
    empty_folder(AT_FDCWD, folder, lock_name);
    if (vb_path_join(buffer, folder, lock_name)) {
        unlink(buffer);
    }
    rmdir(folder);
    rmdir(parent_of(folder, buffer)); /* Succeeds only after the user's last fabric. */
}

bool vb_folder_remove(const char *folder, bool wait)
{
    const int lock = take_lock(folder, wait);
    if (lock < 0) {
        return errno == ENOENT;
    }
    vb_folder_remove_own(folder);
    close(lock);
    return true;
}

void vb_folder_forget_hosts(const char *folder)
{
    DIR *listing = opendir(folder);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        if (strncmp(entry->d_name, VB_HOST_TREE_PREFIX, strlen(VB_HOST_TREE_PREFIX)) == 0) {
            empty_folder(dirfd(listing), entry->d_name, NULL);
        }
    }
    closedir(listing);
}

void vb_folder_sweep(void)
{
    char root[PATH_MAX];
    char path[PATH_MAX];
    struct vb_error ignored;
    if (!vb_directory_root(root, &ignored) || !vb_directory_check_private(root, &ignored)) {
        return;
    }
    DIR *listing = opendir(root);
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        char socket[PATH_MAX];
        /* Without its socket a fabric may be starting, and about to take its lock. */
        if (strncmp(entry->d_name, VB_PRIVATE_PREFIX, strlen(VB_PRIVATE_PREFIX)) == 0 &&
            vb_path_join(path, root, entry->d_name) &&
            vb_path_join(socket, path, VB_CONTROL_SOCKET) && access(socket, F_OK) == 0) {
            vb_folder_remove(path, false);
        }
    }
    closedir(listing);
}
