/* Flows from a file: htsim's connection matrix, or CSV. */
#include "model/files/source.h"
#include "model/words.h"
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define START_PS_MAX (UINT64_C(1) << 60)

enum field {
    ID,
    SIZE,
    START,
    TRIGGER,
    SEND_DONE,
    RECEIVE_DONE,
    PRIORITY,
    MESSAGE,
    FIELDS
};
static const char *const field_names[] = {
    "id",   "size", "start", "trigger", "send_done_trigger", "recv_done_trigger",
    "prio", "msg",  NULL};

enum heading {
    NODES,
    CONNECTIONS,
    TRIGGERS,
    FAILURES,
    TRIGGER_RECORD,
    FAILURE_RECORD
};
static const char *const heading_names[] = {"Nodes",   "Connections", "Triggers", "Failures",
                                            "trigger", "failure",     NULL};

/* A trigger's definition, or a flow's use of one. */
struct mention {
    uint64_t trigger;
    enum role {
        DEFINES,
        FIRES_AT_SENDER,
        FIRES_AT_RECEIVER,
        WAITS
    } role;
    uint32_t line;
    uint32_t rank;   /* The flow's sender, or its receiver if it fires there. */
    uint64_t quorum; /* Of a definition; 0 for multishot. */
    struct vb_tasks tasks;
};

struct matrix {
    struct vb_job *job;
    struct vb_source source;
    uint64_t declared[FAILURES + 1];
    uint64_t found[TRIGGERS + 1];
    struct mention *mentions;
    size_t count, room;
};

static bool read_rank(const struct vb_job *job, const char *text, uint32_t *rank)
{
    uint64_t index = 0;
    const bool is_read =
        vb_parse_number("a rank of this job", text, 0, job->rank_count - 1, &index, job->error);
    *rank = job->ranks[index];
    return is_read;
}

static bool read_number(struct matrix *matrix, char **line, const char *what, uint64_t least,
                        uint64_t *number)
{
    const char *word = vb_cut_word(line, BLANKS);
    return vb_parse_number(what, word != NULL ? word : "", least, START_PS_MAX, number,
                           matrix->job->error);
}

static void mention(struct matrix *matrix, struct mention item)
{
    item.line = matrix->source.line;
    matrix->mentions = vb_enlarge(matrix->mentions, &matrix->room, matrix->count + 1, sizeof item);
    matrix->mentions[matrix->count] = item;
    matrix->count += item.trigger != 0;
}

static bool read_connection(struct matrix *matrix, char *ends, char *line)
{
    struct vb_job *job = matrix->job;
    struct vb_send send = {0};
    uint64_t values[FIELDS] = {0};
    char *arrow = strstr(ends, "->");
    *arrow = '\0';
    if (!read_rank(job, ends, &send.from) || !read_rank(job, arrow + 2, &send.to)) {
        return false;
    }
    for (const char *word; (word = vb_cut_word(&line, BLANKS)) != NULL;) {
        size_t field = 0;
        if (!vb_pick("word", word, vb_listed_name, field_names, &field, job->error) ||
            !read_number(matrix, &line, field_names[field], field != START && field < PRIORITY,
                         &values[field])) {
            return false;
        }
    }
    if (values[SIZE] == 0) {
        return vb_fail_usage(job->error, "a connection needs a size");
    }
    send.bytes = values[SIZE];
    send.delay_ps = values[START];
    const struct vb_tasks tasks = vb_add_send(job->program, send);
    mention(matrix, (struct mention){values[TRIGGER], WAITS, .rank = send.from, .tasks = tasks});
    mention(matrix, (struct mention){values[SEND_DONE], FIRES_AT_SENDER, .rank = send.from,
                                     .tasks = tasks});
    mention(matrix, (struct mention){values[RECEIVE_DONE], FIRES_AT_RECEIVER, .rank = send.to,
                                     .tasks = tasks});
    matrix->found[CONNECTIONS]++;
    return true;
}

static bool expect_word(struct matrix *matrix, char **line, const char *const *choices,
                        size_t *index)
{
    const char *word = vb_cut_word(line, BLANKS);
    return vb_pick("word", word != NULL ? word : "", vb_listed_name, choices, index,
                   matrix->job->error);
}

static bool read_trigger(struct matrix *matrix, char *line)
{
    static const char *const id[] = {"id", NULL};
    static const char *const count[] = {"count", NULL};
    static const char *const kinds[] = {"multishot", "oneshot", "barrier", NULL};
    struct mention definition = {.role = DEFINES};
    size_t kind = 0;
    if (!expect_word(matrix, &line, id, &kind) ||
        !read_number(matrix, &line, "a trigger", 1, &definition.trigger) ||
        !expect_word(matrix, &line, kinds, &kind)) {
        return false;
    }
    definition.quorum = kind;
    if (kind == 2 && !(expect_word(matrix, &line, count, &kind) &&
                       read_number(matrix, &line, "count", 1, &definition.quorum))) {
        return false;
    }
    mention(matrix, definition);
    matrix->found[TRIGGERS]++;
    return true;
}

static bool read_record(struct matrix *matrix, char *line)
{
    char *word = vb_cut_word(&line, BLANKS);
    size_t heading = 0;
    if (word == NULL || *word == '#') {
        return true;
    }
    if (strstr(word, "->") != NULL) {
        return read_connection(matrix, word, line);
    }
    if (!vb_pick("record", word, vb_listed_name, heading_names, &heading, matrix->job->error)) {
        return false;
    }
    if (heading == FAILURE_RECORD) {
        return vb_fail_usage(matrix->job->error,
                             "failures name htsim's own switches; use --scenario");
    }
    return heading == TRIGGER_RECORD
               ? read_trigger(matrix, line)
               : read_number(matrix, &line, heading_names[heading], 0, &matrix->declared[heading]);
}

static int compare_mentions(const void *one, const void *other)
{
    const struct mention *a = one;
    const struct mention *b = other;
    if (a->trigger != b->trigger) {
        return a->trigger < b->trigger ? -1 : 1;
    }
    return a->role != b->role ? (int)a->role - (int)b->role
                              : (a->line > b->line) - (a->line < b->line);
}

/* A join that ends when `quorum` of the firing flows have. */
static uint32_t add_gate(struct vb_program *program, const struct mention *firings,
                         const struct mention *waiter, uint64_t quorum)
{
    const uint32_t gate = vb_add_join(program, waiter->rank, 1);
    for (; firings->role != WAITS; firings++) {
        vb_add_edges(program, firings->tasks, vb_one(gate), VB_AFTER);
    }
    program->tasks[gate].waits = (uint32_t)vb_min(quorum, UINT32_MAX);
    return gate;
}

/* The mentions of one trigger: its definition, the flows that fire it, and those that wait. */
static bool connect_trigger(struct matrix *matrix, struct mention *first, const struct mention *end)
{
    struct vb_program *program = matrix->job->program;
    struct mention *at = first + 1;
    if (first->role != DEFINES || (at < end && at->role == DEFINES)) {
        matrix->source.line = first->role == DEFINES ? at->line : first->line;
        return vb_fail_usage(matrix->job->error, "trigger %" PRIu64 " is %s", first->trigger,
                             first->role == DEFINES ? "defined twice" : "not defined");
    }
    for (; at < end && at->role != WAITS; at++) {
        const uint32_t fired = vb_add_join(program, at->rank, 1);
        vb_add_edges(program, at->tasks, vb_one(fired),
                     at->role == FIRES_AT_SENDER ? VB_AFTER_SENT : VB_AFTER);
        at->tasks = vb_one(fired);
    }
    uint32_t gate = VB_NONE;
    for (uint64_t turn = 1; at < end && program->wanted_bytes == 0; at++, turn++) {
        if (gate == VB_NONE || first->quorum == 0) {
            gate = add_gate(program, first + 1, at, vb_or_default(first->quorum, turn));
        }
        vb_add_edges(program, vb_one(gate), at->tasks, VB_AFTER);
    }
    return true;
}

static bool finish_matrix(struct matrix *matrix)
{
    matrix->source.line = 0;
    for (size_t heading = CONNECTIONS; heading <= TRIGGERS; heading++) {
        if (matrix->declared[heading] != matrix->found[heading]) {
            return vb_fail_usage(matrix->job->error, "it says %s %" PRIu64 ", and has %" PRIu64,
                                 heading_names[heading], matrix->declared[heading],
                                 matrix->found[heading]);
        }
    }
    if (matrix->count != 0) {
        qsort(matrix->mentions, matrix->count, sizeof *matrix->mentions, compare_mentions);
    }
    bool is_sound = true;
    for (size_t first = 0, end = 0; is_sound && first < matrix->count; first = end) {
        while (end < matrix->count &&
               matrix->mentions[end].trigger == matrix->mentions[first].trigger) {
            end++;
        }
        is_sound = connect_trigger(matrix, &matrix->mentions[first], &matrix->mentions[end]);
    }
    return is_sound;
}

/* source,destination,bytes and perhaps a start. */
static bool read_row(struct vb_job *job, char *line)
{
    const char *cells[5];
    struct vb_send send = {0};
    for (size_t cell = 0; cell < VB_COUNT(cells); cell++) {
        cells[cell] = vb_cut_word(&line, ",\"" BLANKS);
    }
    if (cells[0] == NULL || *cells[0] == '#' || strcasecmp(cells[0], "source") == 0) {
        return true;
    }
    if (cells[2] == NULL || cells[4] != NULL) {
        return vb_fail_usage(job->error, "a row is source,destination,size and perhaps a start");
    }
    if (!read_rank(job, cells[0], &send.from) || !read_rank(job, cells[1], &send.to) ||
        !vb_parse_size(cells[2], &send.bytes, job->error) ||
        (cells[3] != NULL && !vb_parse_duration(cells[3], &send.delay_ps, job->error))) {
        return false;
    }
    send.delay_ps = vb_min(send.delay_ps, VB_PROGRAM_PS_MAX / VB_PS_PER_NS) * VB_PS_PER_NS;
    vb_add_send(job->program, send);
    return true;
}

bool vb_build_flows_file(struct vb_job *job)
{
    struct matrix matrix = {.job = job};
    const size_t before = job->program->task_count;
    bool is_read = vb_source_open(&matrix.source, job->asked->file, job->error);
    const bool is_matrix = is_read && strstr(matrix.source.text, "->") != NULL;
    for (char *line; is_read && (line = vb_next_line(&matrix.source)) != NULL;) {
        is_read = is_matrix ? read_record(&matrix, line) : read_row(job, line);
    }
    is_read = is_read && finish_matrix(&matrix) &&
              (job->program->task_count > before || vb_fail_usage(job->error, "it has no flows"));
    free(matrix.mentions);
    return vb_source_close(&matrix.source, is_read);
}
