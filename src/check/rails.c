#include "check/rails.h"

#include "check/checks.h"
#include "model/design/builder.h"

#include <stdlib.h>
#include <string.h>

enum {
    FIRST_NAMED = VB_RAILS_MAX * VB_PLANES_MAX
};

static uint32_t port_of(const struct vb_graph *graph, uint32_t adapter)
{
    return graph->nodes[adapter].first_port + 1;
}

static uint32_t usual_adapters_of_host(const struct vb_graph *graph)
{
    uint32_t adapters[VB_HOST_ADAPTERS_MAX + 1] = {0};
    uint32_t usual = 0;
    for (uint32_t host = 0; host < graph->host_count; host++) {
        const uint32_t count = graph->hosts[host].node_count;
        adapters[count] += count;
        usual = adapters[count] > adapters[usual] ? count : usual;
    }
    return usual;
}

/* A host with few adapters among hosts with many is some other kind of server. */
static void classify_adapters(const struct vb_rails *rails)
{
    const struct vb_graph *graph = rails->graph;
    const uint32_t usual = usual_adapters_of_host(graph);
    const char *names[VB_RAIL_CLASSES] = {NULL};
    for (uint32_t index = 0; index < graph->adapter_count; index++) {
        const struct vb_node *node = &graph->nodes[index];
        uint32_t class = FIRST_NAMED;
        if (node->rail != VB_NO_RAIL) {
            rails->of[index] = (uint8_t)(node->rail * VB_PLANES_MAX + node->plane);
        } else if (node->north_south ||
                   2 * graph->hosts[node->host].node_count > vb_max(usual, 2)) {
            while (class < VB_RAIL_CLASSES && names[class] != NULL &&
                   strcmp(names[class], node->name) != 0) {
                class ++;
            }
            rails->of[index] = (uint8_t) class;
            names[class % VB_RAIL_CLASSES] = node->name;
        }
    }
}

static uint8_t class_beyond(const struct vb_rails *rails, uint32_t port)
{
    const uint32_t node = vb_node_beyond(rails->graph, port);
    return node < rails->graph->adapter_count && !rails->graph->nodes[node].north_south
               ? rails->of[node]
               : VB_NO_RAIL;
}

/* Gives how many adapters speak for a rail-optimized fabric, or below zero against one. */
static int classify_leaf(const struct vb_rails *rails, uint32_t leaf)
{
    uint8_t counts[UINT8_MAX + 1] = {0};
    uint8_t commonest = VB_NO_RAIL;
    int total = 0;
    VB_EACH_PORT (port, &rails->graph->nodes[leaf]) {
        const uint8_t class = class_beyond(rails, port);
        if (class != VB_NO_RAIL) {
            total++;
            counts[class]++;
            commonest = counts[class] > counts[commonest] ? class : commonest;
        }
    }
    rails->of[leaf] = 2 * counts[commonest] > total || total == 2 ? commonest : VB_NO_RAIL;
    return 4 * counts[commonest] >= 3 * total ? total : -total;
}

struct vb_rails vb_rails_find(const struct vb_graph *graph)
{
    const struct vb_rails rails = {graph, vb_check_allocate(graph->node_count, 1)};
    int votes = 0;
    memset(rails.of, VB_NO_RAIL, graph->node_count);
    classify_adapters(&rails);
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        votes += graph->nodes[node].kind == VB_NODE_SWITCH ? classify_leaf(&rails, node) : 0;
    }
    if (votes <= 0) {
        memset(rails.of + graph->adapter_count, VB_NO_RAIL,
               graph->node_count - graph->adapter_count);
    }
    return rails;
}

/* The adapter's leaf if that serves some rail, or VB_NONE. */
static uint32_t rail_leaf(const struct vb_rails *rails, uint32_t adapter)
{
    const struct vb_graph *graph = rails->graph;
    const uint32_t leaf = vb_node_beyond(graph, port_of(graph, adapter));
    return leaf != VB_NONE && leaf >= graph->adapter_count && rails->of[leaf] != VB_NO_RAIL &&
                   class_beyond(rails, graph->ports[port_of(graph, adapter)].peer) != VB_NO_RAIL
               ? leaf
               : VB_NONE;
}

static bool is_placed(const struct vb_rails *rails, uint32_t adapter)
{
    const uint32_t leaf = rail_leaf(rails, adapter);
    return leaf != VB_NONE && rails->of[leaf] == rails->of[adapter];
}

static uint32_t leaf_used_by(const struct vb_rails *rails, uint32_t neighbour, uint8_t class)
{
    const struct vb_graph_host *host = &rails->graph->hosts[rails->graph->nodes[neighbour].host];
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        if (rails->of[node] == class && is_placed(rails, node)) {
            return rail_leaf(rails, node);
        }
    }
    return VB_NONE;
}

uint32_t vb_home_leaf(const struct vb_rails *rails, uint32_t adapter)
{
    const struct vb_graph *graph = rails->graph;
    const struct vb_graph_host *host = &graph->hosts[graph->nodes[adapter].host];
    for (uint32_t node = host->first_node; node < host->first_node + host->node_count; node++) {
        const uint32_t leaf = rail_leaf(rails, node);
        if (leaf == VB_NONE) {
            continue;
        }
        VB_EACH_PORT (port, &graph->nodes[leaf]) {
            const uint32_t home =
                class_beyond(rails, port) == VB_NO_RAIL
                    ? VB_NONE
                    : leaf_used_by(rails, vb_node_beyond(graph, port), rails->of[adapter]);
            if (home != VB_NONE) {
                return home;
            }
        }
    }
    return VB_NONE;
}

/* Of the ports that stray adapters hold on its home, the one that it was most likely swapped with;
 * or else a free one. */
static uint32_t right_port(const struct vb_rails *rails, uint32_t adapter, uint32_t home,
                           const bool *taken)
{
    const struct vb_graph *graph = rails->graph;
    uint32_t best = VB_NONE;
    int best_merit = 0;
    VB_EACH_PORT (port, &graph->nodes[home]) {
        const uint32_t holder = vb_node_beyond(graph, port);
        int merit = holder == VB_NONE;
        if (class_beyond(rails, port) != VB_NO_RAIL && !is_placed(rails, holder)) {
            merit = 2 + (rails->of[holder] == rails->of[rail_leaf(rails, adapter)]) +
                    2 * (graph->nodes[holder].host == graph->nodes[adapter].host);
        }
        if (!taken[port] && merit > best_merit) {
            best = port;
            best_merit = merit;
        }
    }
    return best;
}

static const char *class_name(const struct vb_rails *rails, uint32_t leaf,
                              char name[VB_PORT_NAME_MAX])
{
    const unsigned class = rails->of[leaf];
    if (class < FIRST_NAMED) {
        snprintf(name, VB_PORT_NAME_MAX,
                 class % VB_PLANES_MAX == 0 ? "rail %u" : "rail %u in plane %u",
                 class / VB_PLANES_MAX, class % VB_PLANES_MAX);
        return name;
    }
    VB_EACH_PORT (port, &rails->graph->nodes[leaf]) {
        if (class_beyond(rails, port) == class) {
            snprintf(name, VB_PORT_NAME_MAX, "the rail of %s",
                     rails->graph->nodes[vb_node_beyond(rails->graph, port)].name);
        }
    }
    return name;
}

static void report(struct vb_checker *checker, const struct vb_rails *rails, uint32_t adapter,
                   bool *taken)
{
    const struct vb_graph *graph = rails->graph;
    const uint32_t port = port_of(graph, adapter);
    const uint32_t home = vb_home_leaf(rails, adapter);
    const uint32_t right = home != VB_NONE ? right_port(rails, adapter, home, taken) : VB_NONE;
    char served[VB_PORT_NAME_MAX];
    struct vb_finding *finding = vb_finding(checker, "wrong-rail", "Cables on the wrong rail");
    vb_advise(finding,
              "Move each cable to where it belongs; until then its traffic crosses the spines.");
    vb_add_item(finding, "%s goes to %s, which serves %s; it belongs on %s",
                VB_PORT_NAME(graph, port), VB_PORT_NAME(graph, graph->ports[port].peer),
                class_name(rails, rail_leaf(rails, adapter), served),
                right != VB_NONE  ? VB_PORT_NAME(graph, right)
                : home != VB_NONE ? graph->nodes[home].name
                                  : "a leaf of its own rail");
    vb_add_link(finding, graph, port);
    if (right != VB_NONE) {
        taken[right] = true;
        vb_mend_cable(checker, finding, port, right);
    }
}

void vb_check_rails(struct vb_checker *checker)
{
    const struct vb_graph before = vb_copy_graph(&checker->graph);
    const struct vb_rails rails = vb_rails_find(&before);
    bool *taken = vb_check_allocate(before.port_count, sizeof *taken);
    for (uint32_t adapter = 0; adapter < before.adapter_count; adapter++) {
        if (rail_leaf(&rails, adapter) != VB_NONE && !is_placed(&rails, adapter)) {
            report(checker, &rails, adapter, taken);
        }
    }
    /* One that gave way, and has nowhere to go, takes the port that the other left. */
    for (uint32_t adapter = 0; adapter < before.adapter_count; adapter++) {
        const uint32_t port = port_of(&before, adapter);
        uint32_t place = before.ports[port].peer;
        while (place != VB_NONE && checker->graph.ports[port].peer == VB_NONE) {
            if (checker->graph.ports[place].peer == VB_NONE) {
                vb_plug(&checker->graph, port, place);
            } else {
                place = before.ports[checker->graph.ports[place].peer].peer;
            }
        }
    }
    free(taken);
    free(rails.of);
    free(before.ports);
}
