/* SHARP's streaming aggregation. Each edge of a tree is one cable, with a reliable connection each
 * way; a switch sends a piece up once it has had that piece from all its children.
 *
 * A tree keeps its switches' resources for the whole run. */
#include "reduction/aggregation.h"
#include "sim/collectives/plan.h"
#include "sim/core/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define PIECE_BYTES (64 << 10)
#define MOST_PIECES 65536
#define ROOTS_TRIED 256

struct vb_sharp {
    struct vb_aggregator aggregator;
    struct vb_aggregation *trees; /* The members of each are its hosts, in their domains' order. */
    size_t tree_room;
    uint32_t *edge_of; /* By node: 1 + its edge in the tree in hand, or 0. */
};

bool vb_sharp_check(const struct vb_graph *graph, struct vb_error *error)
{
    for (uint32_t node = 0; node < graph->node_count; node++) {
        if (vb_node_reduces(graph, node)) {
            return true;
        }
    }
    return vb_fail_usage(error, "--sharp needs InfiniBand switches that reduce, such as quantum-2");
}

static struct vb_sharp *sharp_of(const struct vb_plan *plan)
{
    const struct vb_graph *graph = plan->program->cluster->graph;
    if (plan->collectives->sharp == NULL) {
        plan->collectives->sharp = vb_allocate(1, sizeof(struct vb_sharp));
        plan->collectives->sharp->edge_of = vb_allocate(graph->node_count, sizeof(uint32_t));
        if (!vb_aggregator_init(&plan->collectives->sharp->aggregator, graph)) {
            vb_out_of_memory();
        }
    }
    return plan->collectives->sharp;
}

void vb_sharp_free(struct vb_sharp *sharp)
{
    if (sharp == NULL) {
        return;
    }
    for (size_t index = 0; index < sharp->aggregator.tree_count; index++) {
        free(sharp->trees[index].ups);
    }
    free(sharp->trees);
    free(sharp->edge_of);
    vb_aggregator_free(&sharp->aggregator);
    free(sharp);
}

/* The highest switch on a way between two of the hosts. Each attempt takes other ways. */
static uint32_t root_for(const struct vb_plan *plan, const struct vb_aggregation *tree,
                         uint32_t attempt)
{
    struct vb_cluster hashed = *plan->program->cluster;
    const struct vb_graph *graph = hashed.graph;
    uint32_t root = vb_node_beyond(graph, tree->ups[0]);
    hashed.forwarding = VB_FORWARD_ECMP;
    for (uint32_t host = 1; host < tree->members; host++) {
        const struct vb_path_ends ends = {tree->ups[0], tree->ups[host], attempt};
        struct vb_way way;
        vb_find_way(&hashed, hashed.routing, ends, &way);
        for (uint32_t hop = 1; hop < way.count; hop++) {
            const uint32_t node = graph->ports[way.ports[hop]].node;
            root = graph->nodes[node].tier > graph->nodes[root].tier ? node : root;
        }
    }
    return root;
}

static bool grow_tree(const struct vb_plan *plan, struct vb_sharp *sharp, uint32_t lane)
{
    const struct vb_graph *graph = plan->program->cluster->graph;
    const uint32_t hosts = plan->group->domains;
    struct vb_aggregation tree = {
        vb_allocate(hosts + graph->node_count - graph->adapter_count, sizeof(uint32_t)), hosts,
        hosts};
    bool is_possible = true;
    for (uint32_t domain = 0; domain < hosts; domain++) {
        tree.ups[domain] = vb_lane_port(plan, domain, lane);
        is_possible &= vb_aggregator_admits(&sharp->aggregator, tree.ups[domain]);
    }
    for (uint32_t attempt = 0; is_possible && attempt < ROOTS_TRIED; attempt++) {
        const uint32_t root = root_for(plan, &tree, attempt + ROOTS_TRIED * lane);
        if (vb_aggregation_grow(&sharp->aggregator, root, &tree)) {
            const size_t index = sharp->aggregator.tree_count;
            sharp->trees = vb_enlarge(sharp->trees, &sharp->tree_room, index + 1, sizeof tree);
            sharp->trees[index] = tree;
            vb_aggregation_take(&sharp->aggregator, &tree, true);
            return true;
        }
    }
    free(tree.ups);
    return false;
}

static const struct vb_aggregation *find_tree(const struct vb_plan *plan,
                                              const struct vb_sharp *sharp, uint32_t lane)
{
    for (size_t index = 0; index < sharp->aggregator.tree_count; index++) {
        const struct vb_aggregation *tree = &sharp->trees[index];
        bool fits = tree->members == plan->group->domains;
        for (uint32_t domain = 0; fits && domain < tree->members; domain++) {
            fits = tree->ups[domain] == vb_lane_port(plan, domain, lane);
        }
        if (fits) {
            return tree;
        }
    }
    return NULL;
}

bool vb_sharp_reserve(const struct vb_plan *plan)
{
    struct vb_sharp *sharp = sharp_of(plan);
    const size_t before = sharp->aggregator.tree_count;
    uint32_t lane = 0;
    while (lane < vb_lane_count(plan->group) &&
           (find_tree(plan, sharp, lane) != NULL || grow_tree(plan, sharp, lane))) {
        lane++;
    }
    if (lane == vb_lane_count(plan->group)) {
        return true;
    }
    while (sharp->aggregator.tree_count > before) {
        struct vb_aggregation *tree = &sharp->trees[sharp->aggregator.tree_count - 1];
        vb_aggregation_take(&sharp->aggregator, tree, false);
        free(tree->ups);
    }
    snprintf(
        plan->collectives->note, VB_SIM_NOTE_MAX,
        "an all-reduce ran without SHARP: the adapters and switches had streaming trees for %u "
        "of its %u rails",
        lane, vb_lane_count(plan->group));
    return false;
}

/* Edge e sends up by task first + 2e, and down by the next. */
static uint32_t add_transfers(const struct vb_plan *plan, const struct vb_aggregation *tree)
{
    const struct vb_graph *graph = plan->program->cluster->graph;
    const uint32_t first = (uint32_t)plan->program->task_count;
    const double bytes = ceil(plan->bytes / vb_lane_count(plan->group));
    const double pieces = fmin(bytes / plan->repeats / PIECE_BYTES, MOST_PIECES);
    const uint32_t chunks = plan->tuning.chunks * (uint32_t)fmax(pieces / plan->tuning.chunks, 1);
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t below = tree->ups[edge];
        const uint32_t above = graph->ports[below].peer;
        const double delay_ps = edge < tree->members ? plan->tuning.hop_ps * plan->repeats : 0;
        vb_add_transfer(plan->program, (struct vb_send){below, above, (uint64_t)bytes,
                                                        (uint64_t)delay_ps, chunks});
        vb_add_transfer(plan->program, (struct vb_send){above, below, (uint64_t)bytes, 0, chunks});
    }
    return first;
}

/* The root's sum goes down every edge that came up to it. */
static void connect_switches(const struct vb_plan *plan, struct vb_sharp *sharp,
                             const struct vb_aggregation *tree, uint32_t first)
{
    struct vb_program *program = plan->program;
    const struct vb_graph *graph = program->cluster->graph;
    const uint32_t sum = vb_add_task(
        program, (struct vb_task){.kind = VB_JOIN,
                                  .chunks = program->tasks[program->task_count - 1].chunks});
    for (uint32_t edge = tree->members; edge < tree->count; edge++) {
        sharp->edge_of[graph->ports[tree->ups[edge]].node] = edge + 1;
    }
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t node = vb_node_beyond(graph, tree->ups[edge]);
        const uint32_t next = sharp->edge_of[node];
        if (next == 0) {
            program->tasks[sum].node = node;
        }
        vb_add_edge(program, first + 2 * edge, next == 0 ? sum : first + 2 * next - 2, VB_PIPED);
        vb_add_edge(program, next == 0 ? sum : first + 2 * next - 1, first + 2 * edge + 1,
                    VB_PIPED);
    }
    for (uint32_t edge = tree->members; edge < tree->count; edge++) {
        sharp->edge_of[graph->ports[tree->ups[edge]].node] = 0;
    }
}

void vb_add_sharp(const struct vb_plan *plan, uint32_t first_reduced, uint32_t first_received)
{
    struct vb_sharp *sharp = sharp_of(plan);
    for (uint32_t lane = 0; lane < vb_lane_count(plan->group); lane++) {
        const struct vb_aggregation *tree = find_tree(plan, sharp, lane);
        const uint32_t first = add_transfers(plan, tree);
        connect_switches(plan, sharp, tree, first);
        for (uint32_t domain = 0; domain < tree->members; domain++) {
            vb_add_edge(plan->program, first_reduced + domain, first + 2 * domain, VB_PIPED);
            vb_add_edge(plan->program, first + 2 * domain + 1, first_received + domain, VB_PIPED);
        }
    }
}
