#include "cli/results/output.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static FILE *open_draft(struct vb_output *output, mode_t mode)
{
    snprintf(output->draft, sizeof output->draft, "%s.XXXXXX", output->path);
    const int file = mkstemp(output->draft);
    if (file < 0) {
        return NULL;
    }
    FILE *stream = fchmod(file, mode) == 0 ? fdopen(file, "w") : NULL;
    if (stream == NULL) {
        close(file);
        unlink(output->draft);
    }
    return stream;
}

bool vb_output_open(struct vb_output *output, const char *path, struct vb_error *error)
{
    *output = (struct vb_output){.stream = stdout, .path = "the output"};
    if (path == NULL || strcmp(path, "-") == 0) {
        return true;
    }
    /* A link stays one, and so does a pipe or a device. */
    if (realpath(path, output->path) == NULL) {
        snprintf(output->path, sizeof output->path, "%s", path);
    }
    const mode_t mask = umask(0);
    umask(mask);
    struct stat status;
    if (stat(path, &status) != 0) {
        output->stream = open_draft(output, 0666 & ~mask);
    } else if (S_ISREG(status.st_mode)) {
        output->stream = access(path, W_OK) == 0 ? open_draft(output, status.st_mode & 0777) : NULL;
    } else {
        output->stream = fopen(path, "we");
    }
    return output->stream != NULL || vb_fail_errno(error, "cannot write %s", path);
}

bool vb_output_close(struct vb_output *output, struct vb_error *error)
{
    const bool drafted = *output->draft != '\0';
    bool written = fflush(output->stream) == 0 && !ferror(output->stream);
    if (output->stream != stdout) {
        written &= fclose(output->stream) == 0;
    }
    written = (written && (!drafted || rename(output->draft, output->path) == 0)) ||
              vb_fail_errno(error, "cannot write %s", output->path);
    if (!written && drafted) {
        unlink(output->draft);
    }
    return written;
}

void vb_output_abandon(struct vb_output *output)
{
    if (output->stream != stdout) {
        fclose(output->stream);
    }
    if (*output->draft != '\0') {
        unlink(output->draft);
    }
}
