/* The calls that list a folder. Some of the machine's folders, such as /sys/class, gain entries. */
#include "compat/host/files/path.h"
#include "compat/host/files/tree.h"
#include "compat/host/next.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* An open folder whose entries are not just the kernel's. */
struct listing {
    DIR *_Atomic stream; /* NULL while the record is free. */
    DIR *added;          /* The tree's folder of the same path, or NULL in a folder of devices. */
    char path[32];
};

/* Claimed without a lock, which a fork could leave held. */
static struct listing listings[256];
static atomic_uint listings_used;

static struct listing *find_listing(const DIR *stream)
{
    for (size_t i = 0; stream != NULL && listings_used > 0 && i < VB_COUNT(listings); i++) {
        if (listings[i].stream == stream) {
            return &listings[i];
        }
    }
    return NULL;
}

static bool holds_devices(const struct vb_path *path)
{
    return path->in_tree && strncmp(path->shown, "/dev/", strlen("/dev/")) == 0;
}

static bool gains_entries(const struct vb_path *path)
{
    return !path->in_tree && path->shown != NULL && vb_path_has_new_entries(path->shown) &&
           vb_view() != NULL;
}

/* Passes `stream` on, which may be NULL. */
static DIR *track(DIR *stream, const struct vb_path *path)
{
    if (stream == NULL || (!holds_devices(path) && !gains_entries(path))) {
        return stream;
    }
    for (struct listing *listing = listings; listing < listings + VB_COUNT(listings); listing++) {
        DIR *none = NULL;
        if (atomic_compare_exchange_strong(&listing->stream, &none, stream)) {
            const int saved_errno = errno;
            listings_used++;
            vb_tree_make(vb_view());
            snprintf(listing->path, sizeof listing->path, "%s", path->shown);
            listing->added = path->in_tree ? NULL : VB_NEXT(opendir)(path->buffer);
            errno = saved_errno;
            break;
        }
    }
    return stream;
}

VB_EXPORT DIR *opendir(const char *name)
{
    struct vb_path path;
    vb_path_resolve(&path, AT_FDCWD, name, true);
    DIR *stream = VB_NEXT(opendir)(path.real);
    if (stream != NULL && path.in_tree) {
        fcntl(dirfd(stream), F_SETFL, VB_O_SHOWN);
    }
    return track(stream, &path);
}

VB_EXPORT DIR *fdopendir(int folder)
{
    struct vb_path path;
    vb_path_resolve(&path, folder, ".", true);
    return track(VB_NEXT(fdopendir)(folder), &path);
}

VB_EXPORT int closedir(DIR *stream)
{
    struct listing *listing = find_listing(stream);
    if (listing != NULL) {
        if (listing->added != NULL) {
            VB_NEXT(closedir)(listing->added);
        }
        listing->stream = NULL;
        listings_used--;
    }
    return VB_NEXT(closedir)(stream);
}

VB_EXPORT void rewinddir(DIR *stream)
{
    const struct listing *listing = find_listing(stream);
    if (listing != NULL && listing->added != NULL) {
        VB_NEXT(rewinddir)(listing->added);
    }
    VB_NEXT(rewinddir)(stream);
}

/* The next entry that is the host's, or the next that is not. */
static struct dirent *read_part(const struct listing *listing, DIR *stream, bool grafted)
{
    for (struct dirent *entry; (entry = VB_NEXT(readdir)(stream)) != NULL;) {
        char path[sizeof listing->path + sizeof entry->d_name];
        snprintf(path, sizeof path, "%s/%s", listing->path, entry->d_name);
        if (vb_path_is_grafted(path) == grafted) {
            return entry;
        }
    }
    return NULL;
}

VB_EXPORT struct dirent *readdir(DIR *stream)
{
    const struct listing *listing = find_listing(stream);
    if (listing != NULL && listing->added != NULL) {
        struct dirent *entry = read_part(listing, stream, false);
        return entry != NULL ? entry : read_part(listing, listing->added, true);
    }
    struct dirent *entry = VB_NEXT(readdir)(stream);
    if (listing != NULL && entry != NULL && entry->d_type == DT_REG &&
        vb_path_is_grafted(listing->path)) {
        entry->d_type = DT_CHR;
    }
    return entry;
}

typedef int entry_filter(const struct dirent *entry);
typedef int entry_order(const struct dirent **one, const struct dirent **other);

static int compare_entries(const void *one, const void *other, void *order)
{
    return (*(entry_order **)order)((const struct dirent **)one, (const struct dirent **)other);
}

static bool append_copy(struct dirent ***entries, int count, const struct dirent *entry)
{
    struct dirent **longer = reallocarray(*entries, count + 1, sizeof(struct dirent *));
    if (longer == NULL) {
        return false;
    }
    *entries = longer;
    longer[count] = malloc(entry->d_reclen);
    return longer[count] != NULL && memcpy(longer[count], entry, entry->d_reclen);
}

static int scan(DIR *stream, struct dirent ***entries, entry_filter *filter, entry_order *order)
{
    int count = 0;
    *entries = NULL;
    for (const struct dirent *entry; (entry = readdir(stream)) != NULL;) {
        if (filter != NULL && !filter(entry)) {
            continue;
        }
        if (!append_copy(entries, count, entry)) {
            while (count > 0) {
                free((*entries)[--count]);
            }
            free(*entries);
            return -1;
        }
        count++;
    }
    if (order != NULL && count > 0) {
        qsort_r(*entries, count, sizeof(struct dirent *), compare_entries, &order);
    }
    return count;
}

/* libc's scandir and glob call its own opendir, not ours. */
VB_EXPORT int scandir(const char *name, struct dirent ***entries, entry_filter *filter,
                      entry_order *order)
{
    struct vb_path path;
    vb_path_resolve(&path, AT_FDCWD, name, true);
    if (!holds_devices(&path) && !gains_entries(&path)) {
        return VB_NEXT(scandir)(path.real, entries, filter, order);
    }
    DIR *stream = opendir(name);
    if (stream == NULL) {
        return -1;
    }
    const int count = scan(stream, entries, filter, order);
    closedir(stream);
    return count;
}

static void *open_for_glob(const char *name)
{
    return opendir(name);
}

static struct dirent *read_for_glob(void *stream)
{
    return readdir(stream);
}

static void close_for_glob(void *stream)
{
    closedir(stream);
}

VB_EXPORT int glob(const char *pattern, int flags, int (*on_error)(const char *, int),
                   glob_t *found)
{
    if (vb_view_tree() == NULL || found == NULL || (flags & GLOB_ALTDIRFUNC) != 0) {
        return VB_NEXT(glob)(pattern, flags, on_error, found);
    }
    found->gl_opendir = open_for_glob;
    found->gl_readdir = read_for_glob;
    found->gl_closedir = close_for_glob;
    found->gl_stat = stat;
    found->gl_lstat = lstat;
    const int result = VB_NEXT(glob)(pattern, flags | GLOB_ALTDIRFUNC, on_error, found);
    found->gl_flags &= ~GLOB_ALTDIRFUNC;
    return result;
}
