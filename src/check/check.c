#include "check/checks.h"

#include <stdlib.h>

static bool run_checks(struct vb_checker *checker, struct vb_error *error)
{
    vb_check_down_links(checker);
    vb_check_link_layers(checker);
    vb_check_link_rates(checker);
    vb_check_against_plan(checker);
    if (!vb_tiers_find(&checker->tiers, &checker->graph, error)) {
        return false;
    }
    vb_check_slots(checker);
    vb_check_switch_rates(checker);
    vb_check_generations(checker);
    vb_check_mtus(checker);
    vb_check_buffers(checker);
    vb_check_rails(checker);
    vb_check_reach(checker);
    vb_check_uplinks(checker);
    vb_check_weak_points(checker);
    vb_check_credit_loops(checker);
    return true;
}

bool vb_check(const struct vb_check_input *input, json_t *report, struct vb_error *error)
{
    struct vb_checker checker = {.input = input,
                                 .given = input->graph,
                                 .graph = vb_copy_graph(input->graph),
                                 .notes = json_array()};
    const bool checked = run_checks(&checker, error);
    json_t *findings = json_array();
    for (const struct vb_finding *finding = checker.findings; finding != NULL;
         finding = finding->next) {
        json_array_append(findings, finding->json);
    }
    json_object_set_new(report, "all_reduce", checked ? vb_measure_costs(&checker) : json_null());
    json_object_set_new(report, "notes", checker.notes);
    json_object_set_new(report, "findings", findings);
    vb_findings_free(checker.findings);
    free(checker.tiers.of);
    free(checker.graph.ports);
    return checked;
}
