#include "plan/tiers.h"

#include <stdlib.h>

struct search {
    const struct vb_graph *graph;
    uint8_t *tier;
    uint32_t *hosts;
    uint32_t *queue;
    uint32_t *seen_by; /* By node: the last switch whose neighbours were marked, plus one. */
};

uint32_t vb_hosts_on(const struct vb_graph *graph, uint32_t node)
{
    uint32_t hosts = 0;
    VB_EACH_PORT (port, &graph->nodes[node]) {
        hosts += vb_node_beyond(graph, port) < graph->adapter_count;
    }
    return hosts;
}

/* A switch between two others that have far more hosts is a spine with a management server. */
static bool is_leaf(const struct search *search, uint32_t node)
{
    uint32_t fuller = VB_NONE;
    VB_EACH_PORT (port, &search->graph->nodes[node]) {
        const uint32_t next = vb_node_beyond(search->graph, port);
        if (next != VB_NONE && next != fuller && search->hosts[next] > 2 * search->hosts[node]) {
            if (fuller != VB_NONE) {
                return false;
            }
            fuller = next;
        }
    }
    return search->hosts[node] > 0;
}

static bool is_switch(const struct vb_graph *graph, uint32_t node)
{
    return node != VB_NONE && graph->nodes[node].kind == VB_NODE_SWITCH;
}

static void climb(const struct search *search)
{
    const struct vb_graph *graph = search->graph;
    uint32_t count = 0;
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (is_switch(graph, node) && is_leaf(search, node)) {
            search->tier[node] = 1;
            search->queue[count++] = node;
        }
    }
    for (uint32_t done = 0; done < count; done++) {
        const uint32_t node = search->queue[done];
        VB_EACH_PORT (port, &graph->nodes[node]) {
            const uint32_t next = vb_node_beyond(graph, port);
            if (is_switch(graph, next) && search->tier[next] == 0) {
                search->tier[next] = (uint8_t)vb_min(search->tier[node] + 1, UINT8_MAX - 1);
                search->queue[count++] = next;
            }
        }
    }
}

/* Whether every switch next to `node` is also next to `leaf`. */
static bool covers(const struct search *search, uint32_t leaf, uint32_t node)
{
    const struct vb_graph *graph = search->graph;
    VB_EACH_PORT (port, &graph->nodes[leaf]) {
        if (is_switch(graph, vb_node_beyond(graph, port))) {
            search->seen_by[vb_node_beyond(graph, port)] = leaf + 1;
        }
    }
    VB_EACH_PORT (port, &graph->nodes[node]) {
        const uint32_t next = vb_node_beyond(graph, port);
        if (is_switch(graph, next) && search->seen_by[next] != leaf + 1) {
            return false;
        }
    }
    return true;
}

static uint32_t first_neighbour(const struct search *search, uint32_t node, uint8_t tier)
{
    VB_EACH_PORT (port, &search->graph->nodes[node]) {
        const uint32_t next = vb_node_beyond(search->graph, port);
        if (next != VB_NONE && search->tier[next] == tier) {
            return next;
        }
    }
    return VB_NONE;
}

/* A core joins the spines of several pods; an empty leaf has only those of one. */
static bool is_empty_leaf(const struct search *search, uint32_t node)
{
    const uint32_t spine = search->tier[node] == 3 ? first_neighbour(search, node, 2) : VB_NONE;
    return spine != VB_NONE && covers(search, first_neighbour(search, spine, 1), node);
}

static void find(struct vb_tiers *tiers, const struct search *search)
{
    const struct vb_graph *graph = search->graph;
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        search->hosts[node] = vb_hosts_on(graph, node);
    }
    climb(search);
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (is_switch(graph, node) && (tiers->of[node] == 0 || is_empty_leaf(search, node))) {
            tiers->of[node] = 1;
        }
        tiers->top = (uint8_t)vb_max(tiers->top, tiers->of[node]);
    }
    for (uint32_t port = 0; port < graph->port_count; port++) {
        const struct vb_port *end = &graph->ports[port];
        tiers->compute[end->subnet] |= end->peer != VB_NONE && end->node < graph->adapter_count &&
                                       !graph->nodes[end->node].north_south;
    }
}

bool vb_tiers_find(struct vb_tiers *tiers, const struct vb_graph *graph, struct vb_error *error)
{
    const size_t count = graph->node_count;
    *tiers = (struct vb_tiers){.of = calloc(count, 1)};
    uint32_t *scratch = calloc(3 * count, sizeof *scratch);
    const bool held = tiers->of != NULL && scratch != NULL;
    if (held) {
        find(tiers, &(struct search){.graph = graph,
                                     .tier = tiers->of,
                                     .hosts = scratch,
                                     .queue = scratch + count,
                                     .seen_by = scratch + 2 * count});
    }
    free(scratch);
    return held || vb_fail_errno(error, "cannot hold the fabric");
}
