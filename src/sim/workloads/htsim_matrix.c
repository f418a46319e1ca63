/* htsim's connection matrix: flows, and the triggers that start them. */
#include "model/words.h"
#include "sim/core/memory.h"
#include "sim/workloads/flows_file.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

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
    struct vb_source *source;
    uint64_t declared[FAILURES + 1];
    uint64_t found[TRIGGERS + 1];
    struct mention *mentions;
    size_t count, room;
};

static bool read_number(struct matrix *matrix, char **line, const char *what, uint64_t least,
                        uint64_t *number)
{
    const char *word = vb_cut_word(line, BLANKS);
    return vb_parse_number(what, word != NULL ? word : "", least, START_PS_MAX, number,
                           matrix->job->error);
}

static void mention(struct matrix *matrix, struct mention item)
{
    item.line = matrix->source->line;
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
    if (!vb_read_rank(job, ends, &send.from) || !vb_read_rank(job, arrow + 2, &send.to)) {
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
        matrix->source->line = first->role == DEFINES ? at->line : first->line;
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
    matrix->source->line = 0;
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

bool vb_read_htsim_matrix(struct vb_job *job, struct vb_source *source)
{
    struct matrix matrix = {.job = job, .source = source};
    bool is_read = true;
    for (char *line; is_read && (line = vb_next_line(source)) != NULL;) {
        is_read = read_record(&matrix, line);
    }
    is_read = is_read && finish_matrix(&matrix);
    free(matrix.mentions);
    return is_read;
}
