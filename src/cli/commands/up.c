#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/fabric/shape.h"

int vb_command_up(const struct vb_options *options)
{
    const char *name = options->value[VB_OPTION_NAME];
    struct vb_fabric_plan plan = {.name = name ? name : VB_DEFAULT_NAME};
    struct vb_daemon daemon;
    struct vb_error error;
    if (!vb_shape_start(options, &plan, &daemon, &error)) {
        return vb_error_report(&error);
    }
    fprintf(stderr, "Fabric '%s' is up. Use it with: verbena run --name %s -- COMMAND\n", plan.name,
            plan.name);
    return VB_EXIT_OK;
}
