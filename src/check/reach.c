/* Hosts and adapters that cannot reach their peers. Separate planes, and rails with no spine
 * between them, are parts of their own by design. */
#include "check/checks.h"
#include "check/rails.h"
#include "check/sets.h"

#include <stdlib.h>

struct reach {
    struct vb_checker *checker;
    uint32_t *parts;
    struct vb_rails rails;
    uint32_t main_part;
    /* The part that most adapters of a class are in, or VB_NONE. */
    uint32_t usual_parts[VB_RAIL_CLASSES];
};

static uint32_t part_beyond(const struct reach *reach, uint32_t port)
{
    const uint32_t next = vb_node_beyond(&reach->checker->graph, port);
    return next == VB_NONE ? VB_NONE : vb_set_of(reach->parts, next);
}

static bool is_in_part(const struct reach *reach, uint32_t adapter, uint32_t part)
{
    bool is_in = false;
    VB_EACH_PORT (port, &reach->checker->graph.nodes[adapter]) {
        is_in |= part != VB_NONE && part_beyond(reach, port) == part;
    }
    return is_in;
}

/* The part with the most of one class of adapters, if that is more than have no cable. With
 * VB_NO_RAIL, the one with the most compute adapters. */
static uint32_t fullest_part(const struct reach *reach, uint8_t class)
{
    const struct vb_graph *graph = &reach->checker->graph;
    uint32_t *counts = vb_check_allocate(graph->node_count, sizeof *counts);
    uint32_t fullest = graph->node_count;
    uint32_t uncabled = 0;
    for (uint32_t node = 0; node < graph->adapter_count; node++) {
        if (class == VB_NO_RAIL ? graph->nodes[node].north_south : reach->rails.of[node] != class) {
            continue;
        }
        const uint32_t part = vb_set_of(reach->parts, node);
        if (!is_in_part(reach, node, part)) {
            uncabled += class != VB_NO_RAIL;
        } else if (++counts[part] > counts[fullest]) {
            fullest = part;
        }
    }
    fullest = counts[fullest] > 0 && counts[fullest] >= uncabled ? fullest : VB_NONE;
    free(counts);
    return fullest;
}

static bool is_connected(const struct reach *reach, uint32_t adapter)
{
    const uint8_t class = reach->rails.of[adapter];
    return is_in_part(reach, adapter, reach->main_part) ||
           (class != VB_NO_RAIL && is_in_part(reach, adapter, reach->usual_parts[class]));
}

static void describe(const struct vb_graph *graph, struct vb_finding *finding, const char *name,
                     uint32_t adapter)
{
    const uint32_t port = graph->nodes[adapter].first_port + 1;
    if (graph->ports[port].peer == VB_NONE) {
        vb_add_item(finding, "%s has no cable", name);
    } else {
        vb_add_item(finding, "%s goes to %s, which has no way to the rest", name,
                    VB_PORT_NAME(graph, graph->ports[port].peer));
    }
}

/* The mended fabric does without it, so that the other faults can still be measured. */
static void report_host(const struct reach *reach, struct vb_graph_host *host)
{
    struct vb_graph *graph = &reach->checker->graph;
    struct vb_finding *finding =
        vb_finding(reach->checker, "unreachable-host", "Unreachable hosts");
    finding->effect = VB_STOPS_JOBS;
    vb_advise(finding, "Cable each host, or its switch, to the rest of the fabric.");
    describe(graph, finding, host->name, host->first_node);
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        vb_add_link(finding, graph, graph->nodes[node].first_port + 1);
        graph->nodes[node].north_south = true;
    }
    host->system = VB_NO_SYSTEM;
}

static void report_adapter(const struct reach *reach, uint32_t adapter)
{
    struct vb_graph *graph = &reach->checker->graph;
    const uint32_t port = graph->nodes[adapter].first_port + 1;
    const bool is_cabled = graph->ports[port].peer != VB_NONE;
    struct vb_finding *finding =
        vb_finding(reach->checker, "unreachable-adapter", "Unreachable adapters%s",
                   is_cabled ? ", on a switch that is cut off" : ", without a cable");
    vb_advise(finding, "Cable %s as on the other hosts.",
              is_cabled ? "the switch's uplinks" : "each");
    describe(graph, finding, VB_PORT_NAME(graph, port), adapter);
    vb_add_link(finding, graph, port);
    if (is_cabled && !graph->nodes[adapter].north_south) {
        finding->effect = VB_STOPS_JOBS;
        vb_plug(graph, port, VB_NONE);
    }
    const uint32_t home = is_cabled ? VB_NONE : vb_home_leaf(&reach->rails, adapter);
    if (home != VB_NONE && vb_free_port(graph, home) != VB_NONE) {
        vb_mend_cable(reach->checker, finding, port, vb_free_port(graph, home));
    }
}

static void check_host(const struct reach *reach, struct vb_graph_host *host)
{
    const struct vb_graph *graph = &reach->checker->graph;
    const uint32_t end = host->first_node + host->node_count;
    bool is_reached[2] = {false, false}; /* By compute adapters, and by north-south ones. */
    bool computes = false;
    for (uint32_t node = host->first_node; node < end; node++) {
        is_reached[graph->nodes[node].north_south] |= is_connected(reach, node);
        computes |= !graph->nodes[node].north_south;
    }
    if (!is_reached[!computes]) {
        report_host(reach, host);
        return;
    }
    for (uint32_t node = host->first_node; node < end; node++) {
        const uint8_t class = reach->rails.of[node];
        if (class != VB_NO_RAIL && reach->usual_parts[class] != VB_NONE &&
            !is_connected(reach, node)) {
            report_adapter(reach, node);
        }
    }
}

void vb_check_reach(struct vb_checker *checker)
{
    struct vb_graph *graph = &checker->graph;
    struct reach reach = {
        .checker = checker, .parts = vb_connected_parts(graph), .rails = vb_rails_find(graph)};
    bool is_used[UINT8_MAX + 1] = {false};
    for (uint32_t node = 0; node < graph->adapter_count; node++) {
        is_used[reach.rails.of[node]] = true;
    }
    reach.main_part = fullest_part(&reach, VB_NO_RAIL);
    for (uint8_t class = 0; class < VB_RAIL_CLASSES; class ++) {
        reach.usual_parts[class] = is_used[class] ? fullest_part(&reach, class) : VB_NONE;
    }
    for (uint32_t host = 0; host < graph->host_count; host++) {
        check_host(&reach, &graph->hosts[host]);
    }
    free(reach.rails.of);
    free(reach.parts);
}
