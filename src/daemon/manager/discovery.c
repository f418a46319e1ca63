/* Every switch carries a manager. In each part of a subnet the first switch's is the master, so a
 * subnet that faults have split stays managed on both sides. */
#include "daemon/manager/steps.h"

static void reach(struct vb_manager *manager, uint32_t port, uint32_t master, uint32_t *queued)
{
    const uint32_t index = manager->graph.ports[port].node;
    const struct vb_node *node = &manager->graph.nodes[index];
    if (manager->masters[port] != VB_NONE) {
        return;
    }
    manager->masters[port] = master;
    if (node->kind == VB_NODE_SWITCH) {
        for (uint32_t number = 0; number <= node->port_count; number++) {
            manager->masters[node->first_port + number] = master;
        }
        manager->queue[(*queued)++] = index;
    }
}

static void explore_from(struct vb_manager *manager, uint32_t master)
{
    uint32_t queued = 0;
    reach(manager, master, master, &queued);
    for (uint32_t done = 0; done < queued; done++) {
        const struct vb_node *node = &manager->graph.nodes[manager->queue[done]];
        for (uint32_t number = 1; number <= node->port_count; number++) {
            const uint32_t port = node->first_port + number;
            if (manager->link_up[port]) {
                reach(manager, manager->graph.ports[port].peer, master, &queued);
            }
        }
    }
}

void vb_discover(struct vb_manager *manager)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    const struct vb_graph *graph = &manager->graph;
    for (uint32_t port = 0; port < graph->port_count; port++) {
        manager->masters[port] = VB_NONE;
        manager->link_up[port] = graph->ports[port].peer != VB_NONE &&
                                 vb_port_state(fabric, port)->physical == VB_LINK_UP;
    }
    for (uint32_t node = 0; node < graph->node_count; node++) {
        const uint32_t port0 = graph->nodes[node].first_port;
        if (graph->nodes[node].kind == VB_NODE_SWITCH && !vb_node_state(fabric, node)->off &&
            manager->lids[port0].base != 0) {
            explore_from(manager, port0);
        }
    }
    /* What is left is cabled back to back. */
    for (uint32_t port = 0; port < graph->port_count; port++) {
        if (manager->link_up[port] && manager->masters[port] == VB_NONE) {
            manager->masters[port] = port;
            manager->masters[graph->ports[port].peer] = port;
        }
    }
}
