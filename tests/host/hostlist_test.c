#include "base/random.h"
#include "model/hostlist.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

enum {
    ROUNDS = 2000,
    EXPECTED_MAX = 4096,
};

/* A list written as text, beside the names that it should stand for. */
struct sample {
    char text[512];
    char names[EXPECTED_MAX][VB_HOSTLIST_NAME_MAX + 1];
    size_t count;
};

static void assert_names(const char *text, const char *expected)
{
    struct vb_hostlist list;
    struct vb_error error;
    char joined[256] = "";
    assert_true(vb_hostlist_parse(&list, text, &error));
    for (uint32_t i = 0; i < list.count; i++) {
        const size_t used = strlen(joined);
        snprintf(joined + used, sizeof joined - used, "%s%s", i > 0 ? " " : "", list.names[i]);
    }
    assert_string_equal(joined, expected);
    vb_hostlist_free(&list);
}

static void assert_refused(const char *text, const char *message)
{
    struct vb_hostlist list;
    struct vb_error error;
    assert_false(vb_hostlist_parse(&list, text, &error));
    assert_int_equal(error.status, VB_EXIT_USAGE);
    assert_int_equal(list.count, 0);
    assert_string_equal(strstr(error.message, "column"), message);
}

static void lists_expand_in_order(VB_UNUSED void **state)
{
    assert_names("login", "login");
    assert_names("node[1-3],b,node1", "node1 node2 node3 b node1");
    assert_names("gpu[08-10,7]", "gpu08 gpu09 gpu10 gpu7");
    assert_names("n[9-11].ib", "n9.ib n10.ib n11.ib");
    assert_names("r[1-2]n[3,5]", "r1n3 r1n5 r2n3 r2n5");
    assert_names("[999999999]", "999999999");
}

static void errors_name_the_column(VB_UNUSED void **state)
{
    assert_refused("", "column 1: expected a name");
    assert_refused("a,,b", "column 3: expected a name");
    assert_refused("a,", "column 3: expected a name");
    assert_refused("n[1-2", "column 2: this '[' is never closed");
    assert_refused("n[]", "column 3: expected a number");
    assert_refused("n[1,]", "column 5: expected a number");
    assert_refused("n[1-]", "column 5: expected a number");
    assert_refused("n[1,4-2]", "column 5: the range runs backwards");
    assert_refused("n[1-2-3]", "column 6: expected ',' or ']'");
    assert_refused("n[1[2]]", "column 4: expected ',' or ']'");
    assert_refused("a b", "column 2: a name has only letters, digits, '_', '.' and '-'");
}

static void limits_are_exact(VB_UNUSED void **state)
{
    struct vb_hostlist list;
    struct vb_error error;
    assert_true(vb_hostlist_parse(&list, "r[1-256]n[1-256]", &error));
    assert_int_equal(list.count, VB_HOSTLIST_HOSTS_MAX);
    vb_hostlist_free(&list);
    assert_refused("r[1-256]n[1-256],a", "column 19: more than 65536 hosts");
    assert_refused("[0-999999999][0-999999999]", "column 27: more than 65536 hosts");
    assert_refused("n[1234567890]", "column 3: more than 9 digits in a number");

    char text[80];
    snprintf(text, sizeof text, "%0*d[9]", VB_HOSTLIST_NAME_MAX - 1, 0);
    assert_true(vb_hostlist_parse(&list, text, &error));
    assert_int_equal(strlen(list.names[0]), VB_HOSTLIST_NAME_MAX);
    vb_hostlist_free(&list);
    snprintf(text, sizeof text, "%0*d[10]", VB_HOSTLIST_NAME_MAX - 1, 0);
    assert_refused(text, "column 67: more than 63 characters in a name");
}

VB_PRINTF(3, 4) static void append(char *text, size_t size, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + strlen(text), size - strlen(text), format, arguments);
    va_end(arguments);
}

/* Multiplies the names from `first` on by a new bracket. */
static void add_bracket(struct sample *sample, size_t first, struct vb_random *random)
{
    char numbers[9][8] = {""};
    size_t count = 0;
    for (uint64_t left = 1 + vb_random_below(random, 3); left > 0; left--) {
        const int width = 1 + (int)vb_random_below(random, 4);
        const int low = (int)vb_random_below(random, 102);
        const int high = low + (int)vb_random_below(random, 3);
        append(sample->text, sizeof sample->text, "%c%0*d", count == 0 ? '[' : ',', width, low);
        if (high > low) {
            append(sample->text, sizeof sample->text, "-%d", high);
        }
        for (int number = low; number <= high; number++) {
            append(numbers[count++], sizeof *numbers, "%0*d", width, number);
        }
    }
    append(sample->text, sizeof sample->text, "]");

    const size_t product = (sample->count - first) * count;
    for (size_t i = product; i-- > 0;) {
        char *name = sample->names[first + i];
        memmove(name, sample->names[first + i / count], sizeof *sample->names);
        append(name, sizeof *sample->names, "%s", numbers[i % count]);
    }
    sample->count = first + product;
}

static void make_sample(struct sample *sample, struct vb_random *random)
{
    static const char *const words[] = {"n", "gpu-", "R_", ".ib", "7"};
    sample->text[0] = '\0';
    sample->count = 0;
    for (uint64_t patterns = 1 + vb_random_below(random, 3); patterns > 0; patterns--) {
        const size_t first = sample->count++;
        sample->names[first][0] = '\0';
        append(sample->text, sizeof sample->text, "%s", first > 0 ? "," : "");
        for (uint64_t parts = 1 + vb_random_below(random, 3); parts > 0; parts--) {
            if (vb_random_below(random, 2) == 0) {
                add_bracket(sample, first, random);
                continue;
            }
            const char *word = words[vb_random_below(random, VB_COUNT(words))];
            append(sample->text, sizeof sample->text, "%s", word);
            for (size_t i = first; i < sample->count; i++) {
                append(sample->names[i], sizeof *sample->names, "%s", word);
            }
        }
    }
}

static void random_lists_give_their_names(VB_UNUSED void **state)
{
    static struct sample sample;
    struct vb_random random = {1};
    for (int round = 0; round < ROUNDS; round++) {
        struct vb_hostlist list;
        struct vb_error error;
        make_sample(&sample, &random);
        assert_true(vb_hostlist_parse(&list, sample.text, &error));
        assert_int_equal(list.count, sample.count);
        for (uint32_t i = 0; i < list.count; i++) {
            assert_string_equal(list.names[i], sample.names[i]);
        }
        vb_hostlist_free(&list);
    }
}

static void damaged_lists_give_plain_names_or_an_error(VB_UNUSED void **state)
{
    static const char damage[] = "[],-09x \xff";
    static struct sample sample;
    struct vb_random random = {2};
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct vb_hostlist list;
        struct vb_error error;
        make_sample(&sample, &random);
        sample.text[vb_random_below(&random, strlen(sample.text))] =
            damage[vb_random_below(&random, sizeof damage)];
        if (!vb_hostlist_parse(&list, sample.text, &error)) {
            assert_non_null(strstr(error.message, ", column "));
            refused++;
        }
        for (uint32_t i = 0; i < list.count; i++) {
            assert_in_range(strlen(list.names[i]), 1, VB_HOSTLIST_NAME_MAX);
            assert_null(strpbrk(list.names[i], "[], \xff"));
        }
        vb_hostlist_free(&list);
    }
    assert_in_range(refused, 1, ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lists_expand_in_order),
        cmocka_unit_test(errors_name_the_column),
        cmocka_unit_test(limits_are_exact),
        cmocka_unit_test(random_lists_give_their_names),
        cmocka_unit_test(damaged_lists_give_plain_names_or_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
