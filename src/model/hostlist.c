#include "model/hostlist.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char name_letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                   "0123456789_.-";

struct parser {
    const char *text;
    struct vb_hostlist *list;
    uint32_t capacity;
    char name[VB_HOSTLIST_NAME_MAX + 1]; /* The one that is being put together. */
    const char *end;                     /* Of the last pattern that was read through. */
    struct vb_error *error;
};

struct range {
    uint32_t first;
    uint32_t last;
    int width; /* Numbers are padded to as many digits as the first was written with. */
};

static bool fail_at(const struct parser *parser, const char *at, const char *problem)
{
    return vb_fail_usage(parser->error, "bad host list '%.200s', column %td: %s", parser->text,
                         at - parser->text + 1, problem);
}

static bool fail_limit(const struct parser *parser, const char *at, int most, const char *things)
{
    char problem[64];
    snprintf(problem, sizeof problem, "more than %d %s", most, things);
    return fail_at(parser, at, problem);
}

static bool read_number(const struct parser *parser, const char **at, uint32_t *number)
{
    const size_t digits = strspn(*at, "0123456789");
    if (digits == 0) {
        return fail_at(parser, *at, "expected a number");
    }
    if (digits > VB_HOSTLIST_DIGITS_MAX) {
        return fail_limit(parser, *at, VB_HOSTLIST_DIGITS_MAX, "digits in a number");
    }
    *number = (uint32_t)strtoul(*at, NULL, 10);
    *at += digits;
    return true;
}

/* Leaves `*at` at the comma or bracket that follows. */
static bool read_range(const struct parser *parser, const char **at, struct range *range)
{
    const char *start = *at;
    if (!read_number(parser, at, &range->first)) {
        return false;
    }
    range->width = (int)(*at - start);
    range->last = range->first;
    if (**at == '-') {
        ++*at;
        if (!read_number(parser, at, &range->last)) {
            return false;
        }
    }
    if (range->last < range->first) {
        return fail_at(parser, start, "the range runs backwards");
    }
    return **at == ',' || **at == ']' || fail_at(parser, *at, "expected ',' or ']'");
}

static bool add_name(struct parser *parser, const char *at, size_t length)
{
    struct vb_hostlist *list = parser->list;
    if (*at != ',' && *at != '\0') {
        return fail_at(parser, at, "a name has only letters, digits, '_', '.' and '-'");
    }
    if (length == 0) {
        return fail_at(parser, at, "expected a name");
    }
    if (list->count == VB_HOSTLIST_HOSTS_MAX) {
        return fail_limit(parser, at, VB_HOSTLIST_HOSTS_MAX, "hosts");
    }
    if (list->count == parser->capacity) {
        parser->capacity = vb_max(16, 2 * parser->capacity);
        void *names = reallocarray(list->names, parser->capacity, sizeof *list->names);
        if (names == NULL) {
            return vb_fail_errno(parser->error, "cannot hold the host list");
        }
        list->names = names;
    }
    snprintf(list->names[list->count++], sizeof *list->names, "%.*s", (int)length, parser->name);
    parser->end = at;
    return true;
}

/* Adds each name that the rest of a pattern makes of the first `length` letters. Every level adds
 * a digit at least, so the limit on names bounds the depth. */
static bool expand(struct parser *parser, const char *at, size_t length)
{
    const size_t plain = strspn(at, name_letters);
    if (length + plain > VB_HOSTLIST_NAME_MAX) {
        return fail_limit(parser, at, VB_HOSTLIST_NAME_MAX, "characters in a name");
    }
    memcpy(parser->name + length, at, plain);
    length += plain;
    at += plain;
    if (*at != '[') {
        return add_name(parser, at, length);
    }

    const char *close = strchr(at, ']');
    if (close == NULL) {
        return fail_at(parser, at, "this '[' is never closed");
    }
    while (at++ != close) {
        struct range range = {0};
        if (!read_range(parser, &at, &range)) {
            return false;
        }
        for (uint32_t number = range.first; number <= range.last; number++) {
            const int digits = snprintf(parser->name + length, sizeof parser->name - length, "%0*u",
                                        range.width, number);
            if (!expand(parser, close + 1, length + (size_t)digits)) {
                return false;
            }
        }
    }
    return true;
}

bool vb_hostlist_parse(struct vb_hostlist *list, const char *text, struct vb_error *error)
{
    struct parser parser = {.text = text, .list = list, .end = text, .error = error};
    *list = (struct vb_hostlist){0};
    for (const char *at = text; expand(&parser, at, 0); at = parser.end + 1) {
        if (*parser.end == '\0') {
            return true;
        }
    }
    vb_hostlist_free(list);
    return false;
}

void vb_hostlist_free(struct vb_hostlist *list)
{
    free(list->names);
    *list = (struct vb_hostlist){0};
}
