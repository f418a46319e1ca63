/* The editor's physical layer: cables, power and link training. */
#include "daemon/editor.h"

#include "live/fabric/address.h"
#include "live/fabric/tables.h"

static uint32_t peer_of(const struct vb_editor *editor, uint32_t port)
{
    return vb_fabric_port(editor->fabric, port)->peer;
}

static bool is_up(const struct vb_editor *editor, uint32_t port)
{
    return vb_port_state(editor->fabric, port)->physical == VB_LINK_UP;
}

static bool is_willing(const struct vb_fabric *fabric, uint32_t port)
{
    const struct vb_port_state *state = vb_port_state(fabric, port);
    return !state->unplugged && state->physical != VB_LINK_DISABLED &&
           state->link_layer == fabric->link_layer &&
           !vb_node_state(fabric, vb_fabric_port(fabric, port)->node)->off;
}

static struct vb_link negotiate(const struct vb_fabric *fabric, uint32_t port)
{
    struct vb_port near = *vb_fabric_port(fabric, port);
    struct vb_port far = *vb_fabric_port(fabric, near.peer);
    near.most = vb_port_state(fabric, port)->enabled;
    far.most = vb_port_state(fabric, near.peer)->enabled;
    return vb_link_negotiate(&near, &far, fabric->link_layer);
}

/* Virtual functions show the link of the port that they share. */
static void mirror_to_functions(struct vb_editor *editor, uint32_t port, bool link_changed)
{
    const struct vb_port_state *own = vb_port_state(editor->fabric, port);
    if (own->adapter == VB_NO_ADAPTER) {
        return;
    }
    const struct vb_adapter *card = vb_fabric_adapter(editor->fabric, own->adapter);
    for (uint32_t i = 0; i < card->function_count; i++) {
        const uint32_t function = vb_fabric_adapter(editor->fabric, card->first_function + i)->port;
        struct vb_port_state *state = vb_port_state(editor->fabric, function);
        state->physical = own->physical;
        state->rate = own->rate;
        state->mtu = own->mtu;
        if (link_changed) {
            state->changes[VB_CHANGE_LINK_DOWN] += own->physical != VB_LINK_UP;
            vb_edit_logical(editor, function, own->logical);
        }
    }
}

static void raise_end(struct vb_editor *editor, uint32_t port, struct vb_link link)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    state->rate = link.rate;
    state->mtu = link.mtu;
    state->physical = VB_LINK_UP;
    vb_edit_logical(editor, port,
                    vb_fabric_is_ethernet(editor->fabric) ? VB_PORT_ACTIVE : VB_PORT_INIT);
    mirror_to_functions(editor, port, true);
}

static void lower_end(struct vb_editor *editor, uint32_t port)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    state->physical = VB_LINK_POLLING;
    state->changes[VB_CHANGE_LINK_DOWN]++;
    vb_edit_logical(editor, port, VB_PORT_DOWN);
    mirror_to_functions(editor, port, true);
}

static void tell_observers(struct vb_editor *editor, uint32_t port)
{
    VB_LIST_EACH (link, &editor->observers) {
        struct vb_link_observer *observer = VB_CONTAINER(link, struct vb_link_observer, link);
        observer->changed(observer, port);
        observer->changed(observer, peer_of(editor, port));
    }
}

static void take_down(struct vb_editor *editor, uint32_t port)
{
    if (peer_of(editor, port) != VB_NONE && is_up(editor, port)) {
        vb_edit_begin(editor);
        lower_end(editor, port);
        lower_end(editor, peer_of(editor, port));
        tell_observers(editor, port);
    }
}

/* Brings the link into the state that its cable and its ends allow. */
static void train(struct vb_editor *editor, uint32_t port)
{
    const uint32_t peer = peer_of(editor, port);
    if (peer == VB_NONE || !is_willing(editor->fabric, port) || !is_willing(editor->fabric, peer)) {
        take_down(editor, port);
    } else if (!is_up(editor, port)) {
        const struct vb_link link = negotiate(editor->fabric, port);
        vb_edit_begin(editor);
        raise_end(editor, port, link);
        raise_end(editor, peer, link);
        tell_observers(editor, port);
    }
}

void vb_edit_unplugged(struct vb_editor *editor, uint32_t port, bool unplugged)
{
    if (peer_of(editor, port) != VB_NONE) {
        vb_port_state(editor->fabric, port)->unplugged = unplugged;
        vb_port_state(editor->fabric, peer_of(editor, port))->unplugged = unplugged;
        train(editor, port);
    }
}

void vb_edit_disabled(struct vb_editor *editor, uint32_t port, bool disabled)
{
    struct vb_port_state *state = vb_port_state(editor->fabric, port);
    if (disabled != (state->physical == VB_LINK_DISABLED)) {
        take_down(editor, port);
        state->physical = disabled ? VB_LINK_DISABLED : VB_LINK_POLLING;
        mirror_to_functions(editor, port, false);
        train(editor, port);
    }
}

static void forget_tables(struct vb_editor *editor, uint32_t index)
{
    const struct vb_node *node = vb_fabric_node(editor->fabric, index);
    const uint8_t none = VB_NO_ROUTE;
    vb_edit_linear_top(editor, index, 0);
    for (uint32_t lid = 0; lid < editor->linear_rows; lid++) {
        vb_edit_linear(editor, index, lid, &none, 1);
    }
    for (uint32_t row = 0; row < editor->multicast_rows; row++) {
        for (uint32_t number = 0; number <= node->port_count; number++) {
            vb_edit_multicast(editor, node->first_port + number,
                              (uint16_t)(VB_MULTICAST_LID_FIRST + row), false);
        }
    }
}

/* A switch's port 0 has no link to train, and is active while there is power. */
static void power_port0(struct vb_editor *editor, uint32_t port, bool on)
{
    vb_port_state(editor->fabric, port)->physical = on ? VB_LINK_UP : VB_LINK_POLLING;
    vb_edit_logical(editor, port, on ? VB_PORT_ACTIVE : VB_PORT_DOWN);
    vb_edit_addresses(editor, port,
                      (struct vb_port_addresses){.subnet_prefix = VB_LINK_LOCAL_PREFIX});
}

void vb_edit_power(struct vb_editor *editor, uint32_t node, bool on)
{
    const struct vb_node *own = vb_fabric_node(editor->fabric, node);
    struct vb_node_state *state = vb_node_state(editor->fabric, node);
    if (state->off != on) {
        return;
    }
    vb_edit_begin(editor);
    state->off = !on;
    if (own->kind == VB_NODE_SWITCH) {
        power_port0(editor, own->first_port, on);
        forget_tables(editor, node);
    }
    for (uint32_t number = 1; number <= own->port_count; number++) {
        train(editor, own->first_port + number);
    }
}

void vb_edit_power_all(struct vb_editor *editor)
{
    for (uint32_t node = 0; node < editor->fabric->node_count; node++) {
        vb_edit_power(editor, node, true);
    }
}

void vb_edit_enabled_rate(struct vb_editor *editor, uint32_t port, struct vb_link_rate enabled)
{
    vb_port_state(editor->fabric, port)->enabled = enabled;
}

void vb_edit_impairment(struct vb_editor *editor, uint32_t port, struct vb_impairment impairment)
{
    struct vb_fabric *fabric = editor->fabric;
    struct vb_port_state *state = vb_port_state(fabric, port);
    const bool was_impaired = vb_link_is_impaired(&state->impairment);
    if (was_impaired || vb_link_is_impaired(&impairment)) {
        vb_edit_begin(editor);
        fabric->impaired_links += vb_link_is_impaired(&impairment) - was_impaired;
        state->impairment = impairment;
        vb_port_state(fabric, vb_fabric_port(fabric, port)->peer)->impairment = impairment;
    }
}

void vb_edit_retrain(struct vb_editor *editor, uint32_t port)
{
    take_down(editor, port);
    train(editor, port);
}

void vb_edit_renegotiate(struct vb_editor *editor, uint32_t port)
{
    if (peer_of(editor, port) == VB_NONE || !is_up(editor, port)) {
        return;
    }
    const struct vb_link_rate rate = negotiate(editor->fabric, port).rate;
    const uint32_t ends[] = {port, peer_of(editor, port)};
    for (size_t i = 0; i < VB_COUNT(ends); i++) {
        struct vb_port_state *state = vb_port_state(editor->fabric, ends[i]);
        if (state->rate.speed != rate.speed || state->rate.lanes != rate.lanes) {
            vb_edit_begin(editor);
            state->rate = rate;
            mirror_to_functions(editor, ends[i], false);
        }
    }
}
