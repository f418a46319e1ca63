#include "cli/options/inherited.h"

#include "debug/injection.h"
#include "debug/variables.h"
#include "model/words.h"

#include <stdlib.h>
#include <string.h>

static const struct inherited {
    enum vb_option option;
    const char *variable;
} table[] = {
    {VB_OPTION_EXPLAIN, VB_ENV_EXPLAIN},         {VB_OPTION_SHARP, VB_ENV_SHARP},
    {VB_OPTION_SANITIZE, VB_ENV_SANITIZE},       {VB_OPTION_SANITIZE_SEED, VB_ENV_SANITIZE_SEED},
    {VB_OPTION_STRICT, VB_ENV_STRICT},           {VB_OPTION_INJECT, VB_ENV_INJECT},
    {VB_OPTION_TRACE_VERBS, VB_ENV_TRACE_VERBS},
};

/* NULL when the option is not given. */
static const char *value_of(const struct vb_options *options, const struct inherited *row)
{
    const char *value = options->value[row->option];
    return value != NULL && vb_option_is_switch(row->option) ? "1" : value;
}

static bool check_values(const struct vb_options *options, struct vb_error *error)
{
    const char *faults = options->value[VB_OPTION_INJECT];
    const char *seed = options->value[VB_OPTION_SANITIZE_SEED];
    struct vb_injections injections;
    uint64_t number = 0;
    return (faults == NULL || vb_injections_parse(&injections, faults, error)) &&
           (seed == NULL || vb_parse_number("--seed", seed, 0, UINT64_MAX, &number, error));
}

bool vb_inherited_export(const struct vb_options *options, struct vb_error *error)
{
    if (!check_values(options, error)) {
        return false;
    }
    for (const struct inherited *row = table; row < table + VB_COUNT(table); row++) {
        const char *value = value_of(options, row);
        if (value != NULL && setenv(row->variable, value, 1) != 0) {
            return vb_fail_errno(error, "cannot set the environment");
        }
    }
    return true;
}

void vb_inherited_print(FILE *stream)
{
    for (const struct inherited *row = table; row < table + VB_COUNT(table); row++) {
        const char *value = getenv(row->variable);
        if (value != NULL) {
            fprintf(stream, " %s", vb_option_name(row->option));
        }
        if (value != NULL && !vb_option_is_switch(row->option)) {
            vb_print_shell_word(stream, value);
        }
    }
}

bool vb_inherited_store(const struct vb_options *options, struct vb_fabric_settings *settings,
                        struct vb_error *error)
{
    const size_t room = sizeof settings->environment - 1;
    size_t used = 0;
    if (!check_values(options, error)) {
        return false;
    }
    for (const struct inherited *row = table; row < table + VB_COUNT(table); row++) {
        const char *value = value_of(options, row);
        if (value == NULL) {
            continue;
        }
        used += 1 + (size_t)snprintf(settings->environment + used, room - used, "%s=%s",
                                     row->variable, value);
        if (used > room) {
            return vb_fail_usage(error, "%s is too long", vb_option_name(row->option));
        }
    }
    return true;
}

/* A misspelt host would quietly get no fault. */
static bool check_hosts(const struct vb_fabric *fabric, struct vb_error *error)
{
    const char *faults = getenv(VB_ENV_INJECT);
    struct vb_injections injections = {.count = 0};
    bool are_known = faults == NULL || vb_injections_parse(&injections, faults, error);
    for (size_t i = 0; are_known && i < injections.count; i++) {
        const char *name = injections.all[i].host;
        uint32_t host = 0;
        are_known = *name == '\0' || vb_fabric_find_host(fabric, name, &host, error) ||
                    vb_fail_within(error, "--inject");
    }
    return are_known;
}

bool vb_inherited_restore(const struct vb_fabric *fabric, struct vb_error *error)
{
    for (const char *at = fabric->settings.environment; *at != '\0'; at += strlen(at) + 1) {
        const size_t length = strcspn(at, "=");
        char *name = strndup(at, length);
        const bool stored = name != NULL && setenv(name, at + length + 1, 0) == 0;
        free(name);
        if (!stored) {
            return vb_fail_errno(error, "cannot set the environment");
        }
    }
    return check_hosts(fabric, error);
}
