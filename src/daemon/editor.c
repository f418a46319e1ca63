/* What a subnet manager sets. The physical layer is in links.c. */
#include "daemon/editor.h"

#include "live/fabric/index.h"
#include "live/fabric/tables.h"
#include "live/shared/counters.h"

#include <string.h>

void vb_editor_init(struct vb_editor *editor, struct vb_fabric *fabric, struct vb_arena *arena)
{
    *editor = (struct vb_editor){.fabric = fabric, .arena = arena};
    vb_list_init(&editor->observers);
}

void vb_edit_begin(struct vb_editor *editor)
{
    if (!editor->changed) {
        vb_flows_settle(editor->arena, editor->fabric);
    }
    editor->changed = true;
}

void vb_edit_commit(struct vb_editor *editor)
{
    if (editor->changed) {
        editor->changed = false;
        atomic_fetch_add(&editor->fabric->epoch, 1);
        vb_editor_alert(editor, VB_ATTEND_PORTS);
    }
}

void vb_editor_alert(struct vb_editor *editor, uint32_t reasons)
{
    for (uint32_t slot = 0; slot < editor->process_slots; slot++) {
        if (atomic_load(&editor->arena->processes[slot].id) != 0) {
            vb_process_alert(&editor->arena->processes[slot], reasons);
        }
    }
}

void vb_edit_addresses(struct vb_editor *editor, uint32_t port, struct vb_port_addresses addresses)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    const bool prefix = state->subnet_prefix != addresses.subnet_prefix;
    const bool lid = state->lid != addresses.lid || state->lmc != addresses.lmc;
    const bool manager = state->sm_lid != addresses.sm_lid || state->sm_sl != addresses.sm_sl;
    if (!prefix && !lid && !manager) {
        return;
    }
    vb_edit_begin(editor);
    state->subnet_prefix = addresses.subnet_prefix;
    state->lid = addresses.lid;
    state->lmc = addresses.lmc;
    state->sm_lid = addresses.sm_lid;
    state->sm_sl = addresses.sm_sl;
    vb_index_lids(editor->fabric, port);
    state->changes[VB_CHANGE_GID] += prefix;
    state->changes[VB_CHANGE_LID] += lid;
    state->changes[VB_CHANGE_SM] += manager;
}

void vb_edit_logical(struct vb_editor *editor, uint32_t port, enum vb_logical_state logical)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    const uint8_t before = state->logical;
    if (before != logical) {
        vb_edit_begin(editor);
        state->logical = (uint8_t)logical;
        state->changes[VB_CHANGE_INACTIVE] += before == VB_PORT_ACTIVE;
        state->changes[VB_CHANGE_ACTIVE] += logical == VB_PORT_ACTIVE;
    }
}

void vb_edit_capabilities(struct vb_editor *editor, uint32_t port, uint32_t capabilities)
{
    vb_port_state(editor->fabric, port)->capabilities = capabilities;
}

void vb_edit_net_sl(struct vb_editor *editor, uint32_t port, uint8_t level)
{
    vb_port_state(editor->fabric, port)->net_sl = level;
}

void vb_edit_reregister(struct vb_editor *editor, uint32_t port)
{
    vb_edit_begin(editor);
    vb_port_state(editor->fabric, port)->changes[VB_CHANGE_REREGISTER]++;
}

void vb_edit_pkeys(struct vb_editor *editor, uint32_t port, uint32_t first, const uint16_t *pkeys,
                   uint32_t count)
{
    uint16_t *table = vb_port_pkeys(editor->fabric, port) + first;
    if (memcmp(table, pkeys, count * sizeof *pkeys) != 0) {
        vb_edit_begin(editor);
        memcpy(table, pkeys, count * sizeof *pkeys);
        vb_port_state(editor->fabric, port)->changes[VB_CHANGE_PKEY]++;
    }
}

void vb_edit_lanes(struct vb_editor *editor, uint32_t port, uint8_t data_lanes, uint64_t sl_to_vl)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    if (state->data_lanes != data_lanes || state->sl_to_vl != sl_to_vl) {
        vb_edit_begin(editor);
        state->data_lanes = data_lanes;
        state->sl_to_vl = sl_to_vl;
    }
}

void vb_edit_mtu(struct vb_editor *editor, uint32_t port, uint8_t mtu)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    if (state->mtu != mtu) {
        vb_edit_begin(editor);
        state->mtu = mtu;
    }
}

void vb_edit_linear_top(struct vb_editor *editor, uint32_t node, uint32_t top)
{
    struct vb_node_state *state = vb_node_state(editor->fabric, node);
    if (state->linear_top != top) {
        vb_edit_begin(editor);
        state->linear_top = top;
    }
}

static bool set_entry(struct vb_editor *editor, uint32_t lid, uint8_t *entry, uint8_t number)
{
    const uint8_t stored = (uint8_t)~number;
    if (*entry == stored) {
        return false;
    }
    if (!editor->changed) {
        vb_edit_begin(editor);
    }
    *entry = stored;
    editor->linear_rows = (uint32_t)vb_max(editor->linear_rows, lid + 1);
    return true;
}

void vb_edit_linear(struct vb_editor *editor, uint32_t node, uint32_t first_lid,
                    const uint8_t *numbers, uint32_t count)
{
    const uint32_t column = vb_node_state(editor->fabric, node)->column;
    for (uint32_t i = 0; i < count; i++) {
        set_entry(editor, first_lid + i, vb_linear_row(editor->fabric, first_lid + i) + column,
                  numbers[i]);
    }
}

uint32_t vb_edit_linear_row(struct vb_editor *editor, uint32_t lid, const uint8_t *numbers)
{
    uint8_t *row = vb_linear_row(editor->fabric, lid);
    const uint32_t columns = editor->fabric->switch_count;
    uint32_t changed = 0;
    for (uint32_t column = 0; column < columns; column++) {
        changed += set_entry(editor, lid, &row[column], numbers[column]);
    }
    return changed;
}

void vb_edit_multicast(struct vb_editor *editor, uint32_t port, uint16_t mlid, bool forwards)
{
    if (vb_multicast_entry(editor->fabric, port, mlid) != forwards) {
        vb_edit_begin(editor);
        vb_multicast_row(editor->fabric, mlid)[port / 8] ^= (uint8_t)(1U << port % 8);
        editor->multicast_rows =
            (uint32_t)vb_max(editor->multicast_rows, mlid - VB_MULTICAST_LID_FIRST + 1U);
    }
}

void vb_edit_gateway(struct vb_editor *editor, uint32_t from_subnet, uint32_t to_subnet,
                     struct vb_gateway gateway)
{
    struct vb_gateway *own = vb_gateway(editor->fabric, from_subnet, to_subnet);
    if (own->port != gateway.port || own->routers != gateway.routers) {
        vb_edit_begin(editor);
        *own = gateway;
    }
}
