#include "cli/options/sim_options.h"

#include "cli/options/words.h"
#include "model/words.h"
#include "routing/routing.h"

#include <string.h>

#define DURATION_NS_MAX (UINT64_C(3600) * 1000000000)

enum type {
    FLAG,
    TEXT,
    TRACE,
    CHOICE,
    NUMBER, /* From 1. */
    INDEX,  /* From 0. */
    AMOUNT,
    SIZE,
    SIZES,
    DURATION,
    SHARE,
    NEXT_JOB
};

struct option {
    const char *name;
    const char *argument;
    enum type type;
    size_t offset;
    unsigned workloads; /* Those that it is for, if it is a job's; else 0. */
    const char *help;
    uint64_t most;
    const char *const *choices;
};

#define FOR(workload) (1U << (workload))
#define ANY (~0U)
#define COLLECTIVES (ANY << VB_ALL_REDUCE)
#define FILES (FOR(VB_FLOWS_FILE) | FOR(VB_GOAL_FILE) | FOR(VB_REPLAY))
#define COUNTED (FOR(VB_INCAST) | FOR(VB_STREAM) | FOR(VB_RANDOM_FLOWS) | FOR(VB_KV_CACHE))
#define JOB(field, workloads) offsetof(struct vb_sim_job, field), (workloads)
#define MODEL(field) JOB(model.field, FOR(VB_TRAINING))
#define OWN(field) offsetof(struct vb_sim_command, field), 0
#define SETTING(field) OWN(request.settings.field)

/* clang-format off */
static const struct option options[] = {
    {"--workload", "W", CHOICE, JOB(workload, ANY), "what to run", .choices = vb_workload_names},
    {"--size", "S", SIZES, JOB(bytes, ANY & ~FILES & ~FOR(VB_TRAINING)), "such as 1GiB, or a sweep: 1KiB..1GiB", 0, NULL},
    {"--nodes", "N", NUMBER, JOB(nodes, ANY), "how many hosts the job takes (default: all, shared evenly)", 1 << 24, NULL},
    {"--gpus-per-node", "N", NUMBER, JOB(gpus_per_node, ANY), "how many of each host's GPUs (default: all)", 1 << 16, NULL},
    {"--count", "N", NUMBER, JOB(count, COUNTED), "of senders, messages, flows or requests", 1 << 30, NULL},
    {"--file", "FILE", TEXT, JOB(file, FILES | FOR(VB_RANDOM_FLOWS)), "the flows, the trace, or the distribution of sizes", 0, NULL},
    {"--trace", "FILE", TRACE, JOB(file, FOR(VB_REPLAY)), "replay what `verbena run --record` stored", 0, NULL},
    {"--load", "SHARE", SHARE, JOB(load, FOR(VB_RANDOM_FLOWS)), "what random flows offer each adapter (default: 50%)", 0, NULL},
    {"--start", "TIME", DURATION, JOB(start_ps, ANY), "when the job starts", 0, NULL},
    {"--algorithm", "A", CHOICE, JOB(algorithm, COLLECTIVES), "of a collective", .choices = vb_algorithm_names},
    {"--protocol", "P", CHOICE, JOB(protocol, COLLECTIVES), "of a collective", .choices = vb_protocol_names},
    {"--parameters", "N", AMOUNT, MODEL(parameters), "training: the model's size, such as 70B", 0, NULL},
    {"--layers", "N", NUMBER, JOB(model.layers, FOR(VB_TRAINING) | FOR(VB_KV_CACHE)), "training and kv-cache: the model's layers", VB_SIM_LAYERS_MAX, NULL},
    {"--hidden", "N", NUMBER, MODEL(hidden), "training: the model's width", 1 << 20, NULL},
    {"--tensor", "N", NUMBER, MODEL(tensor), "training: tensor parallelism", 1 << 20, NULL},
    {"--pipeline", "N", NUMBER, MODEL(pipeline), "training: pipeline stages", 1 << 20, NULL},
    {"--data", "N", NUMBER, MODEL(data), "training: data parallelism (default: the rest)", 1 << 20, NULL},
    {"--expert", "N", NUMBER, MODEL(expert), "training: expert parallelism, within data parallelism", 1 << 20, NULL},
    {"--tokens", "N", NUMBER, MODEL(tokens), "training: in a microbatch (default: 4096)", 1 << 24, NULL},
    {"--microbatches", "N", NUMBER, MODEL(microbatches), "training: in a step (default: 8)", 1 << 16, NULL},
    {"--tflops", "N", NUMBER, MODEL(tflops), "training: what a GPU sustains", 1 << 20, NULL},
    {"--prefill-nodes", "N", NUMBER, JOB(model.prefill_nodes, FOR(VB_KV_CACHE)), "kv-cache: the hosts that send (default: half)", 1 << 24, NULL},
    {"--prefill-time", "TIME", DURATION, JOB(model.prefill_ps, FOR(VB_KV_CACHE)), "kv-cache: the computing of one request", 0, NULL},
    {"--and", NULL, NEXT_JOB, 0, 0, "the options above start over, for one more job", 0, NULL},
    {"--jobs", "N", NUMBER, OWN(copies), "run so many copies of one job", VB_SIM_JOBS_MAX, NULL},
    {"--placement", "P", CHOICE, SETTING(placement), "of jobs on hosts", .choices = vb_job_placement_names},
    {"--isolate", NULL, FLAG, SETTING(isolate), "give each job its own virtual lane or priority", 0, NULL},
    {"--adapter", "MODEL", TEXT, OWN(fabric.adapter), "connectx-5, -6, -6-dx, -7, -8, -9 or bluefield-3", 0, NULL},
    {"--link-layer", "LAYER", TEXT, OWN(fabric.link_layer), "infiniband or ethernet", 0, NULL},
    {"--host-model", "M", CHOICE, SETTING(hosts), "how data reaches an adapter", .choices = vb_host_model_names},
    {"--sharp", NULL, FLAG, SETTING(sharp), "reduce in the switches", 0, NULL},
    {"--level", "L", CHOICE, SETTING(level), "of detail", .choices = vb_level_names},
    {"--routing", "R", CHOICE, SETTING(routing), "among equal paths", .choices = vb_sim_routing_names},
    {"--routing-engine", "E", CHOICE, SETTING(routing_engine), "which paths are allowed", .choices = vb_routing_engine_names},
    {"--cc", "C", TEXT, OWN(cc), "none (default), dcqcn, swift, hpcc, nscc, ib, or ./plugin.so", 0, NULL},
    {"--flow-control", "F", CHOICE, SETTING(flow_control), "on links", .choices = vb_flow_control_names},
    {"--recovery", "R", CHOICE, SETTING(recovery), "from loss and reordering", .choices = vb_loss_recovery_names},
    {"--ack-every", "N", NUMBER, SETTING(ack_every), "packets for each acknowledgement", 256, NULL},
    {"--ack-timeout", "TIME", DURATION, SETTING(ack_timeout_ps), "before a sender tries again", 0, NULL},
    {"--pause-at", "S", SIZE, SETTING(pause_bytes), "PFC's threshold for each input", 0, NULL},
    {"--queue-limit", "S", SIZE, SETTING(queue_bytes), "where a lossy queue drops or trims", 0, NULL},
    {"--mark-from", "S", SIZE, SETTING(mark_from_bytes), "the queue at which marking begins", 0, NULL},
    {"--mark-all", "S", SIZE, SETTING(mark_all_bytes), "the queue at which every packet is marked", 0, NULL},
    {"--scenario", "FILE", TEXT, OWN(scenario), "timed faults", 0, NULL},
    {"--reroute-after", "TIME", DURATION, SETTING(reroute_ps), "how long routes take to follow a fault (default: 100us)", 0, NULL},
    {"--seed", "N", INDEX, SETTING(seed), "for all that is random (default: 1)", INT32_MAX, NULL},
    {"--seeds", "N", NUMBER, OWN(seeds), "run with so many seeds, and give the spread", 1000, NULL},
    {"--factor", "N", NUMBER, OWN(factor), "between the sizes of a sweep (default: 2)", 1 << 20, NULL},
    {"--threads", "N", NUMBER, SETTING(threads), "for the packet level (default: 1)", 256, NULL},
    {"--memory-limit", "S", SIZE, SETTING(memory_bytes), "refuse a run that needs more (default: what is free)", 0, NULL},
    {"--html", "FILE", TEXT, OWN(html), "also write the result as a page, in one file", 0, NULL},
    {"--series", "FILE", TEXT, OWN(series), "write each port's time series as CSV", 0, NULL},
    {"--interval", "TIME", DURATION, SETTING(sample_ps), "of that series (default: 1us)", 0, NULL},
    {"--timeline", "FILE", TEXT, OWN(timeline), "write the transfers and computations for Perfetto", 0, NULL},
    {"--json", NULL, FLAG, OWN(json), "print JSON", 0, NULL},
    {"--csv", NULL, FLAG, OWN(csv), "print CSV", 0, NULL},
    {"--help", NULL, FLAG, OWN(help), "print this text", 0, NULL},
};
/* clang-format on */

struct parser {
    struct vb_sim_command *command;
    bool is_given[VB_COUNT(options)]; /* For the job in hand. */
    struct vb_error *error;
};

static const char *option_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(options) ? options[index].name : NULL;
}

/* Zero stands for the default, so a list's "none" is not offered. */
static size_t first_choice(const struct option *option)
{
    return option->choices == vb_workload_names;
}

static bool read_size(const char *text, uint64_t *bytes, struct vb_error *error)
{
    return vb_parse_size(text, bytes, error) &&
           (*bytes != 0 || vb_fail_usage(error, "a size is at least one byte"));
}

static bool read_sizes(struct parser *parser, const char *text, uint64_t *bytes)
{
    const char *dots = strstr(text, "..");
    uint64_t *last = &parser->command->last_bytes;
    char first[104];
    if (dots == NULL) {
        return read_size(text, bytes, parser->error);
    }
    snprintf(first, sizeof first, "%.*s", (int)(dots - text), text);
    return read_size(first, bytes, parser->error) && read_size(dots + 2, last, parser->error) &&
           ((*bytes <= *last && parser->command->request.job_count == 1) ||
            vb_fail_usage(parser->error, "a sweep goes upward, and is for the first job"));
}

static bool read_duration(const char *text, uint64_t *ps, struct vb_error *error)
{
    uint64_t ns = 0;
    if (!vb_parse_duration(text, &ns, error)) {
        return false;
    }
    *ps = ns * 1000;
    return ns <= DURATION_NS_MAX || vb_fail_usage(error, "a time is at most an hour");
}

static bool read_value(struct parser *parser, const struct option *option, const char *text,
                       void *field)
{
    struct vb_error *error = parser->error;
    size_t index = 0;
    switch (option->type) {
    case CHOICE:
        if (!vb_pick("value", text, vb_listed_name, option->choices + first_choice(option), &index,
                     error)) {
            return false;
        }
        *(unsigned *)field = (unsigned)(index + first_choice(option));
        return true;
    case NUMBER:
    case INDEX:
        return vb_parse_number("it", text, option->type == NUMBER, option->most, field, error);
    case AMOUNT:
        return vb_parse_amount(text, field, error);
    case SIZE:
        return read_size(text, field, error);
    case SIZES:
        return read_sizes(parser, text, field);
    case DURATION:
        return read_duration(text, field, error);
    case SHARE:
        return vb_parse_fraction(text, field, error) &&
               (*(double *)field > 0 || vb_fail_usage(error, "it must be above 0"));
    default:
        *(const char **)field = text;
        return true;
    }
}

static struct vb_sim_job *last_job(const struct parser *parser)
{
    return &parser->command->request.jobs[parser->command->request.job_count - 1];
}

static bool end_job(struct parser *parser)
{
    const enum vb_workload workload = last_job(parser)->workload;
    for (size_t index = 0; workload != VB_WORKLOAD_NONE && index < VB_COUNT(options); index++) {
        if (parser->is_given[index] && (options[index].workloads & FOR(workload)) == 0) {
            return vb_fail_usage(parser->error, "%s means nothing for the workload %s",
                                 options[index].name, vb_workload_names[workload]);
        }
        parser->is_given[index] = false;
    }
    return true;
}

static bool next_job(struct parser *parser)
{
    return end_job(parser) &&
           (parser->command->request.job_count++ < VB_SIM_JOBS_MAX ||
            vb_fail_usage(parser->error, "there are at most %d jobs", VB_SIM_JOBS_MAX));
}

/* Leaves `*words` at the last word used. */
static bool read_option(struct parser *parser, char ***words)
{
    struct vb_option_word word = vb_option_word_split(**words);
    size_t index = 0;
    if (!vb_pick("option", word.name, option_name, NULL, &index, parser->error)) {
        return false;
    }
    const struct option *option = &options[index];
    char *field = (option->workloads != 0 ? (char *)last_job(parser) : (char *)parser->command) +
                  option->offset;
    parser->is_given[index] = option->workloads != 0;
    if (option->argument == NULL && !vb_option_word_is_bare(&word, parser->error)) {
        return false;
    }
    if (option->type == NEXT_JOB) {
        return next_job(parser);
    }
    if (option->type == FLAG) {
        return *(bool *)field = true;
    }
    if (option->type == TRACE && last_job(parser)->workload == VB_WORKLOAD_NONE) {
        last_job(parser)->workload = VB_REPLAY;
    }
    return vb_option_word_take_value(&word, words, option->help, parser->error) &&
           (read_value(parser, option, word.value, field) ||
            vb_fail_within(parser->error, "%s", word.name));
}

static bool check(struct vb_sim_command *command, struct vb_error *error)
{
    struct vb_sim_request *request = &command->request;
    if (command->json && command->csv) {
        return vb_fail_usage(error, "choose --json or --csv");
    }
    if (command->timeline != NULL && (command->last_bytes != 0 || command->seeds > 1)) {
        return vb_fail_usage(error, "--timeline is for one size and one seed");
    }
    if (command->factor == 1) {
        return vb_fail_usage(error, "--factor is at least 2");
    }
    if (command->copies > 1 && request->job_count > 1) {
        return vb_fail_usage(error, "--jobs copies one job; it does not go with --and");
    }
    if (command->series != NULL ? command->last_bytes != 0 || command->seeds > 1
                                : request->settings.sample_ps != 0) {
        return vb_fail_usage(
            error, "--series is for one size and one seed, and --interval is for --series");
    }
    return true;
}

bool vb_sim_options_parse(struct vb_sim_command *command, char **words, struct vb_error *error)
{
    struct parser parser = {.command = command, .error = error};
    *command = (struct vb_sim_command){
        .request = {.job_count = 1, .settings.seed = 1}, .factor = 2, .seeds = 1};
    for (; *words != NULL; words++) {
        if (**words == '-') {
            if (!read_option(&parser, &words)) {
                return false;
            }
        } else if (command->fabric.fabric == NULL) {
            command->fabric.fabric = *words;
        } else {
            return vb_fail_usage(error, "unexpected argument '%.100s'", *words);
        }
    }
    return end_job(&parser) && check(command, error);
}

static void describe_choices(FILE *stream, const struct option *option, int column)
{
    const int indent = 25;
    const int width = 100;
    for (size_t index = first_choice(option); option->choices[index] != NULL; index++) {
        column += fprintf(stream, index == first_choice(option) ? ":" : ",");
        if (column + (int)strlen(option->choices[index]) + 2 > width) {
            column = fprintf(stream, "\n%*s", indent - 1, "") - 1;
        }
        column += fprintf(stream, " %s", option->choices[index]);
    }
}

void vb_sim_options_describe(FILE *stream)
{
    for (const struct option *option = options; option < options + VB_COUNT(options); option++) {
        char usage[32];
        snprintf(usage, sizeof usage, "%s %s", option->name,
                 option->argument != NULL ? option->argument : "");
        const int column = fprintf(stream, "  %-22s %s", usage, option->help);
        if (option->type == CHOICE) {
            describe_choices(stream, option, column);
        }
        fputc('\n', stream);
    }
}
