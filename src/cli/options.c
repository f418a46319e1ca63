#include "cli/options.h"

#include "base/text.h"

#include <errno.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    const char *argument; /* NULL for a switch. */
    const char *help;
} table[VB_OPTION_COUNT] = {
    [VB_OPTION_FABRIC] = {"--fabric", "FABRIC", "pair (default), or star:N for N hosts"},
    [VB_OPTION_NAME] = {"--name", "NAME", "the name of a fabric that outlives commands"},
    [VB_OPTION_HOST] = {"--host", "HOST", "the host to run on (default: the first)"},
    [VB_OPTION_HOSTS] = {"--hosts", "LIST", "run once on each of these hosts, as in node[1-4]"},
    [VB_OPTION_ADAPTER] = {"--adapter", "MODEL",
                           "connectx-5, -6, -6-dx, -7 (default), -8, -9 or bluefield-3"},
    [VB_OPTION_LINK_LAYER] = {"--link-layer", "LAYER", "infiniband or ethernet"},
    [VB_OPTION_MEMORY] = {"--memory", "MODE", "auto (default), or copy for system calls only"},
    [VB_OPTION_PATH] = {"--path", "PATH", "direct (default)"},
    [VB_OPTION_SM] = {"--sm", "MANAGER", "builtin (default)"},
    [VB_OPTION_JSON] = {"--json", NULL, "print JSON"},
    [VB_OPTION_HELP] = {"--help", NULL, "print this text"},
};

/* Names that the command line reserves for features which this release lacks. */
static const char *const reserved_switches[] = {"--paced", "--direct-verbs", "--sanitize"};

static bool refuse_unsupported(const char *option, const char *value, struct vb_error *error)
{
    return vb_fail_usage(error, "%s%s%s: %s in this release", option, *value ? " " : "", value,
                         strerror(EOPNOTSUPP));
}

static bool find_option(const char *name, unsigned taken, enum vb_option *option,
                        struct vb_error *error)
{
    for (size_t i = 0; i < VB_COUNT(reserved_switches); i++) {
        if ((taken & VB_TAKES_SHAPE) != 0 && strcmp(name, reserved_switches[i]) == 0) {
            return refuse_unsupported(name, "", error);
        }
    }
    const char *names[VB_OPTION_COUNT + 1] = {NULL};
    enum vb_option options[VB_OPTION_COUNT];
    size_t count = 0;
    for (enum vb_option candidate = 0; candidate < VB_OPTION_COUNT; candidate++) {
        if ((taken & VB_TAKES(candidate)) != 0) {
            options[count] = candidate;
            names[count++] = table[candidate].name;
        }
    }
    size_t index = 0;
    if (!vb_choose("option", strcmp(name, "-h") == 0 ? "--help" : name, vb_listed_name, names,
                   &index, error)) {
        return false;
    }
    *option = options[index];
    return true;
}

/* Reads `--name value` or `--name=value`, and leaves `*words` at the last word used. */
static bool read_option(struct vb_options *options, char ***words, unsigned taken,
                        struct vb_error *error)
{
    char name[104];
    const char *word = **words;
    const char *value = strchr(word, '=');
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word, "="), word);

    enum vb_option option = VB_OPTION_HELP;
    if (!find_option(name, taken, &option, error)) {
        return false;
    }
    if (table[option].argument == NULL) {
        options->value[option] = "";
        return value == NULL || vb_fail_usage(error, "%s takes no value", name);
    }
    value = value != NULL ? value + 1 : *++*words;
    if (value == NULL || strcmp(value, "--") == 0) {
        return vb_fail_usage(error, "%s needs a value: %s", name, table[option].help);
    }
    options->value[option] = value;
    return true;
}

bool vb_options_parse(struct vb_options *options, char **words, unsigned taken,
                      enum vb_operands operands, struct vb_error *error)
{
    *options = (struct vb_options){0};
    for (; *words != NULL; words++) {
        const bool ends_options = strcmp(*words, "--") == 0;
        const bool is_ours =
            **words == '-' && (operands != VB_OPERANDS_FOREIGN || (*words)[1] == '-');
        if ((operands == VB_OPERANDS_COMMAND || operands == VB_OPERANDS_FOREIGN) &&
            (ends_options || !is_ours)) {
            words += ends_options;
            break;
        }
        if (is_ours) {
            if (!read_option(options, &words, taken | VB_TAKES(VB_OPTION_HELP), error)) {
                return false;
            }
        } else if (operands == VB_OPERANDS_FABRIC && options->value[VB_OPTION_FABRIC] == NULL) {
            options->value[VB_OPTION_FABRIC] = *words;
        } else {
            return vb_fail_usage(error,
                                 "unexpected argument '%.100s'; a fabric's name goes after "
                                 "--name",
                                 *words);
        }
    }
    options->command = words;
    return true;
}

void vb_options_describe(FILE *stream, unsigned taken)
{
    for (enum vb_option option = 0; option < VB_OPTION_COUNT; option++) {
        if (((taken | VB_TAKES(VB_OPTION_HELP)) & VB_TAKES(option)) != 0) {
            char usage[32];
            snprintf(usage, sizeof usage, "%s %s", table[option].name,
                     table[option].argument ? table[option].argument : "");
            fprintf(stream, "  %-20s %s\n", usage, table[option].help);
        }
    }
}

/* For an option of which only the default value is implemented. */
static bool require_default(const struct vb_options *options, enum vb_option option,
                            const char *standard, const char *reserved, struct vb_error *error)
{
    const char *value = options->value[option];
    const char *const choices[] = {standard, NULL};
    char what[32];
    size_t index = 0;
    if (value != NULL && strcasecmp(value, reserved) == 0) {
        return refuse_unsupported(table[option].name, value, error);
    }
    snprintf(what, sizeof what, "value for %s", table[option].name);
    return value == NULL || vb_choose(what, value, vb_listed_name, choices, &index, error);
}

bool vb_options_plan(const struct vb_options *options, struct vb_fabric_plan *plan,
                     struct vb_error *error)
{
    const struct vb_topology_choice choice = {
        .fabric = options->value[VB_OPTION_FABRIC],
        .adapter = options->value[VB_OPTION_ADAPTER],
        .link_layer = options->value[VB_OPTION_LINK_LAYER],
    };
    const char *memory = options->value[VB_OPTION_MEMORY];
    size_t mode = VB_MEMORY_AUTO;
    if (!vb_topology_init(&plan->topology, &choice, error) ||
        (memory != NULL &&
         !vb_choose("memory mode", memory, vb_listed_name, vb_memory_mode_names, &mode, error))) {
        return false;
    }
    plan->memory = (enum vb_memory_mode)mode;
    return require_default(options, VB_OPTION_PATH, "direct", "packet", error) &&
           require_default(options, VB_OPTION_SM, "builtin", "none", error);
}
