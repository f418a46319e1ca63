/* Damaged workload files: each is refused with its name, or runs alike at both levels. */
#include "../unit/unit.h"

#include "base/random.h"
#include "model/load.h"
#include "sim/sim.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    TEXT_MAX = 512,
    TRIALS = 700
};

struct sample {
    enum vb_workload workload;
    const char *text;
};

static const struct sample samples[] = {
    {VB_FLOWS_FILE, "source,destination,size\n0,1,9KiB\n2,1,70,3us\n3,3,5\n"},
    {VB_FLOWS_FILE,
     "Nodes 4\nConnections 3\nTriggers 2\n0->1 id 1 start 0 size 900 send_done_trigger 1\n"
     "2->3 size 50 trigger 1 recv_done_trigger 2\n1->2 trigger 2 size 10\n"
     "trigger id 1 barrier count 1\ntrigger id 2 multishot\n"},
    {VB_GOAL_FILE,
     "num_ranks 2\nrank 0 { // a\na: calc 10 cpu 1\nb: send 90b to 1 tag 7\nb requires a\n}\n"
     "/* b */ rank 1 {\na: recv 90b from 0 tag 7\nb: send 0b to 1\nb irequires a\n}\n"},
    {VB_RANDOM_FLOWS, "0 0\n100 0.5\n900 1\n"},
};

/* At most three edits, which keeps sizes small enough to run. */
static void damage(char *text, struct vb_random *random)
{
    static const char bytes[] = "0123 \n\r:,{}/*->#abq";
    for (uint64_t edits = 1 + vb_random_below(random, 3); edits > 0; edits--) {
        char *at = text + vb_random_below(random, strlen(text));
        const size_t cut = vb_min(vb_random_below(random, 4), strlen(at) - 1);
        memmove(at + 1, at + cut, strlen(at + cut) + 1);
        *at = bytes[vb_random_below(random, sizeof bytes - 1)];
    }
}

/* Such a file is more often sound, and then means something else. */
static void renumber(char *text, struct vb_random *random)
{
    for (char *at = text; (at = strpbrk(at, "0123")) != NULL; at++) {
        *at = vb_random_below(random, 8) == 0 ? (char)('0' + vb_random_below(random, 4)) : *at;
    }
}

/* True when it ran. */
static bool try_file(const struct vb_graph *graph, enum vb_workload workload, const char *path)
{
    struct vb_sim_request request = {.jobs = {{.workload = workload, .file = path}},
                                     .job_count = 1,
                                     .settings.memory_bytes = 1 << 30};
    struct vb_sim_result packets;
    struct vb_sim_result flows;
    struct vb_error error;
    if (!vb_sim_run(graph, &request, &packets, &error)) {
        assert_int_equal(error.status, VB_EXIT_USAGE);
        assert_non_null(strstr(error.message, path));
        return false;
    }
    request.settings.level = VB_FLOW_LEVEL;
    assert_true(vb_sim_run(graph, &request, &flows, &error));
    assert_int_equal(packets.failure[0] == '\0', flows.failure[0] == '\0');
    assert_int_equal(packets.counts[VB_SIM_BYTES_DELIVERED], flows.counts[VB_SIM_BYTES_DELIVERED]);
    vb_sim_result_free(&packets);
    vb_sim_result_free(&flows);
    return true;
}

static void damaged_files_are_refused_or_run(VB_UNUSED void **state)
{
    struct vb_graph graph;
    struct vb_error error;
    char path[32];
    const int file = memfd_create("workload", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", file);
    assert_true(vb_graph_load(&graph, &(struct vb_graph_choice){.fabric = "star:4"}, &error));
    for (const struct sample *sample = samples; sample < samples + VB_COUNT(samples); sample++) {
        struct vb_random random = {1};
        unsigned runs = 0;
        for (unsigned trial = 0; trial < TRIALS; trial++) {
            char text[TEXT_MAX];
            snprintf(text, sizeof text, "%s", sample->text);
            (trial % 2 == 0 ? damage : renumber)(text, &random);
            assert_int_equal(ftruncate(file, 0), 0);
            assert_int_equal(pwrite(file, text, strlen(text), 0), strlen(text));
            runs += try_file(&graph, sample->workload, path);
        }
        assert_in_range(runs, TRIALS / 10, TRIALS * 9 / 10);
    }
    vb_graph_free(&graph);
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(damaged_files_are_refused_or_run)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
