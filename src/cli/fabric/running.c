#include "cli/fabric/running.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static bool fail_not_up(const char *folder, struct vb_error *error)
{
    char root[PATH_MAX];
    char names[400] = "";
    DIR *listing = vb_directory_root(root, error) ? opendir(root) : NULL;
    for (const struct dirent *entry; listing != NULL && (entry = readdir(listing)) != NULL;) {
        char path[PATH_MAX];
        if (vb_path_join(path, root, entry->d_name) && vb_daemon_is_running(path)) {
            const size_t used = strlen(names);
            snprintf(names + used, sizeof names - used, "%s%.*s", used > 0 ? ", " : "",
                     VB_FABRIC_NAME_MAX, entry->d_name);
        }
    }
    if (listing != NULL) {
        closedir(listing);
    }
    return vb_fail(error, "no fabric named '%s' is up; %s%s", basename(folder),
                   *names ? "these are: " : "start one with `verbena up`", names);
}

bool vb_running_locate(const struct vb_options *options, char folder[PATH_MAX],
                       struct vb_error *error)
{
    const char *name = options->value[VB_OPTION_NAME];
    const char *enclosing = getenv(VB_ENV_FABRIC);
    if (name == NULL && enclosing != NULL) {
        snprintf(folder, PATH_MAX, "%s", enclosing);
    } else if (!vb_directory_of(name ? name : VB_DEFAULT_NAME, folder, error)) {
        return false;
    }
    if (vb_directory_check_private(folder, error)) {
        return true;
    }
    return errno == ENOENT && fail_not_up(folder, error);
}

const struct vb_fabric *vb_running_open(const struct vb_options *options, char folder[PATH_MAX],
                                        struct vb_error *error)
{
    if (!vb_running_locate(options, folder, error)) {
        return NULL;
    }
    if (!vb_daemon_is_running(folder)) {
        vb_fail(error, "the daemon of fabric '%s' has died; `verbena down` clears it away",
                basename(folder));
        return NULL;
    }
    return vb_fabric_open(folder, error);
}
