#include "cli/commands/commands.h"
#include "cli/results/output.h"
#include "cli/results/results.h"
#include "model/export/export.h"
#include "model/words.h"
#include "plan/bill.h"
#include "plan/order.h"
#include "plan/sheets.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1,
    GPUS_MAX = 1 << 17,
    MANAGEMENT_CABLES_MAX = 64,
};

static const enum vb_option file_options[] = {VB_OPTION_OUTPUT, VB_OPTION_CABLES,
                                              VB_OPTION_DIAGRAM};

static bool read_size(const struct vb_options *options, struct vb_order *order,
                      struct vb_error *error)
{
    const struct vb_system_model *system = vb_system_model(order->system);
    const uint32_t node_gpus = system->gpus * system->domain_hosts;
    const char *nodes = options->value[VB_OPTION_NODES];
    const char *gpus = options->value[VB_OPTION_GPUS];
    uint64_t count = 0;
    if ((nodes == NULL) == (gpus == NULL)) {
        return vb_fail_usage(error, "plan needs either --nodes N or --gpus N");
    }
    if (!(nodes != NULL ? vb_parse_number("--nodes", nodes, 1, GPUS_MAX / node_gpus, &count, error)
                        : vb_parse_number("--gpus", gpus, 1, GPUS_MAX, &count, error))) {
        return false;
    }
    order->nodes = (uint32_t)(nodes != NULL ? count : (count + node_gpus - 1) / node_gpus);
    if (gpus != NULL && count % node_gpus != 0) {
        vb_warn("a %s has %u GPUs, so this plan is for %u", system->name, node_gpus,
                order->nodes * node_gpus);
    }
    return true;
}

static bool read_order(const struct vb_options *options, struct vb_order *order,
                       struct vb_error *error)
{
    const char *const *value = options->value;
    size_t model = VB_NONE;
    uint64_t cables = VB_NONE;
    *order = (struct vb_order){.oversubscription = 1, .hardware = vb_options_fabric(options)};
    if (value[VB_OPTION_SYSTEM] == NULL) {
        return vb_fail_usage(error, "plan needs --system, such as dgx-h100 or dgx-b300");
    }
    const bool read =
        vb_system_model_find(value[VB_OPTION_SYSTEM], &order->system, error) &&
        read_size(options, order, error) &&
        (value[VB_OPTION_SWITCH] == NULL ||
         vb_switch_model_find(value[VB_OPTION_SWITCH], &model, error)) &&
        (value[VB_OPTION_OVERSUBSCRIPTION] == NULL ||
         vb_parse_ratio(value[VB_OPTION_OVERSUBSCRIPTION], &order->oversubscription, error)) &&
        (value[VB_OPTION_MANAGEMENT] == NULL ||
         vb_parse_number("--management", value[VB_OPTION_MANAGEMENT], 0, MANAGEMENT_CABLES_MAX,
                         &cables, error));
    order->switch_model = (uint32_t)model;
    order->management_cables = (uint32_t)cables;
    return read;
}

/* No file may replace another of this run, nor the price list. */
static bool check_paths(const struct vb_options *options, struct vb_error *error)
{
    for (size_t i = 0; i < VB_COUNT(file_options); i++) {
        const char *path = options->value[file_options[i]];
        for (size_t j = i + 1; path != NULL && j <= VB_COUNT(file_options); j++) {
            const enum vb_option other =
                j < VB_COUNT(file_options) ? file_options[j] : VB_OPTION_PRICES;
            if (options->value[other] != NULL && strcmp(path, options->value[other]) == 0) {
                return vb_fail_usage(error, "%s and %s both name '%.200s'",
                                     vb_option_name(file_options[i]), vb_option_name(other), path);
            }
        }
    }
    return true;
}

static bool write_file(enum vb_option option, const char *path, const struct vb_graph *graph,
                       const struct vb_tiers *tiers, struct vb_error *error)
{
    struct vb_output output;
    bool written = true;
    if (!vb_output_open(&output, path, error)) {
        return false;
    }
    if (option == VB_OPTION_OUTPUT) {
        vb_write_yaml(output.stream, graph);
    } else if (option == VB_OPTION_CABLES) {
        vb_write_cabling(output.stream, graph, tiers);
    } else {
        written = vb_write_diagram(output.stream, graph, tiers, error);
    }
    return vb_output_close(&output, error) && written;
}

static bool write_files(const struct vb_options *options, const struct vb_graph *graph,
                        bool *took_stdout, struct vb_error *error)
{
    struct vb_tiers tiers;
    bool written = vb_tiers_find(&tiers, graph, error);
    for (size_t i = 0; written && i < VB_COUNT(file_options); i++) {
        const char *path = options->value[file_options[i]];
        written = path == NULL || write_file(file_options[i], path, graph, &tiers, error);
        *took_stdout |= path != NULL && strcmp(path, "-") == 0;
    }
    free(tiers.of);
    return written;
}

static void print_parts(const json_t *plan)
{
    const bool is_priced = !json_is_null(json_object_get(plan, "cost"));
    char texts[3][VB_AMOUNT_TEXT_MAX];
    size_t index = 0;
    const json_t *part = NULL;
    printf("\n%-26s %-12s %9s%s\n", "part", "for", "count",
           is_priced ? "     price each  watts each" : "");
    json_array_foreach (json_object_get(plan, "parts"), index, part) {
        printf("%-26s %-12s %9s", vb_text_at(part, "part"), vb_text_at(part, "plane"),
               vb_amount_text(json_object_get(part, "count"), texts[0]));
        if (is_priced) {
            printf(" %14s %11s", vb_amount_text(json_object_get(part, "price"), texts[1]),
                   vb_amount_text(json_object_get(part, "watts"), texts[2]));
        }
        putchar('\n');
    }
    if (!is_priced) {
        printf("\nFor cost and power, give your price list with --prices.\n");
        return;
    }
    printf("\nCost: %s\nPower: %s W\n", vb_amount_text(json_object_get(plan, "cost"), texts[0]),
           vb_amount_text(json_object_get(plan, "power"), texts[1]));
    vb_print_unpriced(plan, "");
}

static void print_plan(const json_t *plan)
{
    char texts[2][VB_AMOUNT_TEXT_MAX];
    printf("%s x %s: %s GPUs, rail-optimized on %s, %g:1\n\n%-18s %12s %12s\n",
           vb_amount_text(json_object_get(plan, "nodes"), texts[0]), vb_text_at(plan, "system"),
           vb_amount_text(json_object_get(plan, "gpus"), texts[1]), vb_text_at(plan, "link_layer"),
           vb_number_at(plan, "oversubscription"), "", "compute", "north-south");
    for (const struct vb_result_line *line = vb_plane_lines; line->key != NULL; line++) {
        printf("%-18s %12s %12s\n", line->title,
               vb_amount_text(json_object_get(plan, line->key), texts[0]),
               vb_amount_text(json_object_get(json_object_get(plan, "north_south"), line->key),
                              texts[1]));
    }
    print_parts(plan);
}

static json_t *describe(const struct vb_order *order, const struct vb_graph *graph,
                        const json_t *prices, struct vb_error *error)
{
    json_t *bill = vb_bill_json(graph, prices, error);
    if (bill == NULL) {
        return NULL;
    }
    json_t *plan =
        json_pack("{si ss ss si so}", "version", FORMAT_VERSION, "kind", "plan", "system",
                  vb_system_model(order->system)->name, "nodes", (int)order->nodes,
                  "oversubscription", vb_json_number(order->oversubscription));
    json_object_update(plan, bill);
    json_decref(bill);
    return plan;
}

int vb_command_plan(const struct vb_options *options)
{
    struct vb_order order;
    struct vb_graph graph = {0};
    struct vb_error error;
    json_t *prices = NULL;
    json_t *plan = NULL;
    bool took_stdout = false;
    const bool planned = read_order(options, &order, &error) && check_paths(options, &error) &&
                         vb_result_prices(options, &prices, &error) &&
                         vb_order_build(&order, &graph, &error) &&
                         (plan = describe(&order, &graph, prices, &error)) != NULL &&
                         write_files(options, &graph, &took_stdout, &error) &&
                         vb_result_save_page(options, plan, &graph, NULL, &error);
    if (planned && !took_stdout) {
        vb_result_show(options, plan, print_plan);
    }
    json_decref(plan);
    json_decref(prices);
    vb_graph_free(&graph);
    return planned ? VB_EXIT_OK : vb_error_report(&error);
}
