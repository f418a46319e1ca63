#include "cli/launch/labels.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static void print_line(const struct vb_labelled *labelled, const char *line, size_t length)
{
    fprintf(labelled->stream, "%s: ", labelled->label);
    fwrite(line, 1, length, labelled->stream);
    fputc('\n', labelled->stream);
}

static void close_pipe(struct vb_labelled *labelled)
{
    if (labelled->length > 0) {
        print_line(labelled, labelled->line, labelled->length);
        fflush(labelled->stream);
    }
    close(labelled->pipe);
    labelled->pipe = -1;
}

static ssize_t copy_lines(struct vb_labelled *labelled)
{
    const ssize_t got = read(labelled->pipe, labelled->line + labelled->length,
                             sizeof labelled->line - labelled->length);
    if (got <= 0) {
        return got;
    }
    const char *start = labelled->line;
    const char *end = start + labelled->length + got;
    for (const char *stop; (stop = memchr(start, '\n', end - start)) != NULL; start = stop + 1) {
        print_line(labelled, start, stop - start);
    }
    if (end - start > VB_LABELLED_LINE_MAX) {
        print_line(labelled, start, VB_LABELLED_LINE_MAX);
        start += VB_LABELLED_LINE_MAX;
    }
    labelled->length = end - start;
    memmove(labelled->line, start, labelled->length);
    fflush(labelled->stream);
    return got;
}

void vb_labelled_copy(struct vb_labelled *labelled)
{
    if (copy_lines(labelled) <= 0) {
        close_pipe(labelled);
    }
}

void vb_labelled_finish(struct vb_labelled *labelled)
{
    if (labelled->pipe < 0) {
        return;
    }
    int held = 0;
    ioctl(labelled->pipe, FIONREAD, &held);
    for (ssize_t got; held > 0 && (got = copy_lines(labelled)) > 0;) {
        held -= (int)got;
    }
    close_pipe(labelled);
}
