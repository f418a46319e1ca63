#include "fuzz.h"

#include "model/files/source.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

const struct target *target_at(size_t index)
{
    static const struct target *const groups[] = {file_targets, workload_targets, word_targets,
                                                  wire_targets, ring_targets,     host_targets,
                                                  nvme_targets, daemon_targets};
    for (size_t group = 0; group < VB_COUNT(groups); group++) {
        for (const struct target *target = groups[group]; target->name != NULL; target++) {
            if (index-- == 0) {
                return target;
            }
        }
    }
    return NULL;
}

void add_text(const char *text)
{
    add_sample(text, strlen(text));
}

void add_example(const char *name)
{
    char path[4096];
    struct vb_source source;
    struct vb_error error;
    snprintf(path, sizeof path, "%s/%s", EXAMPLES, name);
    assert_true(vb_source_open(&source, path, &error));
    add_text(source.text);
    vb_source_close(&source, true);
}

void *copy_of(const uint8_t *bytes, size_t length)
{
    return memcpy(malloc(vb_max(length, 1)), bytes, length);
}

char *text_of(const uint8_t *bytes, size_t length)
{
    return memcpy(calloc(1, length + 1), bytes, length);
}

bool take_record(const uint8_t **bytes, size_t *length, void *record, size_t size)
{
    const size_t taken = vb_min(*length, size);
    memcpy(memset(record, 0, size), *bytes, taken);
    *bytes += taken;
    *length -= taken;
    return taken != 0;
}

const char *file_of(const void *bytes, size_t length)
{
    static int file = -1;
    static char path[32];
    if (file < 0) {
        file = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    }
    assert_int_equal(pwrite(file, bytes, length, 0), length);
    assert_int_equal(ftruncate(file, (off_t)length), 0);
    return path;
}

bool judge_reading(bool is_read, const char *path, const struct vb_error *error)
{
    bool is_fit = is_read || (error->status == VB_EXIT_USAGE && strstr(error->message, path));
    for (const char *at = error->message; !is_read && *at != '\0'; at++) {
        is_fit &= !iscntrl((uint8_t)*at);
    }
    if (!is_fit) {
        fail_msg("a poor refusal, with status %d: %s", error->status, error->message);
    }
    return is_read;
}
