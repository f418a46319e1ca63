#include "daemon/daemon.h"

#include "daemon/bring_up.h"
#include "daemon/folder.h"
#include "daemon/server.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

/* The descriptors that the starter opens and the daemon keeps. */
enum {
    LOCK,
    RESERVATION,
    ARENA,
    LISTENER,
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

_Noreturn static void become_daemon(const char *folder, const int kept[KEPT_COUNT],
                                    const struct vb_server_setup *setup)
{
    setsid();
    prctl(PR_SET_NAME, "verbena-daemon");
    close_inherited(kept);
    if (chdir("/") != 0) {
        _exit(VB_EXIT_FAILED);
    }
    /* Each member takes two descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }

    vb_serve(setup);
    vb_folder_remove_own(folder);
    _exit(VB_EXIT_OK);
}

static bool prepare(struct vb_daemon *daemon, const struct vb_fabric_plan *plan,
                    int kept[KEPT_COUNT], struct vb_server_setup *setup, struct vb_error *error)
{
    setup->fabric = vb_bring_up(daemon->folder, plan, &kept[RESERVATION], error);
    if (setup->fabric == NULL || (kept[ARENA] = vb_arena_create(error)) < 0) {
        return false;
    }
    setup->arena = vb_arena_map(kept[ARENA]);
    if (setup->arena == NULL) {
        return vb_fail_errno(error, "cannot map the fabric's shared memory (is `ulimit -v` set?)");
    }
    kept[LISTENER] = vb_socket_listen(daemon->folder, VB_CONTROL_SOCKET);
    if (kept[LISTENER] < 0) {
        return vb_fail_errno(error, "cannot make a socket in %s", daemon->folder);
    }
    if (plan->private) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) != 0) {
            return vb_fail_errno(error, "cannot make a pipe");
        }
        kept[LIFELINE] = ends[0];
        daemon->lifeline = ends[1];
    }
    setup->arena_file = kept[ARENA];
    setup->listener = kept[LISTENER];
    setup->lifeline = kept[LIFELINE];
    return true;
}

bool vb_daemon_start(struct vb_daemon *daemon, const struct vb_fabric_plan *plan,
                     struct vb_error *error)
{
    int kept[KEPT_COUNT] = {-1, -1, -1, -1, -1};
    struct vb_server_setup setup = {0};
    daemon->pid = -1;
    daemon->lifeline = -1;

    vb_folder_sweep();
    if (!vb_directory_of(plan->name, daemon->folder, error) ||
        (kept[LOCK] = vb_folder_create(daemon->folder, error)) < 0) {
        return false;
    }
    /* All that can fail happens before the fork, so nobody has to wait for the daemon. */
    if (prepare(daemon, plan, kept, &setup, error)) {
        daemon->pid = fork();
        if (daemon->pid == 0) {
            become_daemon(daemon->folder, kept, &setup);
        }
        if (daemon->pid < 0) {
            vb_fail_errno(error, "cannot start the fabric's daemon");
        }
    }
    if (daemon->pid < 0) {
        vb_folder_remove_own(daemon->folder);
    }

    if (setup.arena != NULL) {
        munmap(setup.arena, sizeof *setup.arena);
    }
    if (setup.fabric != NULL) {
        vb_fabric_close(setup.fabric);
    }
    for (int i = 0; i < KEPT_COUNT; i++) {
        if (kept[i] >= 0) {
            close(kept[i]);
        }
    }
    return daemon->pid > 0;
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
