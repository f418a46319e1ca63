#include "check/check.h"

#include "cli/commands/commands.h"
#include "cli/fabric/running.h"
#include "cli/results/results.h"
#include "daemon/credit_loop.h"
#include "model/words.h"

#include <stdlib.h>
#include <string.h>

enum {
    FORMAT_VERSION = 1,
    ITEMS_SHOWN = 8,
};

/* A running fabric at one moment. */
struct snapshot {
    const struct vb_fabric *fabric;
    struct vb_graph graph; /* Only its ports are ours. */
    bool *flags;
    struct vb_credit_loop loop;
    struct vb_check_live live;
};

static bool take_snapshot(struct snapshot *snapshot, const struct vb_options *options,
                          struct vb_error *error)
{
    char folder[PATH_MAX];
    const struct vb_fabric *fabric = snapshot->fabric = vb_running_open(options, folder, error);
    if (fabric == NULL) {
        return false;
    }
    snapshot->graph = vb_fabric_graph(fabric);
    struct vb_port *ports = snapshot->graph.ports = calloc(fabric->port_count, sizeof *ports);
    bool *link_up = snapshot->flags = calloc(fabric->port_count + fabric->node_count, sizeof(bool));
    if (ports == NULL || link_up == NULL || !vb_credit_loop_find(fabric, &snapshot->loop)) {
        return vb_fail_errno(error, "cannot hold the fabric");
    }
    bool *node_off = link_up + fabric->port_count;
    for (uint32_t port = 0; port < fabric->port_count; port++) {
        const struct vb_port_state *state = vb_port_state(fabric, port);
        ports[port] = *vb_fabric_port(fabric, port);
        link_up[port] = state->physical == VB_LINK_UP;
        node_off[ports[port].node] = vb_node_state(fabric, ports[port].node)->off;
        if (link_up[port] && ports[port].peer != VB_NONE) {
            ports[port].most = state->rate;
        }
    }
    snapshot->live =
        (struct vb_check_live){link_up, node_off, snapshot->loop.ports, snapshot->loop.length};
    return true;
}

static void free_snapshot(struct snapshot *snapshot)
{
    free(snapshot->graph.ports);
    free(snapshot->flags);
    free(snapshot->loop.ports);
    if (snapshot->fabric != NULL) {
        vb_fabric_close(snapshot->fabric);
    }
}

static void print_loss(const json_t *cost)
{
    const double loss = vb_number_at(cost, "all_reduce_loss");
    const double scattered = vb_number_at(cost, "scattered_loss");
    if (loss == 1) {
        printf("100%% of an all-reduce, which cannot run on all hosts\n");
        return;
    }
    printf("%s%.1f%% of an all-reduce's bandwidth", loss < 0.001 ? "under " : "",
           loss < 0.001 ? 0.1 : 100 * loss);
    if (scattered - loss >= 0.001) {
        printf("; %.1f%% with the job's hosts scattered", 100 * scattered);
    }
    putchar('\n');
}

static void print_finding(size_t number, const json_t *finding)
{
    const json_t *items = json_object_get(finding, "items");
    const json_t *cost = json_object_get(finding, "cost");
    const size_t count = json_array_size(items);
    /* An installer works through those against a plan, so they are all shown. */
    const size_t shown = strncmp(vb_text_at(finding, "kind"), "plan-", strlen("plan-")) == 0
                             ? count
                             : vb_min(count, ITEMS_SHOWN);
    printf("%zu. %s (%zu)\n", number, vb_text_at(finding, "title"), count);
    for (size_t i = 0; i < shown; i++) {
        printf("     %s\n", vb_text_at(json_array_get(items, i), "detail"));
    }
    if (shown < count) {
        printf("     and %zu more, which --json lists\n", count - shown);
    }
    printf("   Fix: %s\n", vb_text_at(finding, "fix"));
    if (!json_is_null(cost)) {
        printf("   Cost: ");
        print_loss(cost);
    }
    putchar('\n');
}

static void print_report(const json_t *report)
{
    const json_t *findings = json_object_get(report, "findings");
    const json_t *total = json_object_get(report, "all_reduce");
    const size_t count = json_array_size(findings);
    size_t index = 0;
    const json_t *entry = NULL;
    json_array_foreach (findings, index, entry) {
        print_finding(index + 1, entry);
    }
    json_array_foreach (json_object_get(report, "notes"), index, entry) {
        printf("%s\n", json_string_value(entry));
    }
    printf(count == 0 ? "No findings" : count == 1 ? "%zu finding" : "%zu findings", count);
    printf(" in %s (hosts: %.0f, adapters: %.0f, switches: %.0f).\n", vb_text_at(report, "fabric"),
           vb_number_at(report, "hosts"), vb_number_at(report, "adapters"),
           vb_number_at(report, "switches"));
    if (!json_is_null(total)) {
        printf("A simulated all-reduce has a bus bandwidth of %.1f GB/s, and %.1f GB/s after the "
               "fixes.\n",
               vb_number_at(total, "busbw_GBps"), vb_number_at(total, "mended_busbw_GBps"));
    }
}

static int check(const struct vb_options *options, struct vb_check_input input, const char *name)
{
    const struct vb_graph_choice against = {.fabric = options->value[VB_OPTION_AGAINST]};
    const struct vb_graph *graph = input.graph;
    struct vb_graph plan = {0};
    struct vb_error error;
    int switches = 0;
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        switches += graph->nodes[node].kind == VB_NODE_SWITCH;
    }
    json_t *report = json_pack("{si ss so so si si si}", "version", FORMAT_VERSION, "kind", "check",
                               "fabric", vb_result_name(name), "against",
                               vb_result_name(against.fabric), "hosts", (int)graph->host_count,
                               "adapters", (int)graph->adapter_count, "switches", switches);
    input.plan = against.fabric != NULL ? &plan : NULL;
    const bool checked = (input.plan == NULL || vb_graph_load(&plan, &against, &error)) &&
                         vb_check(&input, report, &error) &&
                         vb_result_save_page(options, report, graph, NULL, &error);
    if (checked) {
        vb_result_show(options, report, print_report);
    }
    const bool is_sound = json_array_size(json_object_get(report, "findings")) == 0;
    json_decref(report);
    vb_graph_free(&plan);
    return !checked ? vb_error_report(&error) : is_sound ? VB_EXIT_OK : VB_EXIT_FAILED;
}

static int check_running(const struct vb_options *options)
{
    static const enum vb_option for_files[] = {VB_OPTION_ADAPTER, VB_OPTION_LINK_LAYER,
                                               VB_OPTION_ROUTING};
    struct snapshot snapshot = {0};
    struct vb_error error;
    for (size_t i = 0; i < VB_COUNT(for_files); i++) {
        if (options->value[for_files[i]] != NULL) {
            vb_fail_usage(&error, "%s needs a FABRIC; a running one is checked as it is",
                          vb_option_name(for_files[i]));
            return vb_error_report(&error);
        }
    }
    const int status =
        take_snapshot(&snapshot, options, &error)
            ? check(options,
                    (struct vb_check_input){.graph = &snapshot.graph, .live = &snapshot.live},
                    snapshot.fabric->name)
            : vb_error_report(&error);
    free_snapshot(&snapshot);
    return status;
}

int vb_command_check(const struct vb_options *options)
{
    struct vb_graph_choice choice = vb_options_fabric(options);
    if (choice.fabric == NULL) {
        return check_running(options);
    }
    const char *routing = options->value[VB_OPTION_ROUTING];
    struct vb_graph graph = {0};
    struct vb_error error;
    size_t engine = VB_ROUTING_MIN_HOP; /* OpenSM's default. */
    choice.keeps_misfits = true;
    const bool loaded = (options->value[VB_OPTION_NAME] == NULL ||
                         vb_fail_usage(&error, "check takes a FABRIC or --name, not both")) &&
                        (routing == NULL || vb_pick("routing engine", routing, vb_listed_name,
                                                    vb_routing_engine_names, &engine, &error)) &&
                        vb_graph_load(&graph, &choice, &error);
    const int status =
        loaded ? check(options,
                       (struct vb_check_input){.graph = &graph,
                                               .engine = (enum vb_routing_engine)engine},
                       choice.fabric)
               : vb_error_report(&error);
    vb_graph_free(&graph);
    return status;
}
