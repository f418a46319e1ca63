#include "daemon/manager/steps.h"

#include "live/fabric/address.h"

#include <inttypes.h>

static uint32_t state_count(const struct vb_manager *manager)
{
    return manager->graph.port_count + manager->graph.function_count;
}

static uint32_t master_of(const struct vb_manager *manager, uint32_t port)
{
    return manager->masters[vb_cable_port(manager->editor->fabric, port)];
}

/* Several subnets get site-local prefixes, by which programs tell a neighbour from a stranger. */
static uint64_t prefix_of(const struct vb_fabric *fabric, uint8_t subnet)
{
    return fabric->subnet_count == 1 ? VB_LINK_LOCAL_PREFIX
                                     : UINT64_C(0xfec0) << 48 | (subnet + 1U);
}

/* Gives how many entries the port needs. */
static uint32_t pkeys_of(const struct vb_manager *manager, uint32_t port, bool is_master,
                         uint16_t pkeys[VB_PKEY_TABLE_INFINIBAND])
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    const struct vb_graph *graph = &manager->graph;
    if (port >= graph->port_count && graph->functions[port - graph->port_count].pkey != 0) {
        pkeys[0] = graph->functions[port - graph->port_count].pkey;
        return 1;
    }
    const uint8_t kind = graph->nodes[graph->ports[vb_cable_port(fabric, port)].node].kind;
    return vb_partitions_table(manager->partitions, vb_port_id(fabric, port), kind, is_master,
                               pkeys, VB_PKEY_TABLE_INFINIBAND);
}

bool vb_pkeys_check(const struct vb_manager *manager, struct vb_error *error)
{
    for (uint32_t port = 0; port < state_count(manager); port++) {
        uint16_t pkeys[VB_PKEY_TABLE_INFINIBAND] = {0};
        const uint32_t count =
            manager->lids[port].base != 0 ? pkeys_of(manager, port, false, pkeys) : 0;
        if (count > VB_PKEY_TABLE_INFINIBAND) {
            const struct vb_fabric *fabric = manager->editor->fabric;
            char name[VB_PORT_NAME_MAX];
            return vb_fail_usage(
                error, "%s (GUID 0x%016" PRIx64 ") needs %u P_Keys, and a port has room for %d",
                vb_graph_port_name(&manager->graph, vb_cable_port(fabric, port), name),
                vb_port_id(fabric, port), count, VB_PKEY_TABLE_INFINIBAND);
        }
    }
    return true;
}

uint8_t vb_service_level_of(const struct vb_partitions *partitions, uint16_t pkey)
{
    for (uint32_t i = 0; i < partitions->count; i++) {
        if (partitions->list[i].pkey == (pkey & ~VB_PKEY_FULL)) {
            return partitions->list[i].service_level;
        }
    }
    return 0;
}

static void configure_end(struct vb_manager *manager, uint32_t port, uint32_t master)
{
    struct vb_editor *editor = manager->editor;
    const struct vb_port_state *state = vb_port_state(editor->fabric, port);
    const struct vb_port_addresses addresses = {
        .subnet_prefix = prefix_of(editor->fabric, state->subnet),
        .lid = manager->lids[port].base,
        .lmc = manager->lids[port].lmc,
        .sm_lid = manager->lids[master].base,
    };
    uint16_t pkeys[VB_PKEY_TABLE_INFINIBAND] = {0};
    pkeys_of(manager, port, port == master, pkeys);
    const bool was_master = state->lid != 0 && state->lid == state->sm_lid;
    if (port == master || was_master) {
        vb_edit_capabilities(editor, port,
                             port == master ? state->capabilities | IBV_PORT_SM
                                            : state->capabilities & ~(uint32_t)IBV_PORT_SM);
    }
    vb_edit_addresses(editor, port, addresses);
    vb_edit_pkeys(editor, port, 0, pkeys, VB_PKEY_TABLE_INFINIBAND);
    vb_edit_net_sl(editor, port, vb_service_level_of(manager->partitions, pkeys[0]));
}

void vb_ports_configure(struct vb_manager *manager)
{
    struct vb_editor *editor = manager->editor;
    for (uint32_t port = 0; port < state_count(manager); port++) {
        const uint32_t master = master_of(manager, port);
        if (master == VB_NONE) {
            continue;
        }
        vb_edit_lanes(editor, port, VB_DATA_LANES, editor->fabric->settings.sl_to_vl);
        if (manager->lids[port].base != 0) {
            configure_end(manager, port, master);
        }
    }
}

void vb_ports_activate(struct vb_manager *manager)
{
    for (uint32_t port = 0; port < state_count(manager); port++) {
        if (manager->link_up[vb_cable_port(manager->editor->fabric, port)]) {
            vb_edit_logical(manager->editor, port, VB_PORT_ACTIVE);
        }
    }
}
