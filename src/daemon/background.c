#include "daemon/background.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEPT_COUNT = 3,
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

/* `report` takes a struct vb_error, whose status is 0 after a good start. */
_Noreturn static void become(const struct vb_background *job, int report)
{
    setsid();
    prctl(PR_SET_NAME, job->name);
    signal(SIGPIPE, SIG_IGN);
    close_inherited((const int[]){job->kept[0], job->kept[1], report});
    fill_standard_descriptors();
    /* Each member takes two of the daemon's descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    struct vb_error error = {0};
    const bool started =
        (chdir("/") == 0 || vb_fail_errno(&error, "cannot enter /")) && job->start(job, &error);
    error.status = started ? VB_EXIT_OK : error.status;
    /* If the starter has gone, nobody knows of this process. */
    const bool reported = write(report, &error, sizeof error) == sizeof error;
    close(report);
    if (started && reported) {
        job->run();
    }
    if (job->clean_up != NULL) {
        job->clean_up(job);
    }
    _exit(error.status);
}

static bool await_report(const char *name, int report, struct vb_error *error)
{
    if (TEMP_FAILURE_RETRY(read(report, error, sizeof *error)) != sizeof *error) {
        return vb_fail(error, "%s died while it started; is memory short?", name);
    }
    return error->status == VB_EXIT_OK;
}

bool vb_background_start(const struct vb_background *job, pid_t *pid, struct vb_error *error)
{
    int report[2];
    *pid = -1;
    if (pipe2(report, O_CLOEXEC) != 0) {
        return vb_fail_errno(error, "cannot make a pipe");
    }
    *pid = fork();
    if (*pid == 0) {
        become(job, report[1]);
    }
    bool started = *pid > 0 || vb_fail_errno(error, "cannot start %s", job->name);
    close(report[1]);
    started = started && await_report(job->name, report[0], error);
    close(report[0]);
    if (!started && *pid > 0) {
        waitpid(*pid, NULL, 0);
        *pid = -1;
    }
    return started;
}
