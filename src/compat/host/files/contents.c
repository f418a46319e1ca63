#include "compat/host/files/contents.h"

#include "compat/host/files/tree.h"
#include "compat/host/next.h"
#include "live/fabric/mailbox.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <unistd.h>

/* A file in memory is named for the device and inode that it stands for. */
#define IDENTITY_PREFIX "verbena-file-"

enum {
    FILE_MODE = S_IFREG | 0444,
    SYSFS_FILE_SIZE = 4096,
};

static int open_in_memory(const struct vb_text *contents, const struct stat *identity, int flags)
{
    char name[64];
    snprintf(name, sizeof name, IDENTITY_PREFIX "%lx-%lx", identity->st_dev, identity->st_ino);
    const int file =
        memfd_create(name, MFD_ALLOW_SEALING | ((flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0));
    if (file < 0) {
        return -1;
    }
    if (pwrite(file, contents->bytes, contents->length, 0) != (ssize_t)contents->length) {
        close(file);
        errno = ENOMEM;
        return -1;
    }
    fchmod(file, FILE_MODE & ALLPERMS);
    fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK);
    return file;
}

static const struct vb_tree_node *find_node(const struct vb_path *path, const struct stat *status,
                                            struct vb_subject *subject)
{
    return S_ISREG(status->st_mode) && vb_view() != NULL
               ? vb_tree_find(vb_view(), path->shown, subject)
               : NULL;
}

int vb_contents_open(const struct vb_path *path, int flags)
{
    struct stat status;
    if (VB_NEXT(lstat)(path->real, &status) != 0) {
        errno = errno == ENOENT && (flags & O_CREAT) != 0 ? EACCES : errno;
        return -1;
    }
    struct vb_subject subject;
    const struct vb_tree_node *node = find_node(path, &status, &subject);
    if (node == NULL || (flags & (O_PATH | O_DIRECTORY | O_EXCL)) != 0) {
        return VB_NEXT(open)(path->real, flags | VB_O_SHOWN, 0);
    }
    if (node->kind == VB_TREE_DEVICE && strncmp(node->name, "issm", strlen("issm")) == 0) {
        return vb_issm_open(subject.view->folder,
                            subject.view->host->first_adapter + subject.number, flags);
    }
    /* No kernel driver is behind a device, so commands written to it must fail. */
    if (node->kind == VB_TREE_DEVICE) {
        return VB_NEXT(open)("/dev/null", O_RDONLY | (flags & (O_CLOEXEC | O_NONBLOCK)));
    }
    if ((flags & O_ACCMODE) != O_RDONLY) {
        errno = EACCES;
        return -1;
    }
    struct vb_text contents;
    return vb_tree_read(node, &subject, &contents) ? open_in_memory(&contents, &status, flags) : -1;
}

void vb_contents_describe(const struct vb_path *path, struct stat *status)
{
    status->st_uid = 0;
    status->st_gid = 0;
    if (!S_ISREG(status->st_mode)) {
        return;
    }
    status->st_mode = FILE_MODE;
    if (strncmp(path->shown, "/sys/", strlen("/sys/")) == 0) {
        status->st_size = SYSFS_FILE_SIZE;
        return;
    }
    const int saved_errno = errno;
    struct vb_subject subject;
    struct vb_text contents;
    const struct vb_tree_node *node = find_node(path, status, &subject);
    if (node != NULL && vb_tree_read(node, &subject, &contents)) {
        if (node->kind == VB_TREE_DEVICE) {
            char *colon = NULL;
            const unsigned major = strtoul(contents.bytes, &colon, 10);
            status->st_mode = S_IFCHR | 0666;
            status->st_rdev = makedev(major, strtoul(colon + 1, NULL, 10));
        } else {
            status->st_size = (off_t)contents.length;
        }
    }
    errno = saved_errno;
}

void vb_contents_identify(int file, struct stat *status)
{
    static const char prefix[] = "/memfd:" IDENTITY_PREFIX;
    if (status->st_nlink != 0 || status->st_mode != FILE_MODE) {
        return;
    }
    const int saved_errno = errno;
    char link[32];
    char name[96] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (VB_NEXT(readlink)(link, name, sizeof name - 1) > 0 &&
        strncmp(name, prefix, strlen(prefix)) == 0) {
        char *dash = NULL;
        status->st_dev = strtoul(name + strlen(prefix), &dash, 16);
        status->st_ino = strtoul(dash + 1, NULL, 16);
        status->st_nlink = 1;
    }
    errno = saved_errno;
}
