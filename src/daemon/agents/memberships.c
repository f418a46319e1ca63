#include "daemon/agents/memberships.h"

#include "base/clock.h"
#include "daemon/agents/agent.h"
#include "daemon/agents/delivery.h"

#include <errno.h>
#include <string.h>

enum {
    TIMEOUT_MS = 500,
    RETRIES = 5,
};

struct membership {
    struct vb_caller caller;
    struct vb_list link;
    struct vb_agent agent; /* Of the cabled port, which speaks for its virtual functions. */
    struct vb_timer renewal;
    struct vb_call call;
    bool answered;
};

static void ask(struct membership *membership, uint8_t method, uint64_t mask, uint32_t timeout_ms)
{
    struct vb_agents *agents = membership->caller.agents;
    const struct vb_port_state *state = vb_port_state(agents->fabric, membership->agent.port);
    const union ibv_gid gid = vb_port_gid(agents->fabric, membership->caller.port);
    const int pkey_index =
        vb_partner_pkey_index(agents->fabric, membership->agent.port, VB_DEFAULT_PKEY);
    uint8_t bytes[VB_MAD_BYTES];
    vb_mad_begin(bytes, UMAD_CLASS_SUBN_ADM, method, UMAD_SA_ATTR_MCMEMBER_REC);
    vb_field_set(bytes, VB_MAD_TRANSACTION, ++agents->serial);
    vb_field_set(bytes, VB_SA_MASK, mask | vb_component(VB_MEMBER_BY_PORT_GID));
    memcpy(bytes + VB_SA_HEADER_BYTES, membership->call.member, VB_MEMBER_BYTES);
    memcpy(bytes + VB_SA_HEADER_BYTES + VB_MEMBER_PORT_GID, &gid, sizeof gid);
    struct vb_datagram datagram = {.bytes = bytes,
                                   .length = sizeof bytes,
                                   .address = {.qpn = htobe32(1),
                                               .lid = htobe16(state->sm_lid),
                                               .sl = state->sm_sl,
                                               .pkey_index = pkey_index}};
    vb_agent_send(&membership->agent, &datagram, timeout_ms, RETRIES);
}

static void join(struct vb_timer *timer)
{
    struct membership *membership = VB_CONTAINER(timer, struct membership, renewal);
    ask(membership, UMAD_METHOD_SET, membership->call.mask, TIMEOUT_MS);
}

static bool take_answer(struct vb_agent *agent, const struct vb_datagram *datagram, int status)
{
    struct membership *membership = VB_CONTAINER(agent, struct membership, agent);
    if (membership->answered) {
        /* A manager that is taking over answers nothing until it has swept. */
        if (status != 0) {
            vb_timer_set(agent->agents->setup.loop, &membership->renewal, vb_now_ns());
        }
        return true;
    }
    struct vb_call answer = {.error = status};
    if (status == 0 && vb_field_get(datagram->bytes, VB_MAD_STATUS) != 0) {
        answer.error = EINVAL;
    } else if (status == 0) {
        memcpy(answer.member, datagram->bytes + VB_SA_HEADER_BYTES, VB_MEMBER_BYTES);
        memcpy(membership->call.member, answer.member, VB_GID_BYTES); /* It may have chosen one. */
    }
    membership->answered = true;
    vb_caller_answer(&membership->caller, answer, -1);
    return true;
}

/* Gives up the kinds of membership that no other process on the port has. */
static void leave(struct membership *membership)
{
    uint8_t *record = membership->call.member;
    uint64_t state = vb_field_get(record, VB_MEMBER_STATE);
    VB_LIST_EACH (link, &membership->caller.agents->memberships) {
        const struct membership *other = VB_CONTAINER(link, struct membership, link);
        if (other->caller.port == membership->caller.port &&
            memcmp(other->call.member, record, VB_GID_BYTES) == 0) {
            state &= ~vb_field_get(other->call.member, VB_MEMBER_STATE);
        }
    }
    if (state != 0) {
        vb_field_set(record, VB_MEMBER_STATE, state);
        ask(membership, UMAD_SA_METHOD_DELETE,
            vb_component(VB_MEMBER_BY_GROUP_GID) | vb_component(VB_MEMBER_BY_STATE), 0);
    }
}

static void end(struct vb_watch *watch)
{
    struct membership *membership = VB_CONTAINER(watch, struct membership, caller.watch);
    if (vb_caller_has_left(&membership->caller)) {
        vb_list_remove(&membership->link);
        vb_timer_cancel(&membership->renewal);
        leave(membership);
        vb_agent_unregister(&membership->agent);
        vb_caller_dismiss(&membership->caller);
    }
}

void vb_membership_begin(const struct vb_caller *caller, const struct vb_call *call)
{
    struct membership *membership = vb_caller_adopt(caller, sizeof *membership, end);
    if (membership == NULL) {
        return;
    }
    membership->call = *call;
    membership->renewal.expired = join;
    membership->agent =
        (struct vb_agent){.agents = caller->agents,
                          .port = vb_cable_port(caller->agents->fabric, caller->port),
                          .take = take_answer};
    vb_agent_register(&membership->agent); /* One that only sends is never refused. */
    vb_list_append(&caller->agents->memberships, &membership->link);
    join(&membership->renewal);
}

void vb_memberships_renew(struct vb_agents *agents, uint32_t port)
{
    VB_LIST_EACH (link, &agents->memberships) {
        struct membership *membership = VB_CONTAINER(link, struct membership, link);
        if (membership->agent.port == port) {
            vb_timer_set(agents->setup.loop, &membership->renewal, vb_now_ns());
        }
    }
}
