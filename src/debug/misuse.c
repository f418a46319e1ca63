#include "debug/misuse.h"

#include <inttypes.h>
#include <string.h>

#define END_TEXT(text) ((text)[sizeof(text) - 1] = '\0')

const char *const vb_misuse_names[VB_MISUSE_KINDS] = {
    [VB_MISUSE_BUFFER_CHANGED] = "buffer-changed",
    [VB_MISUSE_DEREGISTERED_IN_FLIGHT] = "deregistered-in-flight",
    [VB_MISUSE_FREED_IN_FLIGHT] = "freed-in-flight",
    [VB_MISUSE_UNMAPPED_IN_FLIGHT] = "unmapped-in-flight",
    [VB_MISUSE_STALE_KEY] = "stale-key",
    [VB_MISUSE_UNORDERED_WRITES] = "unordered-writes",
    [VB_MISUSE_QUEUE_OVERRUN] = "queue-overrun",
    [VB_MISUSE_NEVER_SIGNALLED] = "never-signalled",
    [VB_MISUSE_NO_RECEIVE] = "no-receive",
    [VB_MISUSE_LEAK] = "leak",
    [VB_MISUSE_TEARDOWN_ORDER] = "teardown-order",
};

bool vb_misuse_accept(struct vb_misuse *misuse)
{
    END_TEXT(misuse->host);
    END_TEXT(misuse->program);
    END_TEXT(misuse->message);
    for (size_t i = 0; i < VB_MISUSE_STEPS; i++) {
        END_TEXT(misuse->steps[i].what);
        END_TEXT(misuse->steps[i].host);
        END_TEXT(misuse->steps[i].place.module);
    }
    return misuse->version == VB_MISUSE_VERSION && misuse->kind < VB_MISUSE_KINDS &&
           misuse->step_count <= VB_MISUSE_STEPS;
}

static void print_place(FILE *stream, const struct vb_code_place *place)
{
    const struct vb_source source = vb_source_of(place);
    if (source.function[0] != '\0') {
        fprintf(stream, " in %s", source.function);
    }
    if (source.line != 0) {
        fprintf(stream, " at %s:%u", source.file, source.line);
    } else if (place->module[0] != '\0') {
        fprintf(stream, " at %s+%#" PRIx64, place->module, source.offset);
    }
}

void vb_misuse_print(FILE *stream, const struct vb_misuse *misuse)
{
    fprintf(stream, "verbena: %s: %s, in %s (process %d on %s)\n  %s\n",
            misuse->is_note ? "note" : "error", vb_misuse_names[misuse->kind], misuse->program,
            misuse->pid, misuse->host, misuse->message);
    for (uint32_t i = 0; i < misuse->step_count; i++) {
        const struct vb_misuse_step *step = &misuse->steps[i];
        fprintf(stream, "  %u. %s", i + 1, step->what);
        print_place(stream, &step->place);
        if (step->pid != misuse->pid || strcmp(step->host, misuse->host) != 0) {
            fprintf(stream, " (process %d on %s)", step->pid, step->host);
        }
        fputc('\n', stream);
    }
}
