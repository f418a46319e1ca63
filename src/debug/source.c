#include "debug/source.h"

#include "base/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Gives its output, or NULL. With no environment it loads none of Verbena's libraries, and asks no
 * server for debugging information. */
static FILE *start_addr2line(const struct vb_code_place *place, pid_t *child)
{
    char offsets[2][24];
    for (size_t i = 0; i < VB_COUNT(offsets); i++) {
        snprintf(offsets[i], sizeof offsets[i], "%#" PRIx64, place->offsets[i]);
    }
    char *const words[] = {"addr2line",
                           "-aifCe",
                           (char *)place->module,
                           offsets[0],
                           place->offsets[1] != 0 ? offsets[1] : NULL,
                           NULL};
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        return NULL;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    const int error = posix_spawnp(child, words[0], &actions, NULL, words, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    FILE *output = error == 0 ? fdopen(ends[0], "r") : NULL;
    if (output == NULL) {
        close(ends[0]);
    }
    return output;
}

/* What is not known is written as question marks. */
static bool read_line(FILE *output, char *text, size_t size)
{
    char *line = NULL;
    size_t room = 0;
    const bool read = getline(&line, &room, output) > 0;
    snprintf(text, size, "%.*s", read && *line != '?' ? (int)strcspn(line, "\n") : 0,
             read ? line : "");
    free(line);
    return read;
}

static bool is_in_verbs_header(const struct vb_source *source)
{
    return strstr(source->file, "infiniband/verbs.h") != NULL ||
           strstr(source->file, "rdma/rdma_verbs.h") != NULL ||
           (source->line == 0 && strncmp(source->function, "ibv_", strlen("ibv_")) == 0);
}

/* An address is followed by a function and its place, and the same for each that has inlined it. */
static void read_frames(FILE *output, struct vb_source *source)
{
    char text[sizeof source->function];
    while (read_line(output, text, sizeof text)) {
        if (strncmp(text, "0x", 2) == 0) {
            source->offset = strtoull(text, NULL, 16);
            continue;
        }
        memcpy(source->function, text, sizeof text);
        read_line(output, source->file, sizeof source->file);
        char *colon = strrchr(source->file, ':');
        source->line = colon != NULL ? (unsigned)strtoul(colon + 1, NULL, 10) : 0;
        *(source->line != 0 ? colon : source->file) = '\0';
        if (!is_in_verbs_header(source)) {
            return;
        }
    }
}

struct vb_source vb_source_of(const struct vb_code_place *place)
{
    struct vb_source source = {.offset = place->offsets[0]};
    pid_t child = 0;
    FILE *output = place->module[0] != '\0' ? start_addr2line(place, &child) : NULL;
    if (output != NULL) {
        read_frames(output, &source);
        fclose(output);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    return source;
}
