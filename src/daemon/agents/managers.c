#include "daemon/agents/managers.h"

#include "daemon/agents/sma/traps.h"

#include <errno.h>

/* Of those for one port, the oldest holds it. */
struct claim {
    struct vb_caller caller;
    struct vb_list link;
};

static struct claim *holder_of(struct vb_agents *agents, uint32_t port)
{
    VB_LIST_EACH (link, &agents->manager_claims) {
        struct claim *claim = VB_CONTAINER(link, struct claim, link);
        if (claim->caller.port == port) {
            return claim;
        }
    }
    return NULL;
}

static void announce_holder(struct vb_agents *agents, uint32_t port)
{
    const struct claim *holder = holder_of(agents, port);
    const uint32_t others =
        vb_port_state(agents->fabric, port)->capabilities & ~(uint32_t)IBV_PORT_SM;
    const bool is_sm = holder != NULL || vb_hosts_builtin_manager(agents->fabric, port);
    vb_edit_capabilities(agents->setup.editor, port, others | (is_sm ? IBV_PORT_SM : 0));
    vb_trap_capability_change(agents, port);
    if (holder != NULL) {
        vb_caller_answer(&holder->caller, (struct vb_call){.error = 0}, -1);
    }
}

static void withdraw(struct vb_watch *watch)
{
    struct claim *claim = VB_CONTAINER(watch, struct claim, caller.watch);
    if (!vb_caller_has_left(&claim->caller)) {
        return;
    }
    const bool held = holder_of(claim->caller.agents, claim->caller.port) == claim;
    vb_list_remove(&claim->link);
    if (held) {
        announce_holder(claim->caller.agents, claim->caller.port);
    }
    vb_caller_dismiss(&claim->caller);
}

void vb_manager_claim(const struct vb_caller *caller, bool waits)
{
    struct vb_agents *agents = caller->agents;
    const bool taken = holder_of(agents, caller->port) != NULL;
    if (!vb_has_subnet_interface(agents->fabric, caller->port)) {
        vb_caller_refuse(caller, EOPNOTSUPP);
    } else if (taken && !waits) {
        vb_caller_refuse(caller, EAGAIN);
    } else {
        struct claim *claim = vb_caller_adopt(caller, sizeof *claim, withdraw);
        if (claim != NULL) {
            vb_list_append(&agents->manager_claims, &claim->link);
        }
        if (claim != NULL && !taken) {
            announce_holder(agents, caller->port);
        }
    }
}
