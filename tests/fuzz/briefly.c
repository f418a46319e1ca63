/* fuzz-briefly [NAME]: each target on its samples, and on seeded mutations of them. */
#include "fuzz.h"

#include <stdlib.h>

enum {
    INPUT_MAX = 8192,
    MUTATIONS = 1500,
};

struct input {
    size_t length;
    char bytes[INPUT_MAX + 1]; /* A zero follows them. */
};

static struct input samples[64];
static size_t sample_count;

void add_sample(const void *bytes, size_t length)
{
    assert_true(sample_count < VB_COUNT(samples) && length <= INPUT_MAX);
    samples[sample_count] = (struct input){.length = length};
    memcpy(samples[sample_count++].bytes, bytes, length);
}

static void replace(struct input *input, size_t at, size_t removed, const char *added,
                    size_t length)
{
    removed = vb_min(removed, input->length - at);
    if (input->length - removed + length <= INPUT_MAX) {
        char *copy = copy_of((const uint8_t *)added, length);
        memmove(input->bytes + at + length, input->bytes + at + removed,
                input->length - at - removed + 1);
        memcpy(input->bytes + at, copy, length);
        input->length += length - removed;
        free(copy);
    }
}

static void mutate_text(struct input *input)
{
    static const char *const pieces[] = {
        "0",    "1",     "2",  "254", "255",    "65536", "4294967296", "0xffffffffffffffff",
        "-1",   "[1-3]", "[",  "]",   "{",      "}",     "(",          ")",
        "\"",   "'",     ",",  ":",   ";",      "=",     "#",          "/",
        "\\\n", "\n",    " ",  "\t",  "&a ",    "*a",    "<<: ",       "---\n",
        "\xff", "\x1b",  "%s", "ALL", "12xSDR", "2x",    " w=16",      ""};
    const char *text = input->bytes;
    size_t at = draw(input->length + 1);
    const char *other = text + draw(input->length + 1);
    const char *piece = pieces[draw(VB_COUNT(pieces))];
    switch (draw(8)) {
    case 0:
        replace(input, at, draw(4) == 0 ? input->length : draw(12), "", 0);
        break;
    case 1:
        replace(input, at, draw(2), piece, strlen(piece));
        break;
    case 2:
        replace(input, at, draw(8), other, strnlen(other, draw(40)));
        break;
    case 3: /* A line is repeated elsewhere, or */
    case 4: /* lost. */
        at += strcspn(text + at, "\n");
        other += strcspn(other, "\n");
        if (draw(2) == 0 && *other != '\0') {
            replace(input, at, 0, other, 1 + strcspn(other + 1, "\n"));
        } else if (at < input->length) {
            replace(input, at, 1 + strcspn(text + at + 1, "\n"), "", 0);
        }
        break;
    default: /* Another number leaves the syntax whole, and so reaches further. */
        at += strcspn(text + at, "0123456789");
        piece = pieces[draw(10)];
        replace(input, at, draw(2) + 1, piece, strlen(piece));
    }
}

/* Headers come first, and most changes keep the fields in their places. */
static void mutate_bytes(struct input *input)
{
    const size_t at = draw(vb_min(input->length, draw(2) == 0 ? 64 : INPUT_MAX) + 1);
    const char choices[] = {0, -1, (char)draw(8), (char)draw(256),
                            (char)(input->bytes[at] ^ 1 << draw(8))};
    const struct input *other = &samples[draw(sample_count)];
    switch (draw(16)) {
    case 0:
        replace(input, at, input->length, "", 0);
        break;
    case 1:
        replace(input, input->length, 0, other->bytes, other->length);
        break;
    default:
        replace(input, at, 1, &choices[draw(sizeof choices)], 1);
    }
}

static bool offer(const struct target *target, const struct input *input)
{
    uint8_t *bytes = copy_of((const uint8_t *)input->bytes, input->length);
    const bool is_accepted = target->take(bytes, input->length);
    free(bytes);
    return is_accepted;
}

static void fuzz(void **state)
{
    const struct target *target = *state;
    sample_count = 0;
    target->start();
    for (size_t i = 0; i < sample_count; i++) {
        if (!offer(target, &samples[i])) {
            fail_msg("sample %zu was refused", i + 1);
        }
    }
    if (sample_count == 0) {
        fail_msg("it has no samples");
        return;
    }
    const size_t rounds = MUTATIONS / vb_max(target->cost, 1);
    size_t accepted = 0;
    for (size_t round = 0; round < rounds; round++) {
        struct input input = samples[round % sample_count];
        for (uint64_t changes = 1 + draw(3); changes > 0; changes--) {
            (target->is_text ? mutate_text : mutate_bytes)(&input);
        }
        accepted += offer(target, &input);
    }
    /* Otherwise the mutations reach only the parser's front door, or nothing is judged. */
    assert_in_range(accepted, 1, rounds - 1);
}

int main(int argc, char **argv)
{
    struct CMUnitTest tests[64];
    size_t count = 0;
    for (const struct target *target; (target = target_at(count)) != NULL; count++) {
        tests[count] = (struct CMUnitTest){target->name, fuzz, .initial_state = (void *)target};
    }
    if (argc > 1) {
        cmocka_set_test_filter(argv[1]);
    }
    return _cmocka_run_group_tests("targets", tests, count, NULL, NULL);
}
