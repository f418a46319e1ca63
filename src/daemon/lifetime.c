#include "daemon/daemon.h"

#include "daemon/folder.h"
#include "daemon/server.h"
#include "live/fabric/control.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* The descriptors that the starter opens and the daemon keeps. */
enum {
    LOCK,
    REPORT, /* Takes a struct vb_error, whose status is 0 if the fabric is up. */
    LIFELINE,
    KEPT_COUNT
};

/* A daemon that kept its starter's pipes open would hang whoever reads them to the end. */
static void close_inherited(const int kept[KEPT_COUNT])
{
    DIR *listing = opendir("/proc/self/fd");
    if (listing == NULL) {
        return;
    }
    for (const struct dirent *entry; (entry = readdir(listing)) != NULL;) {
        const int descriptor = (int)strtol(entry->d_name, NULL, 10);
        bool needed = entry->d_name[0] == '.' || descriptor == dirfd(listing);
        for (int i = 0; i < KEPT_COUNT; i++) {
            needed |= descriptor == kept[i];
        }
        if (!needed) {
            close(descriptor);
        }
    }
    closedir(listing);
}

/* Keeps the standard descriptors taken, lest a stray message land in a file of the fabric. */
static void fill_standard_descriptors(void)
{
    int descriptor = 0;
    do {
        descriptor = open("/dev/null", O_RDWR);
    } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
    if (descriptor >= 0) {
        close(descriptor);
    }
}

_Noreturn static void become_daemon(const char *folder, const struct vb_fabric_plan *plan,
                                    const int kept[KEPT_COUNT])
{
    setsid();
    prctl(PR_SET_NAME, "verbena-daemon");
    signal(SIGPIPE, SIG_IGN);
    close_inherited(kept);
    fill_standard_descriptors();
    /* Each member takes two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    struct vb_error error = {0};
    const bool started = (chdir("/") == 0 || vb_fail_errno(&error, "cannot enter /")) &&
                         vb_server_start(folder, plan, kept[LIFELINE], &error);
    error.status = started ? VB_EXIT_OK : error.status;
    /* If the starter has gone, nobody knows of this fabric. */
    const bool reported = write(kept[REPORT], &error, sizeof error) == sizeof error;
    close(kept[REPORT]);
    if (started && reported) {
        vb_server_run();
    }
    vb_folder_remove_own(folder);
    _exit(error.status);
}

static bool make_pipe(int *reader, int *writer, struct vb_error *error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return vb_fail_errno(error, "cannot make a pipe");
    }
    *reader = ends[0];
    *writer = ends[1];
    return true;
}

static void close_all(const int *descriptors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i] >= 0) {
            close(descriptors[i]);
        }
    }
}

static bool await_report(int report, struct vb_error *error)
{
    if (TEMP_FAILURE_RETRY(read(report, error, sizeof *error)) != sizeof *error) {
        return vb_fail(error, "the fabric's daemon died while it started; is memory short?");
    }
    return error->status == VB_EXIT_OK;
}

bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_fabric_plan *plan,
                     struct vb_error *error)
{
    int kept[KEPT_COUNT] = {-1, -1, -1};
    int report = -1;
    daemon->pid = -1;
    daemon->lifeline = -1;

    vb_folder_sweep();
    if (!vb_directory_of(plan->name, daemon->folder, error) ||
        (kept[LOCK] = vb_folder_create(daemon->folder, error)) < 0) {
        return false;
    }
    if (make_pipe(&report, &kept[REPORT], error) &&
        (!plan->private || make_pipe(&kept[LIFELINE], &daemon->lifeline, error))) {
        daemon->pid = fork();
        if (daemon->pid == 0) {
            become_daemon(daemon->folder, plan, kept);
        }
        if (daemon->pid < 0) {
            vb_fail_errno(error, "cannot start the fabric's daemon");
        }
    }
    close_all(kept, KEPT_COUNT);

    const bool started = daemon->pid > 0 && await_report(report, error);
    close_all((const int[]){report, started ? -1 : daemon->lifeline}, 2);
    if (!started) {
        if (daemon->pid > 0) {
            waitpid(daemon->pid, NULL, 0);
        }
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
