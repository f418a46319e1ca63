#include "cli/results/results.h"

#include "cli/results/html.h"
#include "plan/prices.h"

const struct vb_result_line vb_plane_lines[] = {
    {"adapters", "adapters"},
    {"leaf switches", "leaf_switches"},
    {"spine switches", "spine_switches"},
    {"core switches", "core_switches"},
    {"cables", "cables"},
    {"  host to leaf", "host_cables"},
    {"  leaf to spine", "leaf_spine_cables"},
    {"  spine to core", "spine_core_cables"},
    {"transceivers", "transceivers"},
    {"bisection, Gb/s", "bisection_Gbps"},
    {NULL, NULL},
};

void vb_result_show(const struct vb_options *options, const json_t *result,
                    vb_result_printer *print)
{
    if (options->value[VB_OPTION_JSON] != NULL) {
        json_dumpf(result, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        print(result);
    }
}

bool vb_result_save_page(const struct vb_options *options, json_t *result,
                         const struct vb_graph *graph, const struct vb_graph *second,
                         struct vb_error *error)
{
    const char *const *value = options->value;
    const char *const others[] = {options->operands[0],    options->operands[1],
                                  value[VB_OPTION_FABRIC], value[VB_OPTION_AGAINST],
                                  value[VB_OPTION_PRICES], value[VB_OPTION_OUTPUT],
                                  value[VB_OPTION_CABLES], value[VB_OPTION_DIAGRAM]};
    const struct vb_page page = {
        .kind = vb_text_at(result, "kind"), .result = result, .graphs = {graph, second}};
    return vb_html_save(value[VB_OPTION_HTML], &page, others, VB_COUNT(others), error);
}

bool vb_result_prices(const struct vb_options *options, json_t **prices, struct vb_error *error)
{
    const char *path = options->value[VB_OPTION_PRICES];
    *prices = path != NULL ? vb_prices_load(path, error) : NULL;
    return path == NULL || *prices != NULL;
}

json_t *vb_result_name(const char *path)
{
    return path != NULL ? vb_text_json(path) : json_null();
}

void vb_print_unpriced(const json_t *bill, const char *prefix)
{
    static const char *const totals[] = {"cost", "power"};
    for (size_t i = 0; i < VB_COUNT(totals); i++) {
        const json_t *missing = json_object_get(json_object_get(bill, totals[i]), "missing");
        if (json_array_size(missing) == 0) {
            continue;
        }
        printf("%sThe %s leaves out what the price list lacks:", prefix, totals[i]);
        for (size_t part = 0; part < json_array_size(missing); part++) {
            printf("%s %s", part > 0 ? "," : "", json_string_value(json_array_get(missing, part)));
        }
        putchar('\n');
    }
}
