#include "daemon/faults.h"

#include "base/clock.h"

#include <errno.h>

static int switch_power(struct vb_editor *editor, uint32_t node, bool on)
{
    if (node >= editor->fabric->node_count) {
        return ENODEV;
    }
    vb_edit_power(editor, node, on);
    return 0;
}

/* A new cable, as it were: it ends every fault of the link. */
static void mend_link(struct vb_editor *editor, uint32_t port)
{
    const uint32_t peer = vb_fabric_port(editor->fabric, port)->peer;
    vb_edit_enabled_rate(editor, port, vb_fabric_port(editor->fabric, port)->most);
    vb_edit_enabled_rate(editor, peer, vb_fabric_port(editor->fabric, peer)->most);
    vb_edit_renegotiate(editor, port);
    vb_edit_impairment(editor, port, (struct vb_impairment){0});
    vb_edit_unplugged(editor, port, false);
}

static int degrade_link(struct vb_editor *editor, uint32_t port, struct vb_link_rate rate)
{
    if (rate.speed > VB_XDR || rate.lanes == 0 ||
        vb_link_data_bps(rate) > vb_link_data_bps(vb_fabric_port(editor->fabric, port)->most)) {
        return EINVAL;
    }
    vb_edit_enabled_rate(editor, port, rate);
    vb_edit_enabled_rate(editor, vb_fabric_port(editor->fabric, port)->peer, rate);
    vb_edit_renegotiate(editor, port);
    return 0;
}

int vb_fault_apply(struct vb_editor *editor, const struct vb_fault *fault)
{
    const uint32_t target = fault->target;
    if (fault->kind == VB_FAULT_SWITCH_DOWN || fault->kind == VB_FAULT_SWITCH_UP) {
        return switch_power(editor, target, fault->kind == VB_FAULT_SWITCH_UP);
    }
    if (target >= editor->fabric->port_count ||
        vb_fabric_port(editor->fabric, target)->peer == VB_NONE) {
        return ENODEV;
    }
    switch (fault->kind) {
    case VB_FAULT_LINK_DOWN:
        vb_edit_unplugged(editor, target, true);
        return 0;
    case VB_FAULT_LINK_UP:
        mend_link(editor, target);
        return 0;
    case VB_FAULT_LINK_DEGRADE:
        return degrade_link(editor, target, fault->rate);
    case VB_FAULT_LINK_DROP:
        vb_edit_impairment(editor, target,
                           (struct vb_impairment){(float)fault->loss, (float)fault->corruption,
                                                  (float)fault->duplication,
                                                  (float)fault->reordering, fault->seed});
        return 0;
    default:
        return EINVAL;
    }
}

static void await_next(struct vb_playback *playback)
{
    if (playback->next < playback->scenario->count) {
        vb_timer_set(playback->loop, &playback->timer,
                     playback->start_ns + playback->scenario->faults[playback->next].at_ns);
    }
}

static void play_next(struct vb_timer *timer)
{
    struct vb_playback *playback = VB_CONTAINER(timer, struct vb_playback, timer);
    vb_fault_apply(playback->editor, &playback->scenario->faults[playback->next++]);
    await_next(playback);
}

void vb_playback_start(struct vb_playback *playback)
{
    playback->timer = (struct vb_timer){.expired = play_next};
    playback->start_ns = vb_now_ns();
    playback->next = 0;
    await_next(playback);
}
