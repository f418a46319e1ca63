#include "model/files/source.h"

#include "model/words.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool fail_unreadable(struct vb_error *error)
{
    return vb_fail_usage(error, "cannot read it: %s", strerror(errno));
}

/* The file may be a pipe, whose size nobody knows. */
static bool read_all(struct vb_source *source, FILE *file)
{
    const size_t most = (size_t)VB_FILE_MIB_MAX << 20;
    size_t size = 0;
    for (size_t room = 1 << 14; size <= most; room = vb_min(room * 16, most + 1)) {
        char *text = realloc(source->text, room + 1);
        if (text == NULL) {
            return vb_fail_errno(source->error, "cannot hold it");
        }
        source->text = text;
        size += fread(text + size, 1, room - size, file);
        text[size] = '\0';
        if (ferror(file)) {
            return fail_unreadable(source->error);
        }
        if (strlen(text) != size) {
            return vb_fail_usage(source->error, "it is binary or UTF-16; save it as UTF-8 text");
        }
        if (size < room) {
            return true;
        }
    }
    return vb_fail_usage(source->error, "it is larger than %d MiB", VB_FILE_MIB_MAX);
}

static void normalize(char *text)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    const size_t mark = strlen(byte_order_mark);
    const char *from = text + (strncmp(text, byte_order_mark, mark) == 0 ? mark : 0);
    for (; *from != '\0'; from++) {
        if (from[0] != '\r' || from[1] != '\n') {
            *text++ = *from == '\r' ? '\n' : *from;
        }
    }
    *text = '\0';
}

bool vb_source_open(struct vb_source *source, const char *path, struct vb_error *error)
{
    *source = (struct vb_source){.path = path, .error = error};
    FILE *file = fopen(path, "re");
    if (file == NULL) {
        return fail_unreadable(error);
    }
    const bool read = read_all(source, file);
    fclose(file);
    if (read) {
        normalize(source->text);
        source->rest = source->text;
    }
    return read;
}

bool vb_source_close(struct vb_source *source, bool succeeded)
{
    free(source->text);
    source->text = source->rest = NULL;
    if (!succeeded && source->line == 0) {
        return vb_fail_within(source->error, "%.200s", source->path);
    }
    return succeeded || vb_fail_within(source->error, "%.200s:%u", source->path, source->line);
}

char *vb_skip_blanks(const char *text)
{
    return (char *)text + strspn(text, " \t");
}

char *vb_trim(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((uint8_t)text[length - 1])) {
        text[--length] = '\0';
    }
    return vb_skip_blanks(text);
}

char *vb_next_line(struct vb_source *source)
{
    if (source->rest == NULL || *source->rest == '\0') {
        return NULL;
    }
    source->line++;
    return vb_trim(strsep(&source->rest, "\n"));
}

char *vb_cut_word(char **line, const char *separators)
{
    char *word = *line + strspn(*line, separators);
    *line = word + strcspn(word, separators);
    if (**line != '\0') {
        *(*line)++ = '\0';
    }
    return *word == '\0' ? NULL : word;
}
