/* `sharp-member NAME RANK SIZE TIMEOUT_US STEP...` joins a group and takes the steps, each a word
 * and its argument. A failure prints its errno's name and the library's message. */
#include "require.h"

#include <verbena/sharp.h>

#include <errno.h>
#include <string.h>
#include <unistd.h>

#define MOST_WORDS (1 << 20)

static struct vb_sharp_group *group;
static uint32_t rank;
static uint32_t size;
static uint32_t input[MOST_WORDS];
static uint32_t output[MOST_WORDS];

static void check(int code)
{
    if (code != 0) {
        printf("%s: %s\n", strerrorname_np(code), vb_sharp_error());
        exit(1);
    }
}

static size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

static void fill(size_t count, uint32_t salt)
{
    for (size_t index = 0; index < count; index++) {
        input[index] = (rank + 1) * (uint32_t)(index + salt);
    }
}

static void check_multiples(const uint32_t *words, size_t count, uint32_t salt, uint32_t factor)
{
    for (size_t index = 0; index < count; index++) {
        REQUIRE(words[index] == factor * (uint32_t)(index + salt));
    }
}

static void sum_words(size_t count, uint32_t salt, uint32_t *into)
{
    fill(count, salt);
    check(vb_sharp_allreduce(group, input, into, count, VB_SHARP_UINT32, VB_SHARP_SUM));
    check_multiples(into, count, salt, size * (size + 1) / 2);
}

static void sum(const char *count)
{
    sum_words(number(count), 1, output);
}

static void add(const char *text)
{
    double value = strtod(text, NULL);
    check(vb_sharp_allreduce(group, &value, &value, 1, VB_SHARP_FP64, VB_SHARP_SUM));
    printf("%a\n", value);
}

static void broadcast_words(size_t count, uint32_t root)
{
    fill(count, root);
    check(vb_sharp_broadcast(group, input, count * sizeof *input, root));
    check_multiples(input, count, root, root + 1);
}

static void broadcast(const char *count)
{
    broadcast_words(number(count), size - 1);
}

/* Each member leaves a file before the barrier, and finds all of them after it. */
static void barrier(const char *prefix)
{
    char path[256];
    snprintf(path, sizeof path, "%s%u", prefix, rank);
    REQUIRE(symlink("here", path) == 0);
    check(vb_sharp_barrier(group));
    for (uint32_t other = 0; other < size; other++) {
        snprintf(path, sizeof path, "%s%u", prefix, other);
        REQUIRE(readlink(path, (char[8]){0}, 8) > 0);
    }
}

static void overlap(const char *text)
{
    const size_t count = number(text);
    uint64_t tickets[VB_SHARP_MAX_STARTED];
    fill(count * VB_SHARP_MAX_STARTED, 0);
    for (size_t at = 0; at < VB_SHARP_MAX_STARTED; at++) {
        check(vb_sharp_start_allreduce(group, input + at * count, output + at * count, count,
                                       VB_SHARP_INT32, at % 2 ? VB_SHARP_MIN : VB_SHARP_MAX,
                                       &tickets[at]));
    }
    REQUIRE(vb_sharp_barrier(group) == EAGAIN);
    for (size_t at = VB_SHARP_MAX_STARTED; at-- > 0;) {
        check(vb_sharp_wait(group, tickets[at], VB_SHARP_FOREVER));
        check_multiples(output + at * count, count, at * count, at % 2 ? 1 : size);
    }
}

/* Every length up to `most` that is near a power of two, with a guard after it. */
static void lengths(const char *most)
{
    for (size_t power = 1; power <= number(most); power *= 2) {
        for (size_t count = power - 1; count <= power + 1; count++) {
            output[count] = 7;
            sum_words(count, count, count % 2 ? input : output);
            REQUIRE(output[count] == 7);
        }
        broadcast_words(power + 1, __builtin_ctzl(power) % size);
    }
}

static void misuse(const char *text)
{
    const size_t count = number(text);
    REQUIRE(vb_sharp_allreduce(group, input, output, count, 12, VB_SHARP_SUM) == EINVAL);
    REQUIRE(vb_sharp_allreduce(group, input, output, count, VB_SHARP_FP32, 3) == EINVAL);
    REQUIRE(vb_sharp_allreduce(group, NULL, output, count, VB_SHARP_FP32, VB_SHARP_SUM) == EINVAL);
    REQUIRE(vb_sharp_allreduce(group, input, input + 1, count, VB_SHARP_FP32, 0) == EINVAL);
    REQUIRE(vb_sharp_allreduce(group, input, input, SIZE_MAX / 2, VB_SHARP_FP32, 0) == EINVAL);
    REQUIRE(vb_sharp_broadcast(group, input, count, size) == EINVAL);
    REQUIRE(vb_sharp_wait(group, UINT64_MAX, 0) == EINVAL);
}

/* Goes on until rank 0 sees the file. */
static void until(const char *path)
{
    for (uint32_t round = 0;; round++) {
        uint8_t is_over = access(path, F_OK) == 0;
        sum_words(round * 7919 % 100000, round, output);
        check(vb_sharp_broadcast(group, &is_over, 1, 0));
        if (is_over) {
            return;
        }
        if (round % 8 == 0) {
            puts("round");
        }
    }
}

static void await_file(const char *path)
{
    puts("waiting");
    while (access(path, F_OK) != 0) {
        usleep(1000);
    }
}

/* Its child outlives it, until the file is there. */
static void orphan(const char *path)
{
    if (fork() == 0) {
        await_file(path);
    }
    _exit(0);
}

static void timeout(const char *microseconds)
{
    vb_sharp_set_timeout(group, (int64_t)number(microseconds));
}

static const struct {
    const char *word;
    void (*take)(const char *argument);
} steps[] = {{"sum", sum},         {"add", add},          {"broadcast", broadcast},
             {"barrier", barrier}, {"overlap", overlap},  {"lengths", lengths},
             {"misuse", misuse},   {"await", await_file}, {"until", until},
             {"orphan", orphan},   {"timeout", timeout}};

int main(int argc, char **argv)
{
    REQUIRE(argc >= 5 && argc % 2 == 1);
    setlinebuf(stdout);
    rank = number(argv[2]);
    size = number(argv[3]);
    check(vb_sharp_probe(getenv("ADAPTER")));
    check(vb_sharp_join(argv[1], rank, size, getenv("ADAPTER"), strtol(argv[4], NULL, 10), &group));
    for (char **word = argv + 5; *word != NULL; word += 2) {
        size_t step = 0;
        while (strcmp(*word, steps[step].word) != 0) {
            REQUIRE(++step < sizeof steps / sizeof *steps);
        }
        steps[step].take(word[1]);
    }
    vb_sharp_leave(group);
    return 0;
}
