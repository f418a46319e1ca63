/* SHARP's streaming aggregation. Each edge of a tree is one cable, with a reliable connection each
 * way; a switch sends a piece up once it has had that piece from all its children.
 *
 * A tree keeps its switches' resources for the whole run. Version 2 allows one streaming tree on
 * each switch, and later ones one on each port (NVIDIA's SHARP 3.13 release notes). */
#include "sim/collectives/plan.h"
#include "sim/core/memory.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PIECE_BYTES (64 << 10)
#define MOST_PIECES 65536
#define ROOTS_TRIED 256
#define FIRST_STREAMING_PCI_ID 0x101b /* ConnectX-6 */

/* Its edges, as the ports that send up: the hosts' first, in the order of their domains. */
struct tree {
    uint32_t *ups;
    uint32_t count;
    uint32_t hosts;
};

struct vb_sharp {
    struct tree *trees;
    size_t tree_count, tree_room;
    bool *is_taken;    /* By port. A whole switch is taken by its port 0. */
    uint32_t *toward;  /* By node: its port toward the root that is being tried. */
    uint32_t *depths;  /* By node: 1 + its hops from that root, or 0. */
    uint32_t *edge_of; /* By node: 1 + its edge in the tree in hand, or 0. */
    uint32_t *queue;
};

static const struct vb_switch_model *model_of(const struct vb_graph *graph, uint32_t node)
{
    return graph->nodes[node].kind == VB_NODE_SWITCH ? vb_switch_model(graph->nodes[node].model)
                                                     : NULL;
}

static uint32_t node_beyond(const struct vb_graph *graph, uint32_t port)
{
    return graph->ports[graph->ports[port].peer].node;
}

bool vb_sharp_check(const struct vb_graph *graph, struct vb_error *error)
{
    for (uint32_t node = 0; graph->link_layer == VB_INFINIBAND && node < graph->node_count;
         node++) {
        if (model_of(graph, node) != NULL && model_of(graph, node)->sharp_version != 0) {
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
        *plan->collectives->sharp =
            (struct vb_sharp){.is_taken = vb_allocate(graph->port_count, sizeof(bool)),
                              .toward = vb_allocate(graph->node_count, sizeof(uint32_t)),
                              .depths = vb_allocate(graph->node_count, sizeof(uint32_t)),
                              .edge_of = vb_allocate(graph->node_count, sizeof(uint32_t)),
                              .queue = vb_allocate(graph->node_count, sizeof(uint32_t))};
    }
    return plan->collectives->sharp;
}

void vb_sharp_free(struct vb_sharp *sharp)
{
    if (sharp == NULL) {
        return;
    }
    for (size_t index = 0; index < sharp->tree_count; index++) {
        free(sharp->trees[index].ups);
    }
    free(sharp->trees);
    free(sharp->is_taken);
    free(sharp->toward);
    free(sharp->depths);
    free(sharp->edge_of);
    free(sharp->queue);
    free(sharp);
}

static bool is_free(const struct vb_graph *graph, const struct vb_sharp *sharp, uint32_t node)
{
    const struct vb_switch_model *model = model_of(graph, node);
    return model != NULL && model->sharp_version != 0 && sharp->tree_count < model->sharp_trees &&
           !sharp->is_taken[graph->nodes[node].first_port];
}

/* Finds the free switches below `root`, or on its tier, by free links. */
static void search_from(const struct vb_graph *graph, struct vb_sharp *sharp, uint32_t root)
{
    uint32_t count = is_free(graph, sharp, root);
    memset(sharp->depths, 0, graph->node_count * sizeof *sharp->depths);
    sharp->queue[0] = root;
    sharp->depths[root] = count;
    for (uint32_t at = 0; at < count; at++) {
        const struct vb_node *node = &graph->nodes[sharp->queue[at]];
        for (uint32_t port = node->first_port + 1; port <= node->first_port + node->port_count;
             port++) {
            if (graph->ports[port].peer == VB_NONE || sharp->is_taken[port]) {
                continue;
            }
            const uint32_t next = node_beyond(graph, port);
            if (sharp->depths[next] == 0 && graph->nodes[next].tier <= node->tier &&
                is_free(graph, sharp, next)) {
                sharp->depths[next] = sharp->depths[sharp->queue[at]] + 1;
                sharp->toward[next] = graph->ports[port].peer;
                sharp->queue[count++] = next;
            }
        }
    }
}

/* The highest switch on a way between two of the hosts. Each attempt takes other ways. */
static uint32_t root_for(const struct vb_plan *plan, const struct tree *tree, uint32_t attempt)
{
    struct vb_cluster hashed = *plan->program->cluster;
    const struct vb_graph *graph = hashed.graph;
    uint32_t root = node_beyond(graph, tree->ups[0]);
    hashed.forwarding = VB_FORWARD_ECMP;
    for (uint32_t host = 1; host < tree->hosts; host++) {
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

static bool reaches_all(const struct vb_graph *graph, const struct vb_sharp *sharp,
                        const struct tree *tree)
{
    for (uint32_t host = 0; host < tree->hosts; host++) {
        if (sharp->depths[node_beyond(graph, tree->ups[host])] == 0) {
            return false;
        }
    }
    return true;
}

static void take(const struct vb_graph *graph, struct vb_sharp *sharp, const struct tree *tree,
                 bool is_taken)
{
    for (const uint32_t *up = tree->ups; up < tree->ups + tree->count; up++) {
        const uint32_t node = node_beyond(graph, *up);
        sharp->is_taken[*up] = sharp->is_taken[graph->ports[*up].peer] = is_taken;
        sharp->is_taken[graph->nodes[node].first_port] =
            is_taken && model_of(graph, node)->sharp_version < 3;
    }
}

static void climb(const struct vb_graph *graph, struct vb_sharp *sharp, struct tree *tree)
{
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t node = node_beyond(graph, tree->ups[edge]);
        if (sharp->depths[node] > 1) {
            sharp->depths[node] = 0;
            tree->ups[tree->count++] = sharp->toward[node];
        }
    }
}

static bool can_stream(const struct vb_graph *graph, const struct vb_sharp *sharp, uint32_t port)
{
    const struct vb_node *adapter = &graph->nodes[graph->ports[port].node];
    return vb_adapter_model(adapter->model)->pci_device >= FIRST_STREAMING_PCI_ID &&
           !sharp->is_taken[port] && is_free(graph, sharp, node_beyond(graph, port));
}

static bool grow_tree(const struct vb_plan *plan, struct vb_sharp *sharp, uint32_t lane)
{
    const struct vb_graph *graph = plan->program->cluster->graph;
    const uint32_t hosts = plan->group->domains;
    struct tree tree = {
        vb_allocate(hosts + graph->node_count - graph->adapter_count, sizeof(uint32_t)), hosts,
        hosts};
    bool is_possible = true;
    for (uint32_t domain = 0; domain < hosts; domain++) {
        tree.ups[domain] = vb_lane_port(plan, domain, lane);
        is_possible &= can_stream(graph, sharp, tree.ups[domain]);
    }
    for (uint32_t attempt = 0; is_possible && attempt < ROOTS_TRIED; attempt++) {
        search_from(graph, sharp, root_for(plan, &tree, attempt + ROOTS_TRIED * lane));
        if (reaches_all(graph, sharp, &tree)) {
            climb(graph, sharp, &tree);
            take(graph, sharp, &tree, true);
            sharp->trees =
                vb_enlarge(sharp->trees, &sharp->tree_room, sharp->tree_count + 1, sizeof tree);
            sharp->trees[sharp->tree_count++] = tree;
            return true;
        }
    }
    free(tree.ups);
    return false;
}

static const struct tree *find_tree(const struct vb_plan *plan, const struct vb_sharp *sharp,
                                    uint32_t lane)
{
    for (size_t index = 0; index < sharp->tree_count; index++) {
        const struct tree *tree = &sharp->trees[index];
        bool fits = tree->hosts == plan->group->domains;
        for (uint32_t domain = 0; fits && domain < tree->hosts; domain++) {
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
    const size_t before = sharp->tree_count;
    uint32_t lane = 0;
    while (lane < vb_lane_count(plan->group) &&
           (find_tree(plan, sharp, lane) != NULL || grow_tree(plan, sharp, lane))) {
        lane++;
    }
    if (lane == vb_lane_count(plan->group)) {
        return true;
    }
    while (sharp->tree_count > before) {
        struct tree *tree = &sharp->trees[--sharp->tree_count];
        take(plan->program->cluster->graph, sharp, tree, false);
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
static uint32_t add_transfers(const struct vb_plan *plan, const struct tree *tree)
{
    const struct vb_graph *graph = plan->program->cluster->graph;
    const uint32_t first = (uint32_t)plan->program->task_count;
    const double bytes = ceil(plan->bytes / vb_lane_count(plan->group));
    const double pieces = fmin(bytes / plan->repeats / PIECE_BYTES, MOST_PIECES);
    const uint32_t chunks = plan->tuning.chunks * (uint32_t)fmax(pieces / plan->tuning.chunks, 1);
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t below = tree->ups[edge];
        const uint32_t above = graph->ports[below].peer;
        const double delay_ps = edge < tree->hosts ? plan->tuning.hop_ps * plan->repeats : 0;
        vb_add_transfer(plan->program, (struct vb_send){below, above, (uint64_t)bytes,
                                                        (uint64_t)delay_ps, chunks});
        vb_add_transfer(plan->program, (struct vb_send){above, below, (uint64_t)bytes, 0, chunks});
    }
    return first;
}

/* The root's sum goes down every edge that came up to it. */
static void connect_switches(const struct vb_plan *plan, struct vb_sharp *sharp,
                             const struct tree *tree, uint32_t first)
{
    struct vb_program *program = plan->program;
    const struct vb_graph *graph = program->cluster->graph;
    const uint32_t sum = vb_add_task(
        program, (struct vb_task){.kind = VB_JOIN,
                                  .chunks = program->tasks[program->task_count - 1].chunks});
    for (uint32_t edge = tree->hosts; edge < tree->count; edge++) {
        sharp->edge_of[graph->ports[tree->ups[edge]].node] = edge + 1;
    }
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t node = node_beyond(graph, tree->ups[edge]);
        const uint32_t next = sharp->edge_of[node];
        if (next == 0) {
            program->tasks[sum].node = node;
        }
        vb_add_edge(program, first + 2 * edge, next == 0 ? sum : first + 2 * next - 2, VB_PIPED);
        vb_add_edge(program, next == 0 ? sum : first + 2 * next - 1, first + 2 * edge + 1,
                    VB_PIPED);
    }
    for (uint32_t edge = tree->hosts; edge < tree->count; edge++) {
        sharp->edge_of[graph->ports[tree->ups[edge]].node] = 0;
    }
}

void vb_add_sharp(const struct vb_plan *plan, uint32_t first_reduced, uint32_t first_received)
{
    struct vb_sharp *sharp = sharp_of(plan);
    for (uint32_t lane = 0; lane < vb_lane_count(plan->group); lane++) {
        const struct tree *tree = find_tree(plan, sharp, lane);
        const uint32_t first = add_transfers(plan, tree);
        connect_switches(plan, sharp, tree, first);
        for (uint32_t domain = 0; domain < tree->hosts; domain++) {
            vb_add_edge(plan->program, first_reduced + domain, first + 2 * domain, VB_PIPED);
            vb_add_edge(plan->program, first + 2 * domain + 1, first_received + domain, VB_PIPED);
        }
    }
}
