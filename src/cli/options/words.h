/* How every command reads `--name`, `--name value` and `--name=value`. */
#pragma once

#include "base/error.h"

struct vb_option_word {
    char name[104];    /* -h is given as --help. */
    const char *value; /* NULL until it is known. */
};

struct vb_option_word vb_option_word_split(const char *text);
/* `*words` is at the option's own word, and is left at the last one used. */
bool vb_option_word_take_value(struct vb_option_word *word, char ***words, const char *help,
                               struct vb_error *error);
bool vb_option_word_is_bare(const struct vb_option_word *word, struct vb_error *error);
