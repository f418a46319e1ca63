#include "cli/launch/findings.h"

#include "cli/launch/environment.h"
#include "cli/results/output.h"
#include "cli/results/results.h"
#include "debug/misuse.h"
#include "debug/variables.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1
};

struct tally {
    uint32_t counts[2][VB_MISUSE_KINDS]; /* Of findings, and of notes. */
    uint32_t totals[2];
    json_t *lists[2];
};

static bool wants_json(const struct vb_options *options)
{
    return options->value[VB_OPTION_JSON] != NULL || options->value[VB_OPTION_OUTPUT] != NULL;
}

/* The name of one that is given and needs the sanitizer, or NULL. */
static const char *dependent_option(const struct vb_options *options)
{
    static const enum vb_option dependent[] = {VB_OPTION_SANITIZE_SEED, VB_OPTION_STRICT,
                                               VB_OPTION_JSON, VB_OPTION_OUTPUT};
    for (size_t i = 0; i < VB_COUNT(dependent); i++) {
        if (options->value[dependent[i]] != NULL) {
            return vb_option_name(dependent[i]);
        }
    }
    return NULL;
}

bool vb_collection_is_wanted(const struct vb_options *options)
{
    return getenv(VB_ENV_SANITIZE) != NULL || dependent_option(options) != NULL;
}

/* So that a file which cannot be written is known before the command has run. */
static bool try_output(const char *path, struct vb_error *error)
{
    struct vb_output output;
    const bool opened = vb_output_open(&output, path, error);
    if (opened) {
        vb_output_abandon(&output);
    }
    return opened;
}

bool vb_collection_begin(struct vb_collection *collection, const struct vb_options *options,
                         const char *folder, struct vb_error *error)
{
    const char *path = options->value[VB_OPTION_OUTPUT];
    const bool takes_stdout = wants_json(options) && (path == NULL || strcmp(path, "-") == 0);
    *collection = (struct vb_collection){.options = options, .file = -1, .output = -1};
    if (getenv(VB_ENV_SANITIZE) == NULL) {
        return dependent_option(options) == NULL ||
               vb_fail_usage(error, "%s goes with --sanitize", dependent_option(options));
    }
    if (path != NULL && !takes_stdout && !try_output(path, error)) {
        return false;
    }
    if (!vb_path_join(collection->path, folder, "findings-XXXXXX") ||
        (collection->file = mkostemp(collection->path, O_CLOEXEC)) < 0 ||
        !vb_environment_prepend(VB_ENV_FINDINGS, basename(collection->path))) {
        return vb_fail_errno(error, "cannot make a file for the findings in %s", folder);
    }
    return !takes_stdout ||
           ((collection->output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)) >= 0 &&
            dup2(STDERR_FILENO, STDOUT_FILENO) >= 0) ||
           vb_fail_errno(error, "cannot keep standard output for the findings");
}

static json_t *text_or_null(const char *text)
{
    return vb_result_name(*text != '\0' ? text : NULL);
}

static json_t *step_json(const struct vb_misuse_step *step)
{
    const struct vb_source source = vb_source_of(&step->place);
    return json_pack("{so so si so so so so sI}", "what", vb_result_name(step->what), "host",
                     vb_result_name(step->host), "pid", step->pid, "function",
                     text_or_null(source.function), "file", text_or_null(source.file), "line",
                     source.line != 0 ? json_integer(source.line) : json_null(), "module",
                     text_or_null(step->place.module), "offset", (json_int_t)source.offset);
}

static json_t *misuse_json(const struct vb_misuse *misuse)
{
    json_t *steps = json_array();
    for (uint32_t i = 0; i < misuse->step_count; i++) {
        json_array_append_new(steps, step_json(&misuse->steps[i]));
    }
    return json_pack("{ss so so so si so}", "kind", vb_misuse_names[misuse->kind], "message",
                     vb_result_name(misuse->message), "program", vb_result_name(misuse->program),
                     "host", vb_result_name(misuse->host), "pid", misuse->pid, "steps", steps);
}

static bool read_records(const struct vb_collection *collection, struct tally *tally)
{
    const bool is_strict = getenv(VB_ENV_STRICT) != NULL;
    struct vb_misuse misuse;
    ssize_t size = 0;
    while ((size = read(collection->file, &misuse, sizeof misuse)) == sizeof misuse &&
           vb_misuse_accept(&misuse)) {
        const bool is_note = misuse.is_note && !is_strict;
        tally->counts[is_note][misuse.kind]++;
        tally->totals[is_note]++;
        if (wants_json(collection->options)) {
            json_array_append_new(tally->lists[is_note], misuse_json(&misuse));
        }
    }
    return size == 0;
}

static void print_counts(const uint32_t counts[VB_MISUSE_KINDS])
{
    const char *before = "";
    for (size_t kind = 0; kind < VB_MISUSE_KINDS; kind++) {
        if (counts[kind] != 0) {
            fprintf(stderr, "%s%u %s", before, counts[kind], vb_misuse_names[kind]);
            before = ", ";
        }
    }
}

static void sum_up(const struct tally *tally)
{
    if (tally->totals[0] != 0) {
        fputs("verbena: the sanitizer found: ", stderr);
        print_counts(tally->counts[0]);
        fputc('\n', stderr);
    }
    if (tally->totals[1] != 0) {
        fputs("verbena: notes, which --strict shows: ", stderr);
        print_counts(tally->counts[1]);
        fputc('\n', stderr);
    }
}

static bool write_json(const struct vb_options *options, const struct tally *tally, int wait_status,
                       struct vb_error *error)
{
    const char *seed = getenv(VB_ENV_SANITIZE_SEED);
    const int status =
        WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
    struct vb_output output;
    if (!vb_output_open(&output, options->value[VB_OPTION_OUTPUT], error)) {
        return false;
    }
    json_t *result = json_pack("{si ss so si sO sO}", "version", FORMAT_VERSION, "kind", "sanitize",
                               "seed", vb_result_name(seed != NULL ? seed : "1"), "command_status",
                               status, "findings", tally->lists[0], "notes", tally->lists[1]);
    json_dumpf(result, output.stream, JSON_INDENT(2));
    fputc('\n', output.stream);
    json_decref(result);
    return vb_output_close(&output, error);
}

bool vb_collection_end(struct vb_collection *collection, int *wait_status, struct vb_error *error)
{
    if (collection->file < 0) {
        return true;
    }
    fflush(stdout);
    if (collection->output >= 0) {
        dup2(collection->output, STDOUT_FILENO);
        close(collection->output);
    }
    /* From now on, a process that outlives the command answers for its own findings. */
    unlink(collection->path);
    if (wait_status == NULL) {
        close(collection->file);
        return true;
    }
    struct tally tally = {.lists = {json_array(), json_array()}};
    const bool is_whole = read_records(collection, &tally);
    close(collection->file);
    sum_up(&tally);
    const bool written = !wants_json(collection->options) ||
                         write_json(collection->options, &tally, *wait_status, error);
    if (tally.totals[0] != 0 && *wait_status == 0) {
        *wait_status = W_EXITCODE(VB_EXIT_FAILED, 0);
    }
    json_decref(tally.lists[0]);
    json_decref(tally.lists[1]);
    return written &&
           (is_whole || vb_fail(error, "some findings are lost (is %s full?)", collection->path));
}
