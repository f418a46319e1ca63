/* The ways between subnets: by the fewest routers, and among those by the first. */
#include "daemon/manager/steps.h"

enum {
    SUBNETS = UINT8_MAX + 1
};

/* The routers between a subnet and the goal, by the ways found so far; VB_NONE without one. */
static uint32_t distance(const struct vb_gateway *ways, uint8_t subnet, uint8_t goal)
{
    return subnet == goal ? 0 : ways[subnet].routers == 0 ? VB_NONE : ways[subnet].routers;
}

/* If the router touches a subnet at `known` routers from the goal, it serves its other ones. */
static bool extend(const struct vb_manager *manager, const struct vb_node *router,
                   struct vb_gateway *ways, uint8_t goal, uint32_t known)
{
    const struct vb_port *ports = manager->graph.ports;
    const uint32_t last = router->first_port + router->port_count;
    bool touches = false;
    bool extended = false;
    for (uint32_t port = router->first_port + 1; port <= last; port++) {
        touches |= manager->link_up[port] && distance(ways, ports[port].subnet, goal) == known;
    }
    for (uint32_t port = router->first_port + 1; touches && port <= last; port++) {
        if (manager->link_up[port] && distance(ways, ports[port].subnet, goal) == VB_NONE) {
            ways[ports[port].subnet] = (struct vb_gateway){port, known + 1};
            extended = true;
        }
    }
    return extended;
}

void vb_gateways_update(struct vb_manager *manager)
{
    const struct vb_graph *graph = &manager->graph;
    for (uint32_t goal = 0; goal < graph->subnet_count; goal++) {
        struct vb_gateway ways[SUBNETS] = {0};
        bool extended = true;
        for (uint32_t known = 0; extended; known++) {
            extended = false;
            for (uint32_t node = graph->adapter_count; node < graph->node_count; node++) {
                extended |= graph->nodes[node].kind == VB_NODE_ROUTER &&
                            extend(manager, &graph->nodes[node], ways, (uint8_t)goal, known);
            }
        }
        for (uint32_t subnet = 0; subnet < graph->subnet_count; subnet++) {
            vb_edit_gateway(manager->editor, subnet, goal, ways[subnet]);
        }
    }
}
