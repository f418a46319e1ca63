#include "model/files/path_ranges.h"

#include "model/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    PATH_PARTS_MAX = 3
};

struct expansion {
    struct vb_hostlist parts[PATH_PARTS_MAX];
    unsigned part_count;
    char path[PATH_PARTS_MAX * (VB_HOSTLIST_NAME_MAX + 1)];
    vb_path_visitor *visit;
    void *context;
};

static bool expand_from(struct expansion *expansion, unsigned part, size_t length)
{
    if (part == expansion->part_count) {
        return expansion->visit(expansion->context, expansion->path);
    }
    bool visited = true;
    for (uint32_t i = 0; visited && i < expansion->parts[part].count; i++) {
        const int added = snprintf(expansion->path + length, sizeof expansion->path - length,
                                   "%s%s", part == 0 ? "" : "/", expansion->parts[part].names[i]);
        visited = expand_from(expansion, part + 1, length + (size_t)added);
    }
    return visited;
}

bool vb_expand_path(const char *pattern, vb_path_visitor *visit, void *context,
                    struct vb_error *error)
{
    struct expansion expansion = {.visit = visit, .context = context};
    char *copy = strdup(pattern);
    bool read = copy != NULL || vb_fail_errno(error, "cannot hold it");
    for (char *rest = copy; read && rest != NULL;) {
        read = expansion.part_count < PATH_PARTS_MAX
                   ? vb_hostlist_parse(&expansion.parts[expansion.part_count++], strsep(&rest, "/"),
                                       error)
                   : vb_fail_usage(error, "'%.140s' has too many '/'", pattern);
    }
    read = read && expand_from(&expansion, 0, 0);
    for (unsigned part = 0; part < expansion.part_count; part++) {
        vb_hostlist_free(&expansion.parts[part]);
    }
    free(copy);
    return read;
}
