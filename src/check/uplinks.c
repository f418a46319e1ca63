/* In a sound tree the switches of a tier have as many uplinks as each other, and each spreads them
 * evenly over the switches above its pod. */
#include "check/checks.h"
#include "check/pods.h"
#include "check/rails.h"
#include "check/sets.h"
#include "model/design/builder.h"

#include <stdlib.h>

/* A cable that a switch should have to one above it or, with a port, one that it should not. */
struct move {
    uint32_t lower;
    uint32_t upper;
    uint32_t surplus_port;
    struct vb_finding *finding;
};

struct tree {
    struct vb_checker *checker;
    struct vb_graph *graph;
    struct vb_pods pods;
    struct move *moves;
    uint32_t move_count;
};

static void add_move(struct tree *tree, struct move move)
{
    struct vb_error error;
    if (!vb_grow(&tree->moves, tree->move_count, sizeof move, &error)) {
        vb_check_out_of_memory();
    }
    tree->moves[tree->move_count++] = move;
}

static struct vb_finding *start_finding(const struct tree *tree, bool is_short)
{
    struct vb_finding *finding =
        is_short ? vb_finding(tree->checker, "missing-uplinks", "Missing uplinks")
                 : vb_finding(tree->checker, "uneven-uplinks", "Uneven uplinks");
    vb_advise(finding, "%s, so that each switch has as many to each of those above it.",
              is_short ? "Add or mend these cables" : "Move cables");
    return finding;
}

static uint32_t cables_to(const struct vb_bundles *bundles, uint32_t upper)
{
    for (uint32_t i = 0; i < bundles->count; i++) {
        if (bundles->upper[i] == upper) {
            return bundles->cables[i];
        }
    }
    return 0;
}

/* Where a missing cable to `other` most likely was: a free port beside another cable to it, or
 * else between two switches' cables, or else beside one. VB_NONE if none is free. */
static uint32_t likely_port(const struct tree *tree, uint32_t node, uint32_t other)
{
    const struct vb_graph *graph = tree->graph;
    const struct vb_node *own = &graph->nodes[node];
    uint32_t best = VB_NONE;
    int best_merit = 0;
    VB_EACH_PORT (port, own) {
        int merit = graph->ports[port].peer == VB_NONE;
        for (uint32_t side = port - 1;
             merit > 0 && side <= port + 1 && side <= own->first_port + own->port_count;
             side += 2) {
            const uint32_t next = vb_node_beyond(graph, side);
            merit += next == VB_NONE || next < graph->adapter_count ? 0 : next == other ? 3 : 1;
        }
        best = merit > best_merit ? port : best;
        best_merit = merit > best_merit ? merit : best_merit;
    }
    return best;
}

static void report_bundle(struct tree *tree, struct move move, uint32_t cables, uint32_t wanted)
{
    const struct vb_graph *graph = tree->graph;
    vb_add_item(move.finding, "%s has %u cable%s to %s, and should have %u",
                graph->nodes[move.lower].name, cables, cables == 1 ? "" : "s",
                graph->nodes[move.upper].name, wanted);
    uint32_t seen = 0;
    VB_EACH_PORT (port, &graph->nodes[move.lower]) {
        if (cables > wanted && vb_node_beyond(graph, port) == move.upper) {
            vb_add_link(move.finding, graph, port);
            if (++seen > wanted) {
                add_move(tree, (struct move){move.lower, move.upper, port, move.finding});
            }
        }
    }
    if (cables < wanted) {
        vb_add_port(move.finding, graph, likely_port(tree, move.lower, move.upper));
        vb_add_port(move.finding, graph, likely_port(tree, move.upper, move.lower));
    }
    for (; cables < wanted; cables++) {
        add_move(tree, move);
    }
}

static void check_switch(struct tree *tree, uint32_t node, const struct vb_bundles *spines)
{
    struct vb_bundles own;
    vb_find_bundles(&tree->pods, node, &own);
    const uint32_t total = (uint32_t)vb_max(own.total, tree->pods.expected[node]);
    const uint32_t least = spines->count == 0 ? 0 : total / spines->count;
    const uint32_t most = least + (spines->count != 0 && total % spines->count != 0);
    const bool is_short = own.total < total;
    uint32_t lacking = total - own.total;
    for (uint32_t i = 0; i < spines->count; i++) {
        tree->pods.tally[spines->upper[i]] = 1;
    }
    for (uint32_t i = 0; i < own.count; i++) {
        const uint32_t limit = tree->pods.tally[own.upper[i]] * most;
        if (own.cables[i] > limit) {
            report_bundle(tree,
                          (struct move){node, own.upper[i], VB_NONE, start_finding(tree, is_short)},
                          own.cables[i], limit);
        }
    }
    for (uint32_t i = 0; i < spines->count; i++) {
        const uint32_t cables = cables_to(&own, spines->upper[i]);
        tree->pods.tally[spines->upper[i]] = 0;
        if (cables < least) {
            report_bundle(
                tree, (struct move){node, spines->upper[i], VB_NONE, start_finding(tree, is_short)},
                cables, least);
            lacking -= (uint32_t)vb_min(lacking, least - cables);
        }
    }
    if (lacking > 0) {
        struct vb_finding *finding = start_finding(tree, true);
        vb_add_item(finding, "%s has %u uplinks, where others of its tier have %u",
                    tree->graph->nodes[node].name, own.total, total);
        vb_add_port(finding, tree->graph, likely_port(tree, node, VB_NONE));
    }
}

/* All that is surplus comes out first, as that frees the ports for the rest. */
static void mend(const struct tree *tree)
{
    for (const struct move *move = tree->moves; move < tree->moves + tree->move_count; move++) {
        if (move->surplus_port != VB_NONE) {
            vb_remember_cable(move->finding, move->surplus_port,
                              tree->graph->ports[move->surplus_port].peer);
            vb_plug(tree->graph, move->surplus_port, VB_NONE);
        }
    }
    for (const struct move *move = tree->moves; move < tree->moves + tree->move_count; move++) {
        const uint32_t port = vb_free_port(tree->graph, move->lower);
        const uint32_t peer = vb_free_port(tree->graph, move->upper);
        if (move->surplus_port == VB_NONE && port != VB_NONE && peer != VB_NONE) {
            vb_mend_cable(tree->checker, move->finding, port, peer);
        }
    }
}

void vb_check_uplinks(struct vb_checker *checker)
{
    struct vb_graph *graph = &checker->graph;
    struct tree tree = {
        .checker = checker, .graph = graph, .pods = vb_pods_find(graph, &checker->tiers)};
    for (uint32_t first = graph->adapter_count; first < graph->node_count; first++) {
        struct vb_bundles spines;
        if (tree.pods.expected[first] == 0 || vb_set_of(tree.pods.sets, first) != first) {
            continue;
        }
        vb_find_spines(&tree.pods, first, &spines);
        for (uint32_t node = first; node < graph->node_count; node++) {
            if (vb_set_of(tree.pods.sets, node) == first) {
                check_switch(&tree, node, &spines);
            }
        }
    }
    mend(&tree);
    free(tree.moves);
    vb_pods_free(&tree.pods);
}
