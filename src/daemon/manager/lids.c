/* Ports get the LIDs that the fabric's file asks for, where those are valid and free. The rest go
 * in order: switches, then adapters and routers, then virtual functions. */
#include "daemon/manager/steps.h"

#include "live/fabric/index.h"

#include <string.h>

struct pool {
    struct vb_manager *manager;
    uint8_t subnet;
    uint32_t next;
    bool taken[VB_MULTICAST_LID_FIRST];
};

static bool is_switch(const struct vb_graph *graph, uint32_t port)
{
    return port < graph->port_count && graph->nodes[graph->ports[port].node].kind == VB_NODE_SWITCH;
}

static bool is_cabled(const struct vb_graph *graph, uint32_t port)
{
    const uint32_t count =
        is_switch(graph, port) ? graph->nodes[graph->ports[port].node].port_count : 0;
    bool cabled = false;
    for (uint32_t number = 0; !cabled && number <= count; number++) {
        cabled = graph->ports[port + number].peer != VB_NONE;
    }
    return cabled;
}

static bool lacks_lid(const struct pool *pool, uint32_t port)
{
    const struct vb_fabric *fabric = pool->manager->editor->fabric;
    return vb_port_state(fabric, port)->subnet == pool->subnet &&
           pool->manager->lids[port].base == 0 && vb_port_is_end(fabric, port) &&
           is_cabled(&pool->manager->graph, vb_cable_port(fabric, port));
}

static uint8_t lmc_of(const struct vb_manager *manager, uint32_t port)
{
    const uint8_t chosen = manager->editor->fabric->settings.lmc;
    if (port >= manager->graph.port_count || is_switch(&manager->graph, port)) {
        return 0;
    }
    return chosen != VB_LMC_FROM_FILE ? chosen : manager->graph.ports[port].lmc;
}

static bool take(struct pool *pool, uint32_t port, uint32_t base)
{
    struct vb_manager *manager = pool->manager;
    const uint8_t lmc = lmc_of(manager, port);
    const uint32_t count = 1U << lmc;
    if (base == 0 || base % count != 0 || base + count > VB_MULTICAST_LID_FIRST ||
        memchr(&pool->taken[base], true, count) != NULL) {
        return false;
    }
    memset(&pool->taken[base], true, count);
    manager->lids[port] = (struct vb_lid_range){(uint16_t)base, lmc};
    manager->linear_top = (uint32_t)vb_max(manager->linear_top, base + count - 1);
    return true;
}

static bool deal(struct pool *pool, bool switches)
{
    const struct vb_graph *graph = &pool->manager->graph;
    for (uint32_t port = 0; port < graph->port_count + graph->function_count; port++) {
        if (is_switch(graph, port) != switches || !lacks_lid(pool, port)) {
            continue;
        }
        while (!take(pool, port, pool->next)) {
            if (++pool->next >= VB_MULTICAST_LID_FIRST) {
                return false;
            }
        }
    }
    return true;
}

bool vb_lids_assign(struct vb_manager *manager, struct vb_error *error)
{
    const struct vb_graph *graph = &manager->graph;
    for (uint32_t subnet = 0; subnet < graph->subnet_count; subnet++) {
        struct pool pool = {.manager = manager, .subnet = (uint8_t)subnet};
        for (uint32_t port = 0; port < graph->port_count; port++) {
            if (graph->ports[port].lid != 0 && lacks_lid(&pool, port)) {
                take(&pool, port, graph->ports[port].lid);
            }
        }
        if (!deal(&pool, true) || !deal(&pool, false)) {
            return vb_fail_usage(error,
                                 "%s needs more than the %d LIDs of a subnet; lower the LMC, or "
                                 "split the fabric with routers",
                                 manager->editor->fabric->settings.source,
                                 VB_MULTICAST_LID_FIRST - 1);
        }
    }
    return true;
}
