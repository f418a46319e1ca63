#include "compat/host/files/tree.h"

#include "base/text.h"
#include "compat/host/next.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Made last. Until then every user of the tree builds it, accepting what is there, so a builder
 * that is killed or stopped holds nobody up. */
static const char complete_mark[] = "complete";

static bool is_there(int result)
{
    return result == 0 || errno == EEXIST;
}

static int open_folder(int parent, const char *name)
{
    return is_there(mkdirat(parent, name, 0755))
               ? VB_NEXT(openat)(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC)
               : -1;
}

/* Like mkdir -p. */
static int open_folders(int root, struct vb_text path)
{
    for (char *slash = path.bytes; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        mkdirat(root, path.bytes + 1, 0755);
    }
    return open_folder(root, path.bytes + 1);
}

static bool make_file(int folder, const char *name, mode_t mode)
{
    return is_there(mknodat(folder, name, S_IFREG | mode, 0));
}

/* As in sysfs, the link is relative and always ends with its target's name. */
static bool make_link(int folder, const char *path, const char *name, const char *target)
{
    size_t shared = 0;
    for (size_t i = 0; path[i] == target[i] || (path[i] == '\0' && target[i] == '/'); i++) {
        shared = target[i] == '/' ? i : shared;
        if (path[i] == '\0') {
            break;
        }
    }
    char relative[2 * sizeof(struct vb_text)];
    char *end = relative;
    for (const char *at = path + shared; (at = strchr(at, '/')) != NULL; at++) {
        end = stpcpy(end, "../");
    }
    stpcpy(end, target + shared + 1);
    return is_there(symlinkat(relative, folder, name));
}

static uint32_t table_length(const struct vb_tree_node *node, const struct vb_subject *subject)
{
    struct vb_text count;
    vb_expand(&count, node->name, subject);
    return (uint32_t)strtoul(count.bytes, NULL, 10);
}

static bool make_node(int folder, const char *path, const struct vb_tree_node *node,
                      const struct vb_subject *subject)
{
    struct vb_text name;
    struct vb_text target;
    if (node->kind == VB_TREE_TABLE) {
        bool made = true;
        for (uint32_t entry = table_length(node, subject); made && entry > 0; entry--) {
            snprintf(name.bytes, sizeof name.bytes, "%u", entry - 1);
            made = make_file(folder, name.bytes, 0444);
        }
        return made;
    }
    vb_expand(&name, node->name, subject);
    if (node->kind == VB_TREE_LINK) {
        return vb_expand(&target, node->value, subject) &&
               make_link(folder, path, name.bytes, target.bytes);
    }
    return make_file(folder, name.bytes, node->kind == VB_TREE_DEVICE ? 0666 : 0444);
}

static bool make_folder(int root, const struct vb_folder *plan, const struct vb_subject *subject)
{
    struct vb_text path;
    vb_expand(&path, plan->path, subject);
    const int folder = open_folders(root, path);
    bool made = folder >= 0;
    for (const struct vb_tree_node *node = plan->nodes; made && node->name != NULL; node++) {
        made = make_node(folder, path.bytes, node, subject);
    }
    if (folder >= 0) {
        close(folder);
    }
    return made;
}

static uint32_t copies_of(const struct vb_folder *folder, const struct vb_view *view)
{
    return folder->per_adapter ? view->host->adapter_count : 1;
}

static bool make_all(int root, const struct vb_view *view)
{
    for (const struct vb_folder *folder = vb_layout; folder->path != NULL; folder++) {
        for (uint32_t number = 0; number < copies_of(folder, view); number++) {
            if (!make_folder(root, folder, &(struct vb_subject){view, number, 0})) {
                return false;
            }
        }
    }
    return make_file(root, complete_mark, 0444);
}

void vb_tree_make(const struct vb_view *view)
{
    static atomic_bool made;
    static atomic_flag warned = ATOMIC_FLAG_INIT;
    if (made) {
        return;
    }
    const int saved_errno = errno;
    const int root = open_folder(AT_FDCWD, vb_view_tree());
    if (root >= 0 &&
        (VB_NEXT(faccessat)(root, complete_mark, F_OK, 0) == 0 || make_all(root, view))) {
        made = true;
    } else if (!atomic_flag_test_and_set(&warned)) {
        vb_warn("cannot make the sysfs of %s in %s (%s chooses another place): %s",
                view->host->name, view->folder, VB_ENV_RUNTIME_DIR, strerror(errno));
    }
    if (root >= 0) {
        close(root);
    }
    errno = saved_errno;
}

static bool is_named(const struct vb_tree_node *node, const char *name, struct vb_subject *subject)
{
    if (node->kind == VB_TREE_TABLE) {
        return vb_parse_count(name, table_length(node, subject) - 1, &subject->entry);
    }
    struct vb_text expanded;
    return vb_expand(&expanded, node->name, subject) && strcmp(expanded.bytes, name) == 0;
}

/* Compares what follows the template's last variable, which is much quicker than expanding it. */
static bool may_match(const char *template, const char *path, size_t length)
{
    const char *brace = strrchr(template, '}');
    const char *tail = brace != NULL ? brace + 1 : template;
    const size_t tail_length = strlen(tail);
    return tail_length <= length && memcmp(path + length - tail_length, tail, tail_length) == 0;
}

const struct vb_tree_node *vb_tree_find(const struct vb_view *view, const char *path,
                                        struct vb_subject *subject)
{
    const char *name = basename(path);
    const size_t length = (size_t)(name - path) - 1;
    for (const struct vb_folder *folder = vb_layout; folder->path != NULL; folder++) {
        const uint32_t copies = may_match(folder->path, path, length) ? copies_of(folder, view) : 0;
        for (uint32_t number = 0; number < copies; number++) {
            struct vb_text expanded;
            *subject = (struct vb_subject){view, number, 0};
            vb_expand(&expanded, folder->path, subject);
            if (expanded.length != length || memcmp(expanded.bytes, path, length) != 0) {
                continue;
            }
            for (const struct vb_tree_node *node = folder->nodes; node->name != NULL; node++) {
                if (is_named(node, name, subject)) {
                    return node;
                }
            }
        }
    }
    return NULL;
}

bool vb_tree_read(const struct vb_tree_node *node, const struct vb_subject *subject,
                  struct vb_text *contents)
{
    if (!vb_expand(contents, node->value, subject)) {
        return false;
    }
    if (node->kind != VB_TREE_BINARY) {
        contents->bytes[contents->length++] = '\n';
    }
    return true;
}
