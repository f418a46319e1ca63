/* Disjoint sets of nodes. */
#pragma once

#include "base/sets.h"
#include "check/findings.h"

/* Each node alone. To be freed. */
static inline uint32_t *vb_sets_new(uint32_t count)
{
    uint32_t *sets = vb_check_allocate(count, sizeof *sets);
    for (uint32_t node = 0; node < count; node++) {
        sets[node] = node;
    }
    return sets;
}

/* The parts that cables, switches and routers join. An adapter forwards nothing, so it is in the
 * part of its first cable. */
static inline uint32_t *vb_connected_parts(const struct vb_graph *graph)
{
    uint32_t *sets = vb_sets_new(graph->node_count);
    for (uint32_t node = 0; node < graph->node_count; node++) {
        VB_EACH_PORT (port, &graph->nodes[node]) {
            const uint32_t next = vb_node_beyond(graph, port);
            const bool is_adapter = graph->nodes[node].kind == VB_NODE_ADAPTER;
            if (next != VB_NONE && (is_adapter || graph->nodes[next].kind != VB_NODE_ADAPTER)) {
                vb_sets_join(sets, node, next);
                if (is_adapter) {
                    break;
                }
            }
        }
    }
    return sets;
}
