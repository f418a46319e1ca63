/* Version 2 of SHARP allows one streaming tree on each switch, and later ones one on each port
 * (NVIDIA's SHARP 3.13 release notes). */
#include "reduction/aggregation.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_STREAMING_PCI_ID 0x101b /* ConnectX-6 */

static const struct vb_switch_model *model_of(const struct vb_graph *graph, uint32_t node)
{
    return vb_switch_model(graph->nodes[node].model);
}

bool vb_node_reduces(const struct vb_graph *graph, uint32_t node)
{
    return graph->link_layer == VB_INFINIBAND && graph->nodes[node].kind == VB_NODE_SWITCH &&
           model_of(graph, node)->sharp_version != 0;
}

bool vb_adapter_streams(const struct vb_adapter_model *model)
{
    return model->pci_device >= FIRST_STREAMING_PCI_ID;
}

bool vb_aggregator_init(struct vb_aggregator *aggregator, const struct vb_graph *graph)
{
    *aggregator = (struct vb_aggregator){.graph = graph,
                                         .is_taken = calloc(graph->port_count, sizeof(bool)),
                                         .toward = calloc(graph->node_count, sizeof(uint32_t)),
                                         .depths = calloc(graph->node_count, sizeof(uint32_t)),
                                         .queue = calloc(graph->node_count, sizeof(uint32_t))};
    return aggregator->is_taken != NULL && aggregator->toward != NULL &&
           aggregator->depths != NULL && aggregator->queue != NULL;
}

void vb_aggregator_free(struct vb_aggregator *aggregator)
{
    free(aggregator->is_taken);
    free(aggregator->toward);
    free(aggregator->depths);
    free(aggregator->queue);
}

static bool is_free(const struct vb_aggregator *aggregator, uint32_t node)
{
    const struct vb_graph *graph = aggregator->graph;
    return vb_node_reduces(graph, node) &&
           aggregator->tree_count < model_of(graph, node)->sharp_trees &&
           !aggregator->is_taken[graph->nodes[node].first_port];
}

bool vb_aggregator_admits(const struct vb_aggregator *aggregator, uint32_t port)
{
    const struct vb_graph *graph = aggregator->graph;
    return vb_adapter_streams(vb_adapter_model(vb_node_at(graph, port)->model)) &&
           !aggregator->is_taken[port] && is_free(aggregator, vb_node_beyond(graph, port));
}

/* Finds the free switches below `root`, or on its tier, by free links. */
static void search_from(struct vb_aggregator *aggregator, uint32_t root)
{
    const struct vb_graph *graph = aggregator->graph;
    uint32_t *depths = aggregator->depths;
    uint32_t count = is_free(aggregator, root);
    memset(depths, 0, graph->node_count * sizeof *depths);
    aggregator->queue[0] = root;
    aggregator->toward[root] = VB_NONE;
    depths[root] = count;
    for (uint32_t at = 0; at < count; at++) {
        const struct vb_node *node = &graph->nodes[aggregator->queue[at]];
        VB_EACH_PORT (port, node) {
            if (graph->ports[port].peer == VB_NONE || aggregator->is_taken[port]) {
                continue;
            }
            const uint32_t next = vb_node_beyond(graph, port);
            if (depths[next] == 0 && graph->nodes[next].tier <= node->tier &&
                is_free(aggregator, next)) {
                depths[next] = depths[aggregator->queue[at]] + 1;
                aggregator->toward[next] = graph->ports[port].peer;
                aggregator->queue[count++] = next;
            }
        }
    }
}

bool vb_aggregation_grow(struct vb_aggregator *aggregator, uint32_t root,
                         struct vb_aggregation *tree)
{
    const struct vb_graph *graph = aggregator->graph;
    search_from(aggregator, root);
    for (uint32_t member = 0; member < tree->members; member++) {
        if (aggregator->depths[vb_node_beyond(graph, tree->ups[member])] == 0) {
            return false;
        }
    }
    tree->count = tree->members;
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        uint32_t *toward = &aggregator->toward[vb_node_beyond(graph, tree->ups[edge])];
        if (*toward != VB_NONE) {
            tree->ups[tree->count++] = *toward;
            *toward = VB_NONE;
        }
    }
    return true;
}

void vb_aggregation_take(struct vb_aggregator *aggregator, const struct vb_aggregation *tree,
                         bool is_taken)
{
    const struct vb_graph *graph = aggregator->graph;
    for (const uint32_t *up = tree->ups; up < tree->ups + tree->count; up++) {
        const uint32_t node = vb_node_beyond(graph, *up);
        aggregator->is_taken[*up] = aggregator->is_taken[graph->ports[*up].peer] = is_taken;
        aggregator->is_taken[graph->nodes[node].first_port] =
            is_taken && model_of(graph, node)->sharp_version < 3;
    }
    aggregator->tree_count = is_taken ? aggregator->tree_count + 1 : aggregator->tree_count - 1;
}

/* Where partial results meet: a member's port, or a switch by its port 0. */
struct place {
    uint32_t holder; /* 1 + the lowest member below it, or 0. */
    uint32_t up;     /* The port by which it sends up, or 0 at the root. */
};

static int deepest_first(const void *left, const void *right)
{
    const struct vb_merge *a = left;
    const struct vb_merge *b = right;
    return a->depth != b->depth ? (int)(b->depth - a->depth) : (int)(a->from - b->from);
}

bool vb_aggregation_order(const struct vb_aggregator *aggregator, const struct vb_aggregation *tree,
                          struct vb_merge *merges)
{
    const struct vb_graph *graph = aggregator->graph;
    struct place *places = calloc(graph->port_count, sizeof *places);
    if (places == NULL) {
        return false;
    }
    for (uint32_t edge = 0; edge < tree->count; edge++) {
        const uint32_t up = tree->ups[edge];
        places[edge < tree->members ? up : vb_node_at(graph, up)->first_port].up = up;
    }
    /* Each member climbs until it meets a lower one. The first goes all the way. */
    for (uint32_t member = 0; member < tree->members; member++) {
        struct place *place = &places[tree->ups[member]];
        uint32_t depth = aggregator->depths[vb_node_beyond(graph, place->up)] + 1;
        for (; place->holder == 0 && depth > 1; depth--) {
            place->holder = member + 1;
            place = &places[graph->nodes[vb_node_beyond(graph, place->up)].first_port];
        }
        if (member == 0) {
            place->holder = 1;
        } else {
            merges[member - 1] = (struct vb_merge){place->holder - 1, member, depth};
        }
    }
    qsort(merges, tree->members - 1, sizeof *merges, deepest_first);
    free(places);
    return true;
}
