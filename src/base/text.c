#include "base/text.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    CHOICES_SHOWN = 16
};

bool vb_parse_count(const char *text, uint32_t most, uint32_t *count)
{
    uint64_t value = 0;
    if (*text == '\0') {
        return false;
    }
    for (; *text != '\0'; text++) {
        if (*text < '0' || *text > '9') {
            return false;
        }
        value = value * 10 + (uint64_t)(*text - '0');
        if (value > most) {
            return false;
        }
    }
    *count = (uint32_t)value;
    return true;
}

const char *vb_listed_name(const void *choices, size_t index)
{
    return ((const char *const *)choices)[index];
}

bool vb_choose(const char *what, const char *word, vb_choice_name *name, const void *choices,
               size_t *index, struct vb_error *error)
{
    size_t count = 0;
    for (; name(choices, count) != NULL; count++) {
        if (strcasecmp(word, name(choices, count)) == 0) {
            *index = count;
            return true;
        }
    }

    char list[512] = "";
    for (size_t i = 0; i < count; i++) {
        const bool elided = i >= CHOICES_SHOWN - 1 && i + 1 < count;
        if (!elided || i == CHOICES_SHOWN - 1) {
            const size_t used = strlen(list);
            snprintf(list + used, sizeof list - used, "%s%s", i == 0 ? "" : ", ",
                     elided ? "..." : name(choices, i));
        }
    }
    return vb_fail_usage(error, "unknown %s '%.100s'; choose from: %s", what, word, list);
}
