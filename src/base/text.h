/* Reading the words and numbers that users type. */
#pragma once

#include "base/error.h"

/* Digits only, and no more than `most`. */
bool vb_parse_count(const char *text, uint32_t most, uint32_t *count);

/* Gives the name of choice `index`, or NULL past the last. */
typedef const char *vb_choice_name(const void *choices, size_t index);

/* A vb_choice_name for an array of strings that ends with NULL. */
const char *vb_listed_name(const void *choices, size_t index);

/* Finds `word` among the choices, in any letter case. Otherwise the error names the word, says
 * `what` it should have been, and lists the choices. */
bool vb_choose(const char *what, const char *word, vb_choice_name *name, const void *choices,
               size_t *index, struct vb_error *error);

/* vb_choose, whose error also gives the nearest choice. */
bool vb_pick(const char *what, const char *word, vb_choice_name *name, const void *choices,
             size_t *index, struct vb_error *error);
