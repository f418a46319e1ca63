#include "cli/launch/record.h"

#include "model/trace_format.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static bool begin(struct vb_run_watcher *watcher, VB_UNUSED const char *folder,
                  VB_UNUSED const struct vb_fabric *fabric, struct vb_error *error)
{
    struct vb_recording *recording = VB_CONTAINER(watcher, struct vb_recording, watcher);
    const struct vb_trace_header header = {VB_TRACE_MAGIC, VB_TRACE_VERSION, 1, 0};
    char absolute[PATH_MAX];
    struct stat status;
    if (stat(recording->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        return vb_fail_usage(error, "--record needs a regular file, which %s is not",
                             recording->path);
    }
    recording->file = open(recording->path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    return (recording->file >= 0 &&
            write(recording->file, &header, sizeof header) == sizeof header &&
            realpath(recording->path, absolute) != NULL &&
            setenv(VB_ENV_RECORD, absolute, 1) == 0) ||
           vb_fail_errno(error, "cannot write %s", recording->path);
}

static bool end(struct vb_run_watcher *watcher, struct vb_error *error)
{
    const struct vb_recording *recording = VB_CONTAINER(watcher, struct vb_recording, watcher);
    struct vb_trace_header header = {.version = 0};
    const bool read = pread(recording->file, &header, sizeof header, 0) == sizeof header;
    close(recording->file);
    if (read && header.chunks_taken == 1) {
        vb_warn("%s is empty: the command posted no request", recording->path);
    }
    return (read && header.threads_cut_short == 0) ||
           vb_fail(error, "%s is cut short: it could not grow (is the disk full?)",
                   recording->path);
}

struct vb_recording vb_recording_to(const char *path)
{
    return (struct vb_recording){{begin, end}, path, -1};
}
