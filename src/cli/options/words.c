#include "cli/options/words.h"

#include <stdio.h>
#include <string.h>

struct vb_option_word vb_option_word_split(const char *text)
{
    const char *sign = strchr(text, '=');
    const char *name = strcmp(text, "-h") == 0 ? "--help" : text;
    struct vb_option_word word = {.value = sign != NULL ? sign + 1 : NULL};
    snprintf(word.name, sizeof word.name, "%.*s", (int)strcspn(name, "="), name);
    return word;
}

bool vb_option_word_take_value(struct vb_option_word *word, char ***words, const char *help,
                               struct vb_error *error)
{
    if (word->value == NULL) {
        word->value = *++*words;
    }
    return (word->value != NULL && strcmp(word->value, "--") != 0) ||
           vb_fail_usage(error, "%s needs a value: %s", word->name, help);
}

bool vb_option_word_is_bare(const struct vb_option_word *word, struct vb_error *error)
{
    return word->value == NULL || vb_fail_usage(error, "%s takes no value", word->name);
}
