#include "daemon/manager/steps.h"

#include "live/fabric/tables.h"

static bool update_row(struct vb_manager *manager, uint32_t lid, uint32_t destination,
                       uint32_t variant)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    const uint8_t *stored = vb_linear_row(fabric, lid);
    uint8_t *row = manager->row;
    for (uint32_t column = 0, count = fabric->switch_count; column < count; column++) {
        row[column] = (uint8_t)~stored[column];
    }
    if (!vb_tables_route(manager->tables, destination, variant, row)) {
        return false;
    }
    const struct vb_node_state *own = vb_node_state(fabric, manager->graph.ports[destination].node);
    if (own->off && own->column != VB_NONE) {
        row[own->column] = VB_NO_ROUTE;
    }
    manager->moved_entries += vb_edit_linear_row(manager->editor, lid, row);
    return true;
}

/* `port` may be a virtual function's. */
static bool update_end(struct vb_manager *manager, uint32_t port, uint32_t variant)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    const uint32_t destination = vb_cable_port(fabric, port);
    if (vb_fabric_is_ethernet(fabric)) {
        const uint32_t adapter = vb_port_state(fabric, port)->adapter;
        return adapter == VB_NO_ADAPTER ||
               update_row(manager, vb_ethernet_row(adapter), destination, variant);
    }
    const struct vb_lid_range lids = manager->lids[port];
    bool updated = true;
    for (uint32_t offset = 0; updated && lids.base != 0 && offset < 1U << lids.lmc; offset++) {
        updated = update_row(manager, lids.base + offset, destination, variant + offset);
    }
    return updated;
}

static bool update_card(struct vb_manager *manager, uint32_t port)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    const uint32_t adapter = vb_port_state(fabric, port)->adapter;
    const struct vb_adapter *card =
        adapter == VB_NO_ADAPTER ? NULL : vb_fabric_adapter(fabric, adapter);
    bool updated = update_end(manager, port, 0);
    for (uint32_t i = 0; updated && card != NULL && i < card->function_count; i++) {
        updated =
            update_end(manager, vb_fabric_adapter(fabric, card->first_function + i)->port, i + 1);
    }
    return updated;
}

/* The routes to a switch and to all that hangs on it. */
static bool update_switch(struct vb_manager *manager, uint32_t index)
{
    const struct vb_graph *graph = &manager->graph;
    const struct vb_node *node = &graph->nodes[index];
    if (!vb_node_state(manager->editor->fabric, index)->off) {
        vb_edit_linear_top(manager->editor, index, manager->linear_top);
    }
    bool updated = update_end(manager, node->first_port, 0);
    for (uint32_t number = 1; updated && number <= node->port_count; number++) {
        const uint32_t peer = graph->ports[node->first_port + number].peer;
        if (peer != VB_NONE && graph->nodes[graph->ports[peer].node].kind != VB_NODE_SWITCH) {
            updated = update_card(manager, peer);
        }
    }
    return updated;
}

bool vb_routes_update(struct vb_manager *manager)
{
    manager->moved_entries = 0;
    bool updated = vb_tables_relink(manager->tables, manager->link_up);
    const struct vb_mesh *mesh = vb_tables_mesh(manager->tables);
    for (uint32_t column = 0; updated && column < mesh->count; column++) {
        updated = update_switch(manager, mesh->nodes[column]);
    }
    return updated;
}
