#include "debug/source.h"

#include "base/compiler.h"
#include "debug/verb_names.h"

#include <elf.h>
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

enum {
    RECENT_PLACES = 64
};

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

/* By name too, since addr2line 2.40 gives the wrong file for some functions of headers. */
static bool is_in_verbs_header(const struct vb_source *source)
{
#define NAME(verb) "ibv_" #verb,
    static const char *const verbs[] = {VB_EXPORTED_VERBS(NAME) VB_INLINE_VERBS(NAME)};
    const char *name = source->function + strspn(source->function, "_");
    for (size_t i = 0; i < VB_COUNT(verbs); i++) {
        if (strcmp(name, verbs[i]) == 0) {
            return true;
        }
    }
    return strstr(source->file, "infiniband/verbs.h") != NULL ||
           strstr(source->file, "rdma/rdma_verbs.h") != NULL;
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

/* Without that table, addr2line names the nearest exported function, which is seldom the one. */
static bool has_symbol_table(const char *module)
{
    const int file = open(module, O_RDONLY | O_CLOEXEC);
    Elf64_Ehdr header = {.e_shnum = 0};
    Elf64_Shdr section = {.sh_type = SHT_NULL};
    bool is_read = pread(file, &header, sizeof header, 0) == sizeof header;
    for (unsigned i = 0; is_read && i < header.e_shnum && section.sh_type != SHT_SYMTAB; i++) {
        const off_t offset = (off_t)(header.e_shoff + i * sizeof section);
        is_read = pread(file, &section, sizeof section, offset) == sizeof section;
    }
    if (file >= 0) {
        close(file);
    }
    return section.sh_type == SHT_SYMTAB;
}

static struct vb_source look_up(const struct vb_code_place *place)
{
    struct vb_source source = {.offset = place->offsets[0]};
    pid_t child = 0;
    FILE *output = place->module[0] != '\0' ? start_addr2line(place, &child) : NULL;
    if (output != NULL) {
        read_frames(output, &source);
        fclose(output);
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    }
    if (source.line == 0 && !has_symbol_table(place->module)) {
        source.function[0] = '\0';
    }
    return source;
}

struct vb_source vb_source_of(const struct vb_code_place *place)
{
    static struct {
        struct vb_code_place place;
        struct vb_source source;
    } recent[RECENT_PLACES];
    static size_t next;
    for (size_t i = 0; i < RECENT_PLACES; i++) {
        if (memcmp(&recent[i].place, place, sizeof *place) == 0) {
            return recent[i].source;
        }
    }
    next = (next + 1) % RECENT_PLACES;
    recent[next].place = *place;
    recent[next].source = look_up(place);
    return recent[next].source;
}
