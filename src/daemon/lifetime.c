#include "daemon/daemon.h"

#include "daemon/background.h"
#include "daemon/folder.h"
#include "daemon/server.h"
#include "live/fabric/control.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    LOCK,
    LIFELINE,
};

struct daemon_job {
    struct vb_background job;
    const char *folder;
    const struct vb_fabric_plan *plan;
};

static bool start_server(const struct vb_background *job, struct vb_error *error)
{
    const struct daemon_job *own = VB_CONTAINER(job, const struct daemon_job, job);
    return vb_server_start(own->folder, own->plan, job->kept[LIFELINE], error);
}

static void remove_folder(const struct vb_background *job)
{
    vb_folder_remove_own(VB_CONTAINER(job, const struct daemon_job, job)->folder);
}

static void close_if_open(int descriptor)
{
    if (descriptor >= 0) {
        close(descriptor);
    }
}

bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_fabric_plan *plan,
                     struct vb_error *error)
{
    struct daemon_job own = {{.name = "verbena-daemon",
                              .start = start_server,
                              .run = vb_server_run,
                              .clean_up = remove_folder},
                             daemon->folder,
                             plan};
    int lifeline[2] = {-1, -1};
    vb_folder_sweep();
    if (!vb_directory_of(plan->name, daemon->folder, error) ||
        (own.job.kept[LOCK] = vb_folder_create(daemon->folder, error)) < 0) {
        return false;
    }
    bool started = !plan->private || pipe2(lifeline, O_CLOEXEC) == 0 ||
                   vb_fail_errno(error, "cannot make a pipe");
    own.job.kept[LIFELINE] = lifeline[0];
    daemon->lifeline = lifeline[1];
    started = started && vb_background_start(&own.job, &daemon->pid, error);
    close(own.job.kept[LOCK]);
    close_if_open(lifeline[0]);
    if (!started) {
        close_if_open(lifeline[1]);
        vb_folder_remove(daemon->folder, false);
    }
    return started;
}

bool vb_daemon_is_running(const char *folder)
{
    return vb_folder_is_locked(folder);
}

bool vb_daemon_stop(const char *folder, struct vb_error *error)
{
    struct vb_reply reply;
    if (!vb_control_ask(folder, (struct vb_request){.kind = VB_REQUEST_STOP}, &reply, NULL) &&
        errno == ETIMEDOUT) {
        return vb_fail(error, "the daemon of %s does not answer; has it been stopped?", folder);
    }
    vb_folder_sweep();
    return vb_folder_remove(folder, true) || vb_fail_errno(error, "cannot remove %s", folder);
}
