#include "base/clock.h"
#include "cli/child.h"
#include "cli/commands.h"
#include "cli/environment.h"
#include "cli/ranks.h"
#include "cli/running.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

static bool enter_host(const struct vb_options *options, const char *folder,
                       const struct vb_fabric *fabric, struct vb_error *error)
{
    const char *name = options->value[VB_OPTION_HOST];
    uint32_t host = 0;
    return (name == NULL || vb_fabric_find_host(fabric, name, &host, error)) &&
           vb_environment_enter(folder, vb_fabric_host(fabric, host), error);
}

/* Runs the command under this process's watch, on one host or on several. */
static bool supervise(const struct vb_options *options, const char *folder,
                      const struct vb_fabric *fabric, int *wait_status, struct vb_error *error)
{
    if (options->value[VB_OPTION_HOSTS] == NULL) {
        return enter_host(options, folder, fabric, error) &&
               vb_child_run(options->command, wait_status, error);
    }
    struct vb_hostlist hosts;
    const struct vb_ranks_plan plan = {folder, fabric, &hosts, options->command};
    const bool ran = vb_hostlist_parse(&hosts, options->value[VB_OPTION_HOSTS], error) &&
                     vb_ranks_run(&plan, wait_status, error);
    vb_hostlist_free(&hosts);
    return ran;
}

/* A running fabric cannot change shape, and ignoring an option would mislead. */
static bool check_shape(const struct vb_options *options, const struct vb_fabric *fabric,
                        struct vb_error *error)
{
    const struct vb_topology *topology = &fabric->topology;
    const struct {
        enum vb_option option;
        const char *actual;
    } shape[] = {
        {VB_OPTION_FABRIC, topology->preset},
        {VB_OPTION_ADAPTER, vb_adapter_model(topology->adapter_model)->name},
        {VB_OPTION_LINK_LAYER, vb_link_layer_names[topology->link_layer]},
        {VB_OPTION_MEMORY, vb_memory_mode_names[fabric->memory]},
    };
    for (size_t i = 0; i < VB_COUNT(shape); i++) {
        const char *asked = options->value[shape[i].option];
        if (asked != NULL && strcasecmp(asked, shape[i].actual) != 0) {
            return vb_fail_usage(error, "fabric '%s' is already up with %s, not %s", fabric->name,
                                 shape[i].actual, asked);
        }
    }
    return true;
}

static int run_in_existing(const struct vb_options *options)
{
    char folder[PATH_MAX];
    struct vb_error error;
    const struct vb_fabric *fabric = vb_running_open(options, folder, &error);
    if (fabric == NULL || !check_shape(options, fabric, &error)) {
        return vb_error_report(&error);
    }
    if (options->value[VB_OPTION_HOSTS] != NULL) {
        int wait_status = 0;
        return supervise(options, folder, fabric, &wait_status, &error)
                   ? vb_child_mirror(wait_status)
                   : vb_error_report(&error);
    }
    if (!enter_host(options, folder, fabric, &error)) {
        return vb_error_report(&error);
    }
    vb_execute(options->command);
}

static int run_in_private(const struct vb_options *options, struct vb_fabric_plan plan)
{
    /* Containers that share /dev/shm may share process ids too, hence the time. */
    char name[VB_FABRIC_NAME_MAX + 1];
    snprintf(name, sizeof name, VB_PRIVATE_PREFIX "%d-%04" PRIx16, getpid(), (uint16_t)vb_now_ns());
    plan.name = name;
    plan.private = true;

    struct vb_daemon daemon;
    struct vb_error error;
    if (!vb_daemon_start(&daemon, &plan, &error)) {
        return vb_error_report(&error);
    }
    int wait_status = 0;
    const struct vb_fabric *fabric = vb_fabric_open(daemon.folder, &error);
    const bool ran =
        fabric != NULL && supervise(options, daemon.folder, fabric, &wait_status, &error);

    struct vb_error stop_error;
    if (vb_daemon_stop(daemon.folder, &stop_error)) {
        waitpid(daemon.pid, NULL, 0);
    } else {
        vb_error_report(&stop_error);
    }
    return ran ? vb_child_mirror(wait_status) : vb_error_report(&error);
}

int vb_command_run(const struct vb_options *options)
{
    struct vb_fabric_plan plan = {0};
    struct vb_error error;
    if (!vb_options_plan(options, &plan, &error)) {
        return vb_error_report(&error);
    }
    if (options->command[0] == NULL) {
        vb_fail_usage(&error, "run needs a command, as in: verbena run -- ibv_devinfo");
        return vb_error_report(&error);
    }
    if (options->value[VB_OPTION_HOST] != NULL && options->value[VB_OPTION_HOSTS] != NULL) {
        vb_fail_usage(&error, "give either --host or --hosts, not both");
        return vb_error_report(&error);
    }
    const bool joins = options->value[VB_OPTION_NAME] != NULL || getenv(VB_ENV_FABRIC) != NULL;
    return joins ? run_in_existing(options) : run_in_private(options, plan);
}
