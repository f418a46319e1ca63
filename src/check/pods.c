#include "check/pods.h"

#include "check/sets.h"

#include <stdlib.h>

static uint32_t place_of(struct vb_bundles *bundles, uint32_t node)
{
    uint32_t place = bundles->count;
    while (place > 0 && bundles->upper[place - 1] != node) {
        place--;
    }
    if (place > 0) {
        return place - 1;
    }
    bundles->upper[bundles->count] = node;
    bundles->cables[bundles->count] = 0;
    return bundles->count++;
}

void vb_find_bundles(const struct vb_pods *pods, uint32_t node, struct vb_bundles *bundles)
{
    const struct vb_tiers *tiers = pods->tiers;
    bundles->count = bundles->total = 0;
    VB_EACH_PORT (port, &pods->graph->nodes[node]) {
        if (vb_tier_beyond(tiers, pods->graph, port) == tiers->of[node] + 1) {
            bundles->cables[place_of(bundles, vb_node_beyond(pods->graph, port))]++;
            bundles->total++;
        }
    }
}

static void join_pod(const struct vb_pods *pods, uint32_t node, const uint8_t *widths)
{
    struct vb_bundles above;
    vb_find_bundles(pods, node, &above);
    /* The first pass counts what each other switch shares with this one; the second judges. */
    for (int pass = 0; pass < 2; pass++) {
        for (uint32_t i = 0; i < above.count; i++) {
            uint32_t last = VB_NONE;
            VB_EACH_PORT (port, &pods->graph->nodes[above.upper[i]]) {
                const uint32_t other = vb_node_beyond(pods->graph, port);
                if (other == VB_NONE || other == last ||
                    pods->tiers->of[other] != pods->tiers->of[node]) {
                    continue;
                }
                last = other;
                if (pass == 1 &&
                    2 * (pods->tally[other] & UINT8_MAX) > vb_min(widths[node], widths[other])) {
                    vb_sets_join(pods->sets, node, other);
                }
                /* The upper bits remember the last switch that counted it. */
                const uint32_t seen = pods->tally[other];
                pods->tally[other] =
                    pass == 1 ? 0 : (i + 1) << 8 | ((seen & UINT8_MAX) + (seen >> 8 != i + 1));
            }
        }
    }
}

static bool are_peers(const struct vb_pods *pods, uint32_t *sets, uint32_t one, uint32_t other)
{
    return pods->tiers->of[one] == pods->tiers->of[other] &&
           vb_set_of(sets, one) == vb_set_of(sets, other);
}

/* The commonest number of uplinks among the node's peers, or the largest of those. */
static void expect_uplinks(const struct vb_pods *pods, uint32_t first, const uint8_t *totals,
                           bool *done)
{
    uint32_t counts[UINT8_MAX + 1] = {0};
    uint8_t usual = 0;
    for (uint32_t node = first; node < pods->graph->node_count; node++) {
        counts[totals[node]] += are_peers(pods, pods->parts, first, node);
    }
    for (unsigned total = 1; total <= UINT8_MAX; total++) {
        usual = counts[total] >= vb_max(1, counts[usual]) ? (uint8_t)total : usual;
    }
    for (uint32_t node = first; node < pods->graph->node_count; node++) {
        if (are_peers(pods, pods->parts, first, node)) {
            pods->expected[node] = usual;
            done[node] = true;
        }
    }
}

static void study(const struct vb_pods *pods)
{
    const struct vb_graph *graph = pods->graph;
    uint8_t *widths = vb_check_allocate(graph->node_count, 2);
    uint8_t *totals = widths + graph->node_count;
    bool *done = vb_check_allocate(graph->node_count, sizeof *done);
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        struct vb_bundles above;
        vb_find_bundles(pods, node, &above);
        widths[node] = (uint8_t)above.count;
        totals[node] = (uint8_t)above.total;
    }
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (pods->tiers->of[node] != 0) {
            join_pod(pods, node, widths);
            if (!done[node]) {
                expect_uplinks(pods, node, totals, done);
            }
        }
    }
    free(done);
    free(widths);
}

void vb_find_spines(const struct vb_pods *pods, uint32_t first, struct vb_bundles *spines)
{
    const struct vb_graph *graph = pods->graph;
    uint32_t members = 0;
    for (uint32_t node = first; node < graph->node_count; node++) {
        struct vb_bundles above;
        if (vb_set_of(pods->sets, node) == first) {
            members++;
            vb_find_bundles(pods, node, &above);
            for (uint32_t i = 0; i < above.count; i++) {
                pods->tally[above.upper[i]]++;
            }
        }
    }
    spines->count = 0;
    for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
        if (2 * pods->tally[node] >= members && spines->count < VB_NODE_PORTS_MAX) {
            place_of(spines, node);
        }
        pods->tally[node] = 0;
    }
}

struct vb_pods vb_pods_find(const struct vb_graph *graph, const struct vb_tiers *tiers)
{
    const struct vb_pods pods = {.graph = graph,
                                 .tiers = tiers,
                                 .sets = vb_sets_new(graph->node_count),
                                 .expected = vb_check_allocate(graph->node_count, 1),
                                 .parts = vb_connected_parts(graph),
                                 .tally = vb_check_allocate(graph->node_count, sizeof(uint32_t))};
    study(&pods);
    return pods;
}

void vb_pods_free(struct vb_pods *pods)
{
    free(pods->sets);
    free(pods->expected);
    free(pods->parts);
    free(pods->tally);
}
