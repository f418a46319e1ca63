/* Switches that are slower than what is cabled below them. */
#include "check/checks.h"

#include <stdlib.h>

static struct vb_link_rate rate_beyond(const struct vb_graph *graph, uint32_t port)
{
    return graph->ports[graph->ports[port].peer].supported;
}

static bool is_outrun(const struct vb_graph *graph, uint32_t port)
{
    return vb_link_data_bps(rate_beyond(graph, port)) >
           vb_link_data_bps(graph->ports[port].supported);
}

static void advise_replacement(const struct vb_graph *graph, struct vb_finding *finding,
                               uint32_t node, struct vb_link_rate wanted)
{
    const char *devices = vb_list_device(finding, graph->nodes[node].name);
    const struct vb_switch_model *own = vb_switch_model(graph->nodes[node].model);
    if (graph->nodes[node].device_id == own->device_id &&
        vb_link_data_bps((struct vb_link_rate){own->fastest, own->lanes}) >=
            vb_link_data_bps(wanted)) {
        vb_advise(finding, "Run the ports of %s at %g Gb/s: not split, and not limited.", devices,
                  vb_gbps(wanted));
    } else {
        vb_advise(finding, "Replace %s with a model that has %g Gb/s ports, such as %s.", devices,
                  vb_gbps(wanted),
                  vb_switch_model(vb_switch_model_for(graph->link_layer, wanted.speed))->name);
    }
}

static void report_port(const struct vb_graph *graph, struct vb_finding *finding, uint32_t port)
{
    const struct vb_port *end = &graph->ports[port];
    vb_add_item(finding, "%s can do %g Gb/s, but %s (%s) only %g", VB_PORT_NAME(graph, end->peer),
                vb_gbps(rate_beyond(graph, port)), VB_PORT_NAME(graph, port),
                VB_MODEL_NAME(&graph->nodes[end->node]), vb_gbps(end->supported));
    vb_add_link(finding, graph, end->peer);
}

static struct vb_finding *check_leaf(struct vb_checker *checker, uint32_t node)
{
    const struct vb_graph *graph = &checker->graph;
    const struct vb_link_rate own = graph->ports[graph->nodes[node].first_port].supported;
    struct vb_link_rate fastest = own;
    VB_EACH_PORT (port, &graph->nodes[node]) {
        if (vb_node_beyond(graph, port) < graph->adapter_count &&
            vb_gbps(rate_beyond(graph, port)) > vb_gbps(fastest)) {
            fastest = rate_beyond(graph, port);
        }
    }
    if (vb_gbps(fastest) == vb_gbps(own)) {
        return NULL;
    }
    struct vb_finding *finding = vb_finding(
        checker, "slow-port", "%gG adapters on %gG switch ports", vb_gbps(fastest), vb_gbps(own));
    VB_EACH_PORT (port, &graph->nodes[node]) {
        if (vb_node_beyond(graph, port) < graph->adapter_count && is_outrun(graph, port)) {
            report_port(graph, finding, port);
        }
    }
    advise_replacement(graph, finding, node, fastest);
    vb_mend_rate(checker, finding, node, fastest);
    return finding;
}

static bool comes_from_below(const struct vb_checker *checker, uint32_t port)
{
    const uint8_t tier = vb_tier_beyond(&checker->tiers, &checker->graph, port);
    return tier != 0 && tier < checker->tiers.of[checker->graph.ports[port].node];
}

/* A port toward a faster switch below, provided that most of those below are faster; or VB_NONE. */
static uint32_t outrun_port(const struct vb_checker *checker, uint32_t node)
{
    uint32_t example = VB_NONE;
    int balance = 0;
    VB_EACH_PORT (port, &checker->graph.nodes[node]) {
        if (comes_from_below(checker, port)) {
            example = is_outrun(&checker->graph, port) ? port : example;
            balance += is_outrun(&checker->graph, port) ? 1 : -1;
        }
    }
    return balance > 0 ? example : VB_NONE;
}

/* Where those below were themselves too slow, this one joins their finding. */
static struct vb_finding *check_upper(struct vb_checker *checker, uint32_t node,
                                      struct vb_finding **causes)
{
    const struct vb_graph *graph = &checker->graph;
    const uint32_t example = outrun_port(checker, node);
    if (example == VB_NONE) {
        return NULL;
    }
    const struct vb_link_rate wanted = rate_beyond(graph, example);
    struct vb_finding *finding = causes[vb_node_beyond(graph, example)];
    if (finding == NULL) {
        finding = vb_finding(checker, "slow-switch", "%gG uplinks on %gG switch ports",
                             vb_gbps(wanted), vb_gbps(graph->ports[example].supported));
        VB_EACH_PORT (port, &graph->nodes[node]) {
            if (comes_from_below(checker, port) && is_outrun(graph, port)) {
                report_port(graph, finding, port);
            }
        }
    }
    advise_replacement(graph, finding, node, wanted);
    vb_mend_rate(checker, finding, node, wanted);
    return finding;
}

void vb_check_switch_rates(struct vb_checker *checker)
{
    const struct vb_graph *graph = &checker->graph;
    struct vb_finding **causes = vb_check_allocate(graph->node_count, sizeof(struct vb_finding *));
    for (unsigned tier = 1; tier <= checker->tiers.top; tier++) {
        for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
            if (checker->tiers.of[node] == tier) {
                causes[node] = check_upper(checker, node, causes);
                causes[node] = causes[node] != NULL ? causes[node] : check_leaf(checker, node);
            }
        }
    }
    free(causes);
}
