#include "base/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

enum {
    CHOICES_SHOWN = 16,
    COMPARED_MAX = 64,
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

/* Levenshtein's distance, between the words' first letters. */
static size_t distance(const char *one, const char *other)
{
    const size_t length = strnlen(other, COMPARED_MAX);
    size_t row[COMPARED_MAX + 1];
    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (size_t i = 0; i < COMPARED_MAX && one[i] != '\0'; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            const bool differ = tolower((uint8_t)one[i]) != tolower((uint8_t)other[j - 1]);
            const size_t best = vb_min(diagonal + differ, vb_min(row[j], row[j - 1]) + 1);
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

bool vb_pick(const char *what, const char *word, vb_choice_name *name, const void *choices,
             size_t *index, struct vb_error *error)
{
    if (vb_choose(what, word, name, choices, index, error)) {
        return true;
    }
    const char *nearest = NULL;
    size_t least = strnlen(word, COMPARED_MAX) * 2 / 3 + 1;
    for (size_t i = 0; name(choices, i) != NULL; i++) {
        const size_t apart = distance(word, name(choices, i));
        if (apart < least) {
            least = apart;
            nearest = name(choices, i);
        }
    }
    if (nearest != NULL) {
        const size_t used = strlen(error->message);
        snprintf(error->message + used, sizeof error->message - used, " (did you mean '%s'?)",
                 nearest);
    }
    return false;
}
