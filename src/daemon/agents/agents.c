#include "daemon/agents/agents.h"

#include "daemon/accept.h"
#include "daemon/agents/client.h"
#include "daemon/agents/managers.h"
#include "daemon/agents/memberships.h"
#include "daemon/agents/sa/groups.h"
#include "daemon/agents/sma/traps.h"
#include "live/fabric/control.h"

#include <errno.h>
#include <fcntl.h>

static void dispatch(struct vb_caller *caller, struct vb_call *call)
{
    const struct vb_fabric *fabric = caller->agents->fabric;
    if (call->adapter >= fabric->adapter_count) {
        vb_caller_refuse(caller, ENODEV);
        return;
    }
    caller->port = vb_fabric_adapter(fabric, call->adapter)->port;
    switch (call->kind) {
    case VB_CALL_OPEN:
        vb_client_open(caller);
        break;
    case VB_CALL_BE_MANAGER:
        vb_manager_claim(caller, call->waits);
        break;
    case VB_CALL_JOIN:
        vb_membership_begin(caller, call);
        break;
    default:
        vb_caller_refuse(caller, EINVAL);
    }
}

static void take_call(struct vb_watch *watch)
{
    struct vb_caller *waiting = VB_CONTAINER(watch, struct vb_caller, watch);
    struct vb_caller caller = *waiting;
    struct vb_call call;
    /* The connection passes to another watch, and ending this one closes its descriptor. */
    caller.watch.descriptor = vb_packet_receive(watch->descriptor, &call, sizeof call, NULL)
                                  ? fcntl(watch->descriptor, F_DUPFD_CLOEXEC, 0)
                                  : -1;
    vb_watch_close(caller.agents->setup.loop, watch);
    free(waiting);
    if (caller.watch.descriptor >= 0) {
        dispatch(&caller, &call);
    }
}

static void accept_caller(struct vb_watch *listener)
{
    struct vb_agents *agents = VB_CONTAINER(listener, struct vb_agents, listener);
    const struct vb_caller from = {.agents = agents,
                                   .watch.descriptor = vb_accept_own_user(listener->descriptor)};
    if (from.watch.descriptor >= 0) {
        vb_caller_adopt(&from, sizeof from, take_call);
    }
}

static void forget_settings(struct vb_agents *agents, const struct vb_node *node)
{
    for (uint32_t port = node->first_port; port <= node->first_port + node->port_count; port++) {
        struct vb_port_settings *settings = &agents->ports[port].settings;
        free(settings->arbitration);
        /* The fabric's state keeps what a link offers. */
        *settings = (struct vb_port_settings){.speeds_off = settings->speeds_off,
                                              .widths_off = settings->widths_off};
    }
}

static void note_link_change(struct vb_link_observer *observer, uint32_t port)
{
    struct vb_agents *agents = VB_CONTAINER(observer, struct vb_agents, observer);
    const struct vb_fabric *fabric = agents->fabric;
    if (!vb_on_switch(fabric, port)) {
        return;
    }
    if (vb_node_state(fabric, vb_fabric_port(fabric, port)->node)->off) {
        forget_settings(agents, vb_node_of(fabric, port));
    } else {
        agents->ports[vb_end_port(fabric, port)].settings.change_seen = false;
        vb_trap_link_change(agents, vb_end_port(fabric, port));
    }
}

struct vb_agents *vb_agents_start(const struct vb_agents_setup *setup, struct vb_error *error)
{
    const struct vb_fabric *fabric = setup->editor->fabric;
    const size_t port_count = fabric->port_count + fabric->function_count;
    struct vb_agents *agents = calloc(1, sizeof *agents + port_count * sizeof *agents->ports);
    if (agents == NULL) {
        vb_fail(error, "out of memory");
        return NULL;
    }
    agents->setup = *setup;
    agents->fabric = fabric;
    agents->listener = (struct vb_watch){
        .descriptor = vb_socket_listen(setup->folder, VB_MAD_SOCKET), .ready = accept_caller};
    if (agents->listener.descriptor < 0 || !vb_watch_start(setup->loop, &agents->listener)) {
        vb_fail_errno(error, "cannot make a socket in %s", setup->folder);
        free(agents);
        return NULL;
    }
    agents->observer.changed = note_link_change;
    vb_list_append(&setup->editor->observers, &agents->observer.link);
    vb_list_init(&agents->manager_claims);
    vb_list_init(&agents->memberships);
    vb_list_init(&agents->transfers);
    vb_list_init(&agents->services);
    vb_traps_init(agents);
    vb_groups_init(agents);
    return agents;
}

void vb_agents_swept(struct vb_agents *agents)
{
    agents->activity++;
    vb_groups_reroute(agents);
}
