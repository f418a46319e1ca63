#include "cli/launch/run.h"

#include "base/clock.h"
#include "cli/fabric/running.h"
#include "cli/fabric/shape.h"
#include "cli/launch/child.h"
#include "cli/launch/environment.h"
#include "cli/launch/findings.h"
#include "cli/launch/ranks.h"
#include "cli/options/inherited.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static bool enter_host(const struct vb_options *options, const char *folder,
                       const struct vb_fabric *fabric, struct vb_error *error)
{
    const char *name = options->value[VB_OPTION_HOST];
    uint32_t host = 0;
    while (vb_fabric_host(fabric, host)->is_remote) {
        host++;
    }
    return (name == NULL || vb_fabric_find_host(fabric, name, &host, error)) &&
           vb_environment_enter(folder, fabric, vb_fabric_host(fabric, host), error);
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

static bool watch(const struct vb_options *options, struct vb_run_watcher *watcher,
                  const char *folder, const struct vb_fabric *fabric, int *wait_status,
                  struct vb_error *error)
{
    struct vb_collection findings;
    if (!vb_collection_begin(&findings, options, folder, error)) {
        return false;
    }
    bool ran = watcher == NULL || watcher->begin(watcher, folder, fabric, error);
    if (ran) {
        ran = supervise(options, folder, fabric, wait_status, error);
        ran = (watcher == NULL || watcher->end(watcher, error)) && ran;
    }
    return vb_collection_end(&findings, ran ? wait_status : NULL, error) && ran;
}

static int run_in_existing(const struct vb_options *options, struct vb_run_watcher *watcher)
{
    char folder[PATH_MAX];
    struct vb_error error;
    const struct vb_fabric *fabric = vb_running_open(options, folder, &error);
    if (fabric == NULL || !vb_shape_matches(options, fabric, &error) ||
        !vb_inherited_restore(fabric, &error)) {
        return vb_error_report(&error);
    }
    if (options->value[VB_OPTION_HOSTS] != NULL || watcher != NULL ||
        vb_collection_is_wanted(options)) {
        int wait_status = 0;
        return watch(options, watcher, folder, fabric, &wait_status, &error)
                   ? vb_child_mirror(wait_status)
                   : vb_error_report(&error);
    }
    if (!enter_host(options, folder, fabric, &error)) {
        return vb_error_report(&error);
    }
    vb_execute(options->command);
}

static int run_in_private(const struct vb_options *options, struct vb_run_watcher *watcher)
{
    /* Containers that share /dev/shm may share process ids too, hence the time. */
    char name[VB_FABRIC_NAME_MAX + 1];
    snprintf(name, sizeof name, VB_PRIVATE_PREFIX "%d-%04" PRIx16, getpid(), (uint16_t)vb_now_ns());
    struct vb_fabric_plan plan = {.name = name, .private = true};

    struct vb_daemon daemon;
    struct vb_error error;
    if (!vb_shape_start(options, &plan, &daemon, &error)) {
        return vb_error_report(&error);
    }
    int wait_status = 0;
    const struct vb_fabric *fabric = vb_fabric_open(daemon.folder, &error);
    const bool ran =
        fabric != NULL && watch(options, watcher, daemon.folder, fabric, &wait_status, &error);

    struct vb_error stop_error;
    if (vb_daemon_stop(daemon.folder, &stop_error)) {
        waitpid(daemon.pid, NULL, 0);
    } else {
        vb_error_report(&stop_error);
    }
    return ran ? vb_child_mirror(wait_status) : vb_error_report(&error);
}

int vb_run_watched(const struct vb_options *options, struct vb_run_watcher *watcher)
{
    struct vb_error error;
    if (options->command[0] == NULL) {
        vb_fail_usage(&error, "run needs a command, as in: verbena run -- ibv_devinfo");
        return vb_error_report(&error);
    }
    if (options->value[VB_OPTION_HOST] != NULL && options->value[VB_OPTION_HOSTS] != NULL) {
        vb_fail_usage(&error, "give either --host or --hosts, not both");
        return vb_error_report(&error);
    }
    if (!vb_inherited_export(options, &error)) {
        return vb_error_report(&error);
    }
    const bool joins = options->value[VB_OPTION_NAME] != NULL || getenv(VB_ENV_FABRIC) != NULL;
    return joins ? run_in_existing(options, watcher) : run_in_private(options, watcher);
}
