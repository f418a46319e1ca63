#include "compat/host/files/path.h"

#include "compat/host/files/tree.h"
#include "compat/host/next.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    /* Longer paths are left to the kernel. */
    NAME_ROOM = 1024,
    LINKS_MAX = 40,
};

/* `buffer` holds the tree's path and then `shown`, so that it is both paths at once. */
struct walk {
    char *buffer;
    char *shown;
    size_t length; /* Of `shown`, which is empty at the root. */
    bool touched;  /* The way has led through the tree. */
};

bool vb_path_is_grafted(const char *shown)
{
    for (const struct vb_graft *graft = vb_grafts; graft->path != NULL; graft++) {
        const size_t length = strlen(graft->path);
        if (strncmp(shown, graft->path, length) == 0 &&
            (graft->is_prefix || shown[length] == '\0' || shown[length] == '/')) {
            return true;
        }
    }
    return false;
}

/* Whether a new graft lies below this folder: right below it, unless `deep`. */
static bool leads_to_graft(const char *shown, bool deep)
{
    const size_t length = strlen(shown);
    for (const struct vb_graft *graft = vb_grafts; graft->path != NULL; graft++) {
        if (graft->is_new && strncmp(shown, graft->path, length) == 0 &&
            graft->path[length] == '/' && (deep || strchr(graft->path + length + 1, '/') == NULL)) {
            return true;
        }
    }
    return false;
}

bool vb_path_has_new_entries(const char *shown)
{
    return leads_to_graft(shown, false);
}

/* In some containers the machine lacks a folder that a graft needs. The tree's stands in. */
static bool is_missing(const char *shown)
{
    return *shown != '\0' && leads_to_graft(shown, true) && VB_NEXT(access)(shown, F_OK) != 0 &&
           errno == ENOENT;
}

const char *vb_path_shown(const char *real)
{
    const char *tree = vb_view_tree();
    const size_t length = tree != NULL ? strlen(tree) : 0;
    return length > 0 && strncmp(real, tree, length) == 0 && real[length] == '/' ? real + length
                                                                                 : real;
}

/* Whether a name could lead from the machine's folders to a graft, or to the folder of one. */
static bool may_reach_graft(const char *name)
{
    bool may = *name == '.' || strchr(name, '/') != NULL;
    for (const struct vb_graft *graft = vb_grafts; !may && graft->path != NULL; graft++) {
        const char *last = basename(graft->path);
        may = strncmp(name, last, strlen(last)) == 0;
    }
    return may;
}

static bool start_at(struct walk *walk, int folder, const char *name)
{
    const bool is_shown =
        folder == AT_FDCWD || (fcntl(folder, F_GETFL) & (VB_O_SHOWN | O_PATH)) != 0;
    /* Asking for a descriptor's path would double the time of a program such as find. */
    if (!is_shown && !may_reach_graft(name)) {
        return false;
    }
    char *start = walk->shown;
    const size_t room = PATH_MAX - (size_t)(start - walk->buffer);
    ssize_t length = -1;
    if (folder != AT_FDCWD) {
        char link[32];
        snprintf(link, sizeof link, "/proc/self/fd/%d", folder);
        length = VB_NEXT(readlink)(link, start, room - 1);
    } else if (VB_NEXT(getcwd)(start, room) != NULL) {
        length = (ssize_t)strlen(start);
    }
    if (length <= 0 || *start != '/') {
        return false;
    }
    start[length > 1 ? length : 0] = '\0';
    const char *inside = vb_path_shown(start);
    walk->touched =
        is_shown && inside != start && (vb_path_is_grafted(inside) || is_missing(inside));
    if (walk->touched) {
        memmove(start, inside, strlen(inside) + 1);
    }
    walk->length = strlen(start);
    return true;
}

static void step_up(struct walk *walk)
{
    while (walk->length > 0 && walk->shown[--walk->length] != '/') {
    }
    walk->shown[walk->length] = '\0';
}

static bool step_down(struct walk *walk, const char *name, size_t length)
{
    char *end = walk->shown + walk->length;
    if (end + length + 2 > walk->buffer + PATH_MAX) {
        return false;
    }
    *end = '/';
    memcpy(end + 1, name, length);
    end[length + 1] = '\0';
    walk->length += length + 1;
    return true;
}

static bool enter_tree(struct walk *walk)
{
    if (!walk->touched && vb_view() != NULL) {
        vb_tree_make(vb_view());
        walk->touched = true;
    }
    return walk->touched;
}

/* Follows the tree's links itself, because they may lead out of it. The machine's links are left
 * for the kernel, since none leads in. */
static bool follow_path(struct walk *walk, const char *name, bool follow)
{
    /* What is left to walk stands at the end, so that a link's target can go in front of it. */
    char pending[NAME_ROOM];
    const size_t size = strlen(name) + 1;
    if (size > sizeof pending / 2) {
        return false;
    }
    char *at = memcpy(pending + sizeof pending - size, name, size);
    for (unsigned links = 0; *(at += strspn(at, "/")) != '\0' && links < LINKS_MAX;) {
        const char *part = at;
        const size_t length = strcspn(at, "/");
        at += length;
        if (length <= 2 && strspn(part, ".") >= length) {
            if (length == 2) {
                step_up(walk);
            }
            continue;
        }
        if (!step_down(walk, part, length)) {
            return false;
        }
        if (!vb_path_is_grafted(walk->shown) || !enter_tree(walk) || (*at == '\0' && !follow)) {
            continue;
        }
        const size_t room = (size_t)(at - pending);
        const ssize_t target = VB_NEXT(readlink)(walk->buffer, pending, room);
        if (target < 0 && errno != EINVAL) {
            return true; /* The kernel will fail at the same place. */
        }
        if (target > 0) {
            at = memmove(at - target, pending, (size_t)target);
            step_up(walk);
            links++;
        }
    }
    return *at == '\0';
}

void vb_path_resolve(struct vb_path *path, int folder, const char *name, bool follow)
{
    const char *tree = vb_view_tree();
    path->real = name;
    path->shown = NULL;
    path->in_tree = false;
    if (tree == NULL || name == NULL || *name == '\0') {
        return;
    }
    const int saved_errno = errno;
    struct walk walk = {.buffer = path->buffer, .shown = stpcpy(path->buffer, tree)};
    if ((*name == '/' || start_at(&walk, folder, name)) && follow_path(&walk, name, follow)) {
        path->shown = walk.length > 0 ? walk.shown : "/";
        path->in_tree = (walk.touched && vb_path_is_grafted(walk.shown)) ||
                        (is_missing(walk.shown) && enter_tree(&walk));
        if (walk.touched) {
            path->real = path->in_tree ? path->buffer : path->shown;
        }
    }
    errno = saved_errno;
}
