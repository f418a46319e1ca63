/* Dependency traces in LogGOPSim's textual GOAL format:
 *
 *     num_ranks 2
 *     rank 0 {
 *       a: calc 100
 *       b: send 8b to 1 tag 7
 *       b requires a
 *     }
 *
 * Sends and receives with the same ranks and tag are paired in the order of the file. */
#include "model/files/source.h"
#include "model/words.h"
#include "sim/core/memory.h"
#include "sim/workloads/workloads.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define PROCESSORS_MAX 256
#define CALC_NS_MAX (UINT64_C(1) << 46)

enum verb {
    SEND,
    RECEIVE,
    CALC
};
static const char *const verbs[] = {"send", "recv", "calc", NULL};
enum field {
    TO,
    FROM,
    TAG,
    CPU,
    NIC,
    FIELDS
};
static const char *const field_names[] = {"to", "from", "tag", "cpu", "nic", NULL};

struct operation {
    const char *label;
    uint32_t line;
    uint32_t begin; /* Joins. */
    uint32_t end;
};

struct dependency {
    const char *later;
    const char *earlier;
    bool is_on_start;
    uint32_t line;
};

/* One end of a message. */
struct half {
    uint64_t from, to, tag;
    uint64_t verb, line;
    struct vb_tasks tasks; /* The transfer, or the receive's end. */
};

struct goal {
    struct vb_job *job;
    struct vb_source source;
    uint64_t rank_count;
    uint64_t rank; /* VB_NONE outside a block. */
    bool *has_block;
    uint32_t processors[PROCESSORS_MAX];
    struct operation *operations; /* These two are the block's. */
    struct dependency *dependencies;
    struct half *halves;
    size_t operation_count, dependency_count, half_count;
    size_t operation_room, dependency_room, half_room;
};

static bool read_number(struct goal *goal, const char *what, const char *word, uint64_t most,
                        uint64_t *number)
{
    if (word != NULL && strcmp(word, "-1") == 0) {
        return vb_fail_usage(goal->job->error,
                             "a receive must name its source and tag; -1 is not supported");
    }
    return vb_parse_number(what, word != NULL ? word : "", 0, most, number, goal->job->error);
}

static bool read_fields(struct goal *goal, char *line, uint64_t *values)
{
    for (const char *word; (word = vb_cut_word(&line, BLANKS)) != NULL;) {
        size_t field = 0;
        if (!vb_pick("word", word, vb_listed_name, field_names, &field, goal->job->error)) {
            return false;
        }
        const uint64_t most = field <= FROM  ? goal->rank_count - 1
                              : field == TAG ? UINT64_MAX
                                             : PROCESSORS_MAX - 1;
        if (!read_number(goal, field_names[field], vb_cut_word(&line, BLANKS), most,
                         &values[field])) {
            return false;
        }
    }
    return true;
}

static uint32_t add_calc(struct goal *goal, uint64_t time_ns, uint64_t processor)
{
    struct vb_program *program = goal->job->program;
    const uint32_t rank = goal->job->ranks[goal->rank];
    if (goal->processors[processor] == VB_NONE) {
        goal->processors[processor] =
            vb_add_server(program, (struct vb_server){VB_PS_PER_S, rank, false});
    }
    const uint32_t task = vb_add_compute(program, rank, time_ns * VB_PS_PER_NS, 1);
    program->tasks[task].from = goal->processors[processor];
    return task;
}

static void add_half(struct goal *goal, struct half half)
{
    half.line = goal->source.line;
    goal->halves = vb_enlarge(goal->halves, &goal->half_room, goal->half_count + 1, sizeof half);
    goal->halves[goal->half_count++] = half;
}

static void add_operation(struct goal *goal, const char *label, enum verb verb, uint64_t amount,
                          const uint64_t *values)
{
    struct vb_program *program = goal->job->program;
    const uint32_t rank = goal->job->ranks[goal->rank];
    const uint32_t begin = vb_add_join(program, rank, 1);
    const uint32_t end =
        verb == CALC ? add_calc(goal, amount, values[CPU]) : vb_add_join(program, rank, 1);
    vb_add_edge(program, begin, end, VB_AFTER);
    if (verb == SEND) {
        const struct vb_tasks tasks = vb_add_send(
            program, (struct vb_send){rank, goal->job->ranks[values[TO]], .bytes = amount});
        vb_add_edges(program, vb_one(begin), tasks, VB_AFTER);
        vb_add_edges(program, tasks, vb_one(end), VB_AFTER_SENT);
        add_half(goal, (struct half){goal->rank, values[TO], values[TAG], SEND, .tasks = tasks});
    } else if (verb == RECEIVE) {
        add_half(goal, (struct half){values[FROM], goal->rank, values[TAG], RECEIVE,
                                     .tasks = vb_one(end)});
    }
    goal->operations = vb_enlarge(goal->operations, &goal->operation_room,
                                  goal->operation_count + 1, sizeof *goal->operations);
    goal->operations[goal->operation_count] =
        (struct operation){label, goal->source.line, begin, end};
    goal->operation_count += label != NULL;
}

static bool read_operation(struct goal *goal, const char *label, const char *word, char *line)
{
    struct vb_error *error = goal->job->error;
    uint64_t values[FIELDS] = {[TO] = VB_NONE, [FROM] = VB_NONE};
    uint64_t amount = 0;
    size_t verb = 0;
    const char *quantity = vb_cut_word(&line, BLANKS);
    if (!vb_pick("operation", word != NULL ? word : "", vb_listed_name, verbs, &verb, error) ||
        !(verb == CALC ? read_number(goal, "a time in nanoseconds", quantity, CALC_NS_MAX, &amount)
                       : vb_parse_size(quantity != NULL ? quantity : "", &amount, error)) ||
        !read_fields(goal, line, values)) {
        return false;
    }
    if (verb != CALC && values[verb == SEND ? TO : FROM] == VB_NONE) {
        return vb_fail_usage(error, "%s needs '%s' and a rank", verbs[verb],
                             verb == SEND ? "to" : "from");
    }
    add_operation(goal, label, verb, amount, values);
    return true;
}

static int compare_labels(const void *one, const void *other)
{
    return strcmp(((const struct operation *)one)->label, ((const struct operation *)other)->label);
}

static const struct operation *find(struct goal *goal, const char *label)
{
    const struct operation *found = bsearch(&(struct operation){.label = label}, goal->operations,
                                            goal->operation_count, sizeof *found, compare_labels);
    if (found == NULL) {
        vb_fail_usage(goal->job->error, "this rank has no label '%.100s'", label);
    }
    return found;
}

static bool end_block(struct goal *goal)
{
    const uint32_t line = goal->source.line;
    qsort(goal->operations, goal->operation_count, sizeof *goal->operations, compare_labels);
    for (size_t index = 1; index < goal->operation_count; index++) {
        const struct operation *operation = &goal->operations[index];
        if (compare_labels(operation - 1, operation) == 0) {
            goal->source.line = (uint32_t)vb_max(operation->line, operation[-1].line);
            return vb_fail_usage(goal->job->error, "the label '%.100s' is used twice",
                                 operation->label);
        }
    }
    for (size_t index = 0; index < goal->dependency_count; index++) {
        const struct dependency *dependency = &goal->dependencies[index];
        goal->source.line = dependency->line;
        const struct operation *earlier = find(goal, dependency->earlier);
        const struct operation *later = find(goal, dependency->later);
        if (earlier == NULL || later == NULL) {
            return false;
        }
        vb_add_edge(goal->job->program, dependency->is_on_start ? earlier->begin : earlier->end,
                    later->begin, VB_AFTER);
    }
    goal->source.line = line;
    goal->operation_count = goal->dependency_count = 0;
    goal->rank = VB_NONE;
    return true;
}

static bool read_in_block(struct goal *goal, char *line)
{
    const bool has_label = strchr(line, ':') != NULL;
    const char *first = vb_cut_word(&line, ":" BLANKS);
    if (first == NULL || strcmp(first, "}") == 0) {
        return first == NULL || end_block(goal);
    }
    if (has_label || strcasestr(line, "requires") == NULL) {
        const char *verb = has_label ? vb_cut_word(&line, ":" BLANKS) : first;
        return read_operation(goal, has_label ? first : NULL, verb, line);
    }
    static const char *const kinds[] = {"requires", "irequires", NULL};
    size_t kind = 0;
    if (!vb_pick("dependency", vb_cut_word(&line, BLANKS), vb_listed_name, kinds, &kind,
                 goal->job->error)) {
        return false;
    }
    goal->dependencies = vb_enlarge(goal->dependencies, &goal->dependency_room,
                                    goal->dependency_count + 1, sizeof *goal->dependencies);
    goal->dependencies[goal->dependency_count++] =
        (struct dependency){first, vb_trim(line), kind == 1, goal->source.line};
    return true;
}

static bool read_outside(struct goal *goal, char *line)
{
    struct vb_error *error = goal->job->error;
    const char *first = vb_cut_word(&line, BLANKS);
    const char *number = vb_cut_word(&line, "{" BLANKS);
    if (first == NULL) {
        return true;
    }
    if (goal->rank_count == 0 && strcasecmp(first, "num_ranks") == 0) {
        return vb_parse_number("num_ranks, for this job,", number != NULL ? number : "", 1,
                               goal->job->rank_count, &goal->rank_count, error);
    }
    if (goal->rank_count == 0 || strcasecmp(first, "rank") != 0 ||
        vb_cut_word(&line, "{" BLANKS) != NULL) {
        return vb_fail_usage(error, "expected '%s' on a line of its own",
                             goal->rank_count == 0 ? "num_ranks N" : "rank N {");
    }
    if (!read_number(goal, "a rank", number, goal->rank_count - 1, &goal->rank)) {
        return false;
    }
    memset(goal->processors, 0xff, sizeof goal->processors);
    const bool is_new = !goal->has_block[goal->rank];
    goal->has_block[goal->rank] = true;
    return is_new || vb_fail_usage(error, "this rank already has a block");
}

static int compare_halves(const void *one, const void *other)
{
    const struct half *a = one;
    const struct half *b = other;
    const uint64_t keys[][2] = {{a->from, b->from},
                                {a->to, b->to},
                                {a->tag, b->tag},
                                {a->verb, b->verb},
                                {a->line, b->line}};
    for (size_t key = 0; key < VB_COUNT(keys); key++) {
        if (keys[key][0] != keys[key][1]) {
            return keys[key][0] < keys[key][1] ? -1 : 1;
        }
    }
    return 0;
}

static bool is_in_channel(const struct goal *goal, size_t index, const struct half *first,
                          enum verb verb)
{
    const struct half *half = &goal->halves[index];
    return index < goal->half_count && half->from == first->from && half->to == first->to &&
           half->tag == first->tag && half->verb == verb;
}

static bool pair_messages(struct goal *goal)
{
    qsort(goal->halves, goal->half_count, sizeof *goal->halves, compare_halves);
    for (size_t send = 0, receive = 0; send < goal->half_count; send = receive) {
        const struct half *first = &goal->halves[send];
        while (is_in_channel(goal, receive, first, SEND)) {
            receive++;
        }
        const size_t sends_end = receive;
        for (; is_in_channel(goal, receive, first, RECEIVE); receive++, send++) {
            if (send == sends_end) {
                goal->source.line = (uint32_t)goal->halves[receive].line;
                return vb_fail_usage(goal->job->error, "no send matches this receive");
            }
            vb_add_edges(goal->job->program, goal->halves[send].tasks, goal->halves[receive].tasks,
                         VB_AFTER);
        }
    }
    return true;
}

/* Blanks out both of C's kinds, and keeps the lines. */
static void drop_comments(char *text)
{
    while ((text = strchr(text, '/')) != NULL && text[1] != '\0') {
        const char *close = text[1] == '*' ? strstr(text + 2, "*/") : NULL;
        const char *end = text[1] == '/' ? strchrnul(text, '\n') : close != NULL ? close + 2 : NULL;
        for (text += end == NULL; end != NULL && text < end; text++) {
            *text = *text == '\n' ? '\n' : ' ';
        }
    }
}

bool vb_build_goal_file(struct vb_job *job)
{
    struct goal goal = {.job = job,
                        .rank = VB_NONE,
                        .has_block = vb_allocate(job->rank_count, sizeof(bool)),
                        .operations = vb_allocate(1, sizeof(struct operation)),
                        .halves = vb_allocate(1, sizeof(struct half))};
    bool is_read = vb_source_open(&goal.source, job->asked->file, job->error);
    if (is_read) {
        drop_comments(goal.source.text);
    }
    for (char *line; is_read && (line = vb_next_line(&goal.source)) != NULL;) {
        is_read = goal.rank == VB_NONE ? read_outside(&goal, line) : read_in_block(&goal, line);
    }
    if (is_read && (goal.rank != VB_NONE || goal.rank_count == 0)) {
        goal.source.line = 0;
        is_read = vb_fail_usage(job->error, goal.rank_count == 0 ? "it has no num_ranks"
                                                                 : "a block lacks its }");
    }
    is_read = is_read && pair_messages(&goal);
    job->result->ranks = (uint32_t)goal.rank_count;
    free(goal.has_block);
    free(goal.operations);
    free(goal.dependencies);
    free(goal.halves);
    return vb_source_close(&goal.source, is_read);
}
