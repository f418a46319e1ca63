#include "daemon/firmware.h"

#include "daemon/folder.h"
#include "live/fabric/address.h"

#include <errno.h>

static bool is_card(const struct vb_fabric *fabric, uint32_t node)
{
    return node < fabric->node_count && vb_fabric_node(fabric, node)->host != VB_NONE;
}

static struct vb_link_rate rate_on(const struct vb_fabric *fabric, uint32_t port,
                                   enum vb_link_layer link_layer)
{
    const struct vb_node *card = vb_fabric_node(fabric, vb_fabric_port(fabric, port)->node);
    return vb_adapter_model(card->model)->rate[link_layer];
}

int vb_firmware_configure(const struct vb_firmware *firmware, uint32_t port, uint32_t link_layer)
{
    const struct vb_fabric *fabric = firmware->members->editor->fabric;
    if (port >= fabric->port_count || !is_card(fabric, vb_fabric_port(fabric, port)->node) ||
        link_layer > VB_ETHERNET) {
        return EINVAL;
    }
    if (rate_on(fabric, port, link_layer).lanes == 0 || vb_fabric_spans_machines(fabric)) {
        return EOPNOTSUPP;
    }
    vb_port_state(fabric, port)->next_link_layer = (uint8_t)link_layer;
    return 0;
}

static bool is_in_use(const struct vb_members *members, uint32_t host)
{
    const struct vb_editor *editor = members->editor;
    bool used = editor->fabric->capture != 0;
    for (uint32_t slot = 0; !used && slot < editor->process_slots; slot++) {
        used = members->slots[slot].present && editor->arena->processes[slot].host == host;
    }
    return used;
}

/* A cable that held the port below its rate goes on doing so. */
static void change_rate(struct vb_fabric *fabric, uint32_t port, struct vb_link_rate rate)
{
    struct vb_port *hardware = &vb_fabric_graph(fabric).ports[port];
    const uint32_t most_mbps = vb_link_rate_mbps(hardware->most);
    if (most_mbps >= vb_min(vb_link_rate_mbps(hardware->supported), vb_link_rate_mbps(rate))) {
        hardware->most = rate;
    }
    hardware->supported = rate;
    vb_port_state(fabric, port)->enabled = hardware->most;
}

/* `port` is a card's own, or a virtual function's. It forgets what a subnet manager gave it. */
static void restart_port(struct vb_editor *editor, uint32_t port, uint8_t link_layer)
{
    const struct vb_fabric *fabric = editor->fabric;
    struct vb_port_state *state = vb_port_state(fabric, port);
    uint16_t pkeys[VB_PKEY_TABLE_INFINIBAND] = {VB_DEFAULT_PKEY};
    const struct vb_function *functions = vb_fabric_graph(fabric).functions;
    if (port >= fabric->port_count && functions[port - fabric->port_count].pkey != 0) {
        pkeys[0] = functions[port - fabric->port_count].pkey;
    }
    vb_edit_begin(editor);
    state->changes[VB_CHANGE_GID] += state->link_layer != link_layer;
    state->link_layer = link_layer;
    state->rate = vb_port_state(fabric, vb_cable_port(fabric, port))->enabled;
    vb_edit_addresses(editor, port,
                      (struct vb_port_addresses){.subnet_prefix = VB_LINK_LOCAL_PREFIX});
    vb_edit_pkeys(editor, port, 0, pkeys, VB_PKEY_TABLE_INFINIBAND);
    vb_edit_capabilities(editor, port,
                         link_layer == VB_ETHERNET ? VB_PORT_CAPABILITIES_ETHERNET
                                                   : VB_PORT_CAPABILITIES_INFINIBAND);
}

static void apply_configuration(struct vb_editor *editor, uint32_t port)
{
    struct vb_fabric *fabric = editor->fabric;
    const struct vb_port_state *state = vb_port_state(fabric, port);
    const uint8_t link_layer = state->next_link_layer;
    if (link_layer != state->link_layer) {
        change_rate(fabric, port, rate_on(fabric, port, link_layer));
    }
    restart_port(editor, port, link_layer);
    if (state->adapter != VB_NO_ADAPTER) {
        const struct vb_adapter *device = vb_fabric_adapter(fabric, state->adapter);
        for (uint32_t i = 0; i < device->function_count; i++) {
            restart_port(editor, vb_fabric_adapter(fabric, device->first_function + i)->port,
                         link_layer);
        }
    }
}

static bool has_cable_for(const struct vb_fabric *fabric, uint8_t link_layer)
{
    bool found = false;
    for (uint32_t port = 0; !found && port < fabric->port_count; port++) {
        const uint32_t peer = vb_fabric_port(fabric, port)->peer;
        found = peer != VB_NONE && vb_port_state(fabric, port)->link_layer == link_layer &&
                vb_port_state(fabric, peer)->link_layer == link_layer;
    }
    return found;
}

static bool restart_manager(struct vb_manager *manager)
{
    struct vb_error ignored;
    vb_manager_stop(manager);
    *manager = (struct vb_manager){.loop = manager->loop,
                                   .editor = manager->editor,
                                   .partitions = manager->partitions,
                                   .swept = manager->swept,
                                   .sweeps = manager->sweeps};
    return vb_manager_start(manager, &ignored);
}

static bool follow_cards(const struct vb_firmware *firmware)
{
    struct vb_editor *editor = firmware->members->editor;
    struct vb_fabric *fabric = editor->fabric;
    const enum vb_link_layer other = vb_fabric_is_ethernet(fabric) ? VB_INFINIBAND : VB_ETHERNET;
    if (fabric->switch_count != 0 || has_cable_for(fabric, fabric->link_layer) ||
        !has_cable_for(fabric, other)) {
        return true;
    }
    fabric->link_layer = other;
    vb_folder_forget_hosts(firmware->folder); /* Their tables of GIDs change in length. */
    for (uint32_t port = 0; port < fabric->port_count; port++) {
        vb_edit_retrain(editor, port);
    }
    return firmware->manager == NULL || restart_manager(firmware->manager);
}

int vb_firmware_reset(const struct vb_firmware *firmware, uint32_t node)
{
    struct vb_editor *editor = firmware->members->editor;
    if (!is_card(editor->fabric, node)) {
        return EINVAL;
    }
    const struct vb_node *card = vb_fabric_node(editor->fabric, node);
    if (is_in_use(firmware->members, card->host)) {
        return EBUSY;
    }
    vb_edit_power(editor, node, false);
    for (uint32_t number = 1; number <= card->port_count; number++) {
        apply_configuration(editor, card->first_port + number);
    }
    /* A port's identifier goes with its link layer. The index has room for both. */
    vb_index_build(editor->fabric);
    vb_edit_power(editor, node, true);
    return follow_cards(firmware) ? 0 : ENOMEM;
}
