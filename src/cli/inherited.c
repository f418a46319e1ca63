#include "cli/inherited.h"

#include <stdlib.h>
#include <string.h>

static const struct inherited {
    enum vb_option option;
    const char *variable;
} table[] = {
    {VB_OPTION_EXPLAIN, VB_ENV_EXPLAIN},
    {VB_OPTION_SHARP, VB_ENV_SHARP},
};

/* NULL when the option is not given. */
static const char *value_of(const struct vb_options *options, const struct inherited *row)
{
    const char *value = options->value[row->option];
    return value != NULL && vb_option_is_switch(row->option) ? "1" : value;
}

bool vb_inherited_export(const struct vb_options *options, struct vb_error *error)
{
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

bool vb_inherited_restore(const struct vb_fabric_settings *settings)
{
    bool stored = true;
    for (const char *at = settings->environment; stored && *at != '\0'; at += strlen(at) + 1) {
        const size_t length = strcspn(at, "=");
        char *name = strndup(at, length);
        stored = name != NULL && setenv(name, at + length + 1, 0) == 0;
        free(name);
    }
    return stored;
}
