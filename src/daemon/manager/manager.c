#include "daemon/manager/manager.h"

#include "base/clock.h"
#include "daemon/manager/steps.h"

#include <stdlib.h>

static const uint64_t retry_ns = VB_NS_PER_S;

static bool sweep(struct vb_manager *manager)
{
    const bool infiniband = !vb_fabric_is_ethernet(manager->editor->fabric);
    vb_discover(manager);
    if (infiniband) {
        vb_ports_configure(manager);
        vb_gateways_update(manager);
    }
    if (!vb_routes_update(manager) || (!infiniband && !vb_flooding_update(manager))) {
        return false;
    }
    vb_ports_activate(manager);
    manager->sweeps++;
    return true;
}

static void sweep_when_due(struct vb_timer *timer)
{
    struct vb_manager *manager = VB_CONTAINER(timer, struct vb_manager, timer);
    if (!sweep(manager)) {
        vb_timer_set(manager->loop, timer, vb_now_ns() + retry_ns);
    } else if (manager->swept != NULL) {
        manager->swept(manager);
    }
}

/* Later changes join the sweep that is due, so a flapping link cannot put it off for ever. */
static void note_change(struct vb_link_observer *observer, VB_UNUSED uint32_t port)
{
    struct vb_manager *manager = VB_CONTAINER(observer, struct vb_manager, observer);
    if (!vb_timer_is_set(&manager->timer)) {
        vb_timer_set(manager->loop, &manager->timer,
                     vb_now_ns() + manager->editor->fabric->settings.sweep_delay_ns);
    }
}

static bool allocate(struct vb_manager *manager)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    manager->tables = vb_tables_new(&manager->graph, fabric->settings.routing);
    manager->lids = calloc(fabric->port_count + fabric->function_count, sizeof *manager->lids);
    manager->masters = calloc(fabric->port_count, sizeof *manager->masters);
    manager->queue = calloc(fabric->node_count, sizeof *manager->queue);
    manager->link_up = calloc(fabric->port_count, sizeof *manager->link_up);
    manager->row = calloc(fabric->switch_count + 1, sizeof *manager->row);
    return manager->tables && manager->lids && manager->masters && manager->queue &&
           manager->link_up && manager->row;
}

bool vb_manager_start(struct vb_manager *manager, struct vb_error *error)
{
    const struct vb_fabric *fabric = manager->editor->fabric;
    manager->graph = vb_fabric_graph(fabric);
    manager->timer.expired = sweep_when_due;
    manager->observer.changed = note_change;
    vb_list_append(&manager->editor->observers, &manager->observer.link);
    if (!allocate(manager)) {
        return vb_fail_errno(error, "cannot hold the fabric's routes");
    }
    if (vb_fabric_is_ethernet(fabric)) {
        manager->linear_top = fabric->adapter_count;
    } else if (!vb_lids_assign(manager, error) || !vb_pkeys_check(manager, error)) {
        return false;
    }
    return sweep(manager) || vb_fail_errno(error, "cannot hold the fabric's routes");
}

void vb_manager_stop(struct vb_manager *manager)
{
    vb_list_remove(&manager->observer.link);
    vb_timer_cancel(&manager->timer);
    vb_tables_free(manager->tables);
    free(manager->lids);
    free(manager->masters);
    free(manager->queue);
    free(manager->link_up);
    free(manager->row);
}
