#include "cli/commands/commands.h"
#include "cli/fabric/running.h"

#include <string.h>
#include <unistd.h>

/* The folder may come from the environment, and `down` deletes it, so it must look like ours. */
static bool is_fabric_folder(const char *folder, struct vb_error *error)
{
    char expected[PATH_MAX];
    if (vb_directory_of(basename(folder), expected, error) && strcmp(expected, folder) == 0) {
        return true;
    }
    const struct vb_fabric *fabric = vb_fabric_open(folder, error);
    if (fabric != NULL) {
        vb_fabric_close(fabric);
    }
    return fabric != NULL;
}

int vb_command_down(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    if (!vb_running_locate(options, folder, &error) || !is_fabric_folder(folder, &error) ||
        !vb_daemon_stop(folder, &error)) {
        return vb_error_report(&error);
    }
    return VB_EXIT_OK;
}
