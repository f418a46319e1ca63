#include "check/check.h"
#include "cli/commands/commands.h"
#include "cli/results/results.h"
#include "model/words.h"
#include "plan/bill.h"
#include "plan/contest.h"
#include "sim/core/memory.h"

#include <string.h>

enum {
    FORMAT_VERSION = 1,
    WORKLOADS_MAX = 16,
    /* Its work grows with the square of the ranks. */
    USUAL_ALL_TO_ALL_RANKS_MAX = 2048,
};

struct contests {
    enum vb_workload workloads[WORKLOADS_MAX];
    size_t count;
    uint64_t bytes;
    size_t level;
};

/* Those that need nothing but a size. */
static const enum vb_workload offered[] = {VB_ALL_REDUCE, VB_ALL_GATHER, VB_REDUCE_SCATTER,
                                           VB_BROADCAST,  VB_ALL_TO_ALL, VB_PERMUTATION,
                                           VB_INCAST};

static const char *offered_name(VB_UNUSED const void *choices, size_t index)
{
    return index < VB_COUNT(offered) ? vb_workload_names[offered[index]] : NULL;
}

static bool read_workloads(const char *list, struct contests *contests, struct vb_error *error)
{
    do {
        char name[104];
        size_t index = 0;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(list, ","), list);
        if (contests->count == WORKLOADS_MAX) {
            return vb_fail_usage(error, "--workload takes at most %d", WORKLOADS_MAX);
        }
        if (!vb_pick("workload", name, offered_name, NULL, &index, error)) {
            return false;
        }
        contests->workloads[contests->count++] = offered[index];
        list += strcspn(list, ",");
    } while (*list++ == ',');
    return true;
}

static bool read_contests(const struct vb_options *options, uint32_t ranks,
                          struct contests *contests, struct vb_error *error)
{
    const char *list = options->value[VB_OPTION_WORKLOAD];
    const char *size = options->value[VB_OPTION_SIZE];
    const char *level = options->value[VB_OPTION_LEVEL];
    *contests = (struct contests){.bytes = 1 << 30, .level = VB_FLOW_LEVEL};
    if (list == NULL) {
        list = ranks <= USUAL_ALL_TO_ALL_RANKS_MAX ? "all-reduce,all-gather,all-to-all,permutation"
                                                   : "all-reduce,all-gather,permutation";
    }
    return read_workloads(list, contests, error) &&
           (size == NULL || vb_parse_size(size, &contests->bytes, error)) &&
           (contests->bytes > 0 || vb_fail_usage(error, "--size is at least one byte")) &&
           (level == NULL ||
            vb_pick("level", level, vb_listed_name, vb_level_names, &contests->level, error));
}

static bool add_design(json_t *designs, const char *name, const struct vb_graph *graph,
                       const json_t *prices, struct vb_error *error)
{
    const struct vb_check_input input = {.graph = graph, .engine = VB_ROUTING_MIN_HOP};
    json_t *report = json_object();
    json_t *bill = vb_check(&input, report, error) ? vb_bill_json(graph, prices, error) : NULL;
    json_t *design = json_pack("{so si}", "fabric", vb_result_name(name), "findings",
                               (int)json_array_size(json_object_get(report, "findings")));
    const bool added = json_object_update(design, bill) == 0;
    json_array_append_new(designs, design);
    json_decref(bill);
    json_decref(report);
    return added;
}

static void print_pair(const char *title, const json_t *pair, const char *plane, const char *key)
{
    printf("%-28s", title);
    for (size_t side = 0; side < 2; side++) {
        const json_t *object = json_array_get(pair, side);
        const json_t *value =
            json_object_get(plane != NULL ? json_object_get(object, plane) : object, key);
        char text[VB_AMOUNT_TEXT_MAX];
        printf(" %22s",
               json_is_string(value) ? json_string_value(value) : vb_amount_text(value, text));
    }
    putchar('\n');
}

static void print_designs(const json_t *designs)
{
    const json_t *first = json_array_get(designs, 0);
    const json_t *second = json_array_get(designs, 1);
    printf("A: %s\nB: %s\n\n%-28s %22s %22s\n", vb_text_at(first, "fabric"),
           vb_text_at(second, "fabric"), "", "A", "B");
    print_pair("link layer", designs, NULL, "link_layer");
    print_pair("hosts", designs, NULL, "hosts");
    print_pair("GPUs", designs, NULL, "gpus");
    for (const struct vb_result_line *line = vb_plane_lines; line->key != NULL; line++) {
        print_pair(line->title, designs, NULL, line->key);
    }
    print_pair("north-south adapters", designs, "north_south", "adapters");
    print_pair("findings of `check`", designs, NULL, "findings");
    if (!json_is_null(json_object_get(first, "cost"))) {
        print_pair("cost", designs, NULL, "cost");
        print_pair("power, W", designs, NULL, "power");
        vb_print_unpriced(first, "A: ");
        vb_print_unpriced(second, "B: ");
    }
}

static void print_contest(const json_t *contest)
{
    const json_t *results = json_object_get(contest, "results");
    char size[VB_SIZE_TEXT_MAX];
    printf("\n%s of %s", vb_text_at(contest, "workload"),
           vb_size_text(vb_number_at(contest, "bytes"), size));
    if (!json_is_null(json_object_get(contest, "speedup"))) {
        printf(": B is %.2f times as fast as A", vb_number_at(contest, "speedup"));
    }
    putchar('\n');
    print_pair("  ranks", results, NULL, "ranks");
    print_pair("  time, us", results, NULL, "time_us");
    if (!json_is_null(json_object_get(json_array_get(results, 0), "busbw_GBps"))) {
        print_pair("  bus bandwidth, GB/s", results, NULL, "busbw_GBps");
    }
    print_pair("  bottleneck", results, NULL, "bottleneck");
    for (size_t side = 0; side < 2; side++) {
        const char *failure = vb_text_at(json_array_get(results, side), "failure");
        if (failure != NULL) {
            printf("  %c failed: %s\n", (int)('A' + side), failure);
        }
    }
}

static void print_comparison(const json_t *comparison)
{
    size_t index = 0;
    const json_t *contest = NULL;
    print_designs(json_object_get(comparison, "designs"));
    json_array_foreach (json_object_get(comparison, "workloads"), index, contest) {
        print_contest(contest);
    }
}

static int compare(const struct vb_options *options, const struct vb_graph graphs[2],
                   const json_t *prices)
{
    struct contests contests;
    struct vb_error error;
    json_t *designs = json_array();
    json_t *workloads = json_array();
    json_t *comparison = json_pack("{si ss so so}", "version", FORMAT_VERSION, "kind", "compare",
                                   "designs", designs, "workloads", workloads);
    const bool is_ready = read_contests(options, vb_contest_ranks(graphs), &contests, &error) &&
                          add_design(designs, options->operands[0], &graphs[0], prices, &error) &&
                          add_design(designs, options->operands[1], &graphs[1], prices, &error);
    bool has_failed = false;
    for (size_t i = 0; is_ready && i < contests.count; i++) {
        const struct vb_sim_job job = {.workload = contests.workloads[i], .bytes = contests.bytes};
        json_t *contest = vb_contest_json(graphs, job, (enum vb_level)contests.level);
        has_failed |= json_is_null(json_object_get(contest, "speedup"));
        json_array_append_new(workloads, contest);
    }
    if (is_ready) {
        vb_result_show(options, comparison, print_comparison);
    }
    const bool is_saved =
        is_ready && vb_result_save_page(options, comparison, &graphs[0], &graphs[1], &error);
    json_decref(comparison);
    return !is_saved ? vb_error_report(&error) : has_failed ? VB_EXIT_FAILED : VB_EXIT_OK;
}

int vb_command_compare(const struct vb_options *options)
{
    struct vb_graph graphs[2] = {{0}};
    struct vb_error error;
    json_t *prices = NULL;
    bool loaded =
        (options->operands[1] != NULL ||
         vb_fail_usage(&error, "compare needs two fabrics, such as dgx-h100:32 and a.yaml")) &&
        vb_result_prices(options, &prices, &error);
    for (size_t side = 0; loaded && side < VB_COUNT(graphs); side++) {
        loaded = vb_graph_load(
            &graphs[side], &(struct vb_graph_choice){.fabric = options->operands[side]}, &error);
    }
    const int status = loaded ? compare(options, graphs, prices) : vb_error_report(&error);
    vb_graph_free(&graphs[0]);
    vb_graph_free(&graphs[1]);
    json_decref(prices);
    return status;
}
