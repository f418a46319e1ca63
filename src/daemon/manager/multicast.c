#include "daemon/manager/steps.h"

#include <stdlib.h>

bool vb_manager_route_group(struct vb_manager *manager, uint8_t subnet, uint16_t mlid,
                            const struct vb_tree_member *members, uint32_t count)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    struct vb_tree_member *linked = calloc(count + 1, sizeof *linked);
    bool *forwards = calloc(fabric->port_count, sizeof *forwards);
    uint32_t linked_count = 0;
    for (uint32_t i = 0; linked != NULL && i < count; i++) {
        const uint32_t port = vb_cable_port(fabric, members[i].port);
        if (manager->link_up[port]) {
            linked[linked_count++] = (struct vb_tree_member){port, members[i].receives};
        }
    }
    const bool built =
        linked != NULL && forwards != NULL &&
        vb_tree_build(vb_tables_mesh(manager->tables), linked, linked_count, mlid, forwards);
    for (uint32_t port = 0; built && port < fabric->port_count; port++) {
        const struct vb_port *own = &manager->graph.ports[port];
        if (own->subnet == subnet) {
            vb_edit_multicast(manager->editor, port, mlid,
                              forwards[port] && !vb_node_state(fabric, own->node)->off);
        }
    }
    free(linked);
    free(forwards);
    return built;
}

bool vb_flooding_update(struct vb_manager *manager)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    struct vb_tree_member *members = calloc(fabric->adapter_count, sizeof *members);
    bool routed = members != NULL;
    for (uint32_t index = 0; routed && index < fabric->adapter_count; index++) {
        members[index] = (struct vb_tree_member){vb_fabric_adapter(fabric, index)->port, true};
    }
    for (uint32_t subnet = 0; routed && subnet < fabric->subnet_count; subnet++) {
        routed = vb_manager_route_group(manager, (uint8_t)subnet, VB_MULTICAST_LID_FIRST, members,
                                        fabric->adapter_count);
    }
    free(members);
    return routed;
}
