/* A registered sender and receiver of datagrams, as in Linux's MAD layer: it takes the requests
 * that it registered for and the responses to its own, which are repeated until they time out. */
#pragma once

#include "daemon/agents/core.h"
#include "live/fabric/mailbox.h"

struct vb_agent {
    struct vb_agents *agents;
    uint32_t port;
    struct vb_registration registration;
    /* `status` is 0, or ETIMEDOUT with the request. False when there is no room for it. */
    bool (*take)(struct vb_agent *agent, const struct vb_datagram *datagram, int status);
    /* vb_agent_register fills the rest. */
    struct vb_agent *next;
    uint32_t asker;
    uint32_t unanswered_count;
    struct vb_list unanswered;
    struct vb_timer timer;
};

/* Gives an errno value. */
int vb_agent_register(struct vb_agent *agent);
void vb_agent_unregister(struct vb_agent *agent);

/* Needs the datagram's bytes, length and address. No answer is awaited if `timeout_ms` is 0. */
void vb_agent_send(struct vb_agent *agent, struct vb_datagram *datagram, uint32_t timeout_ms,
                   uint32_t retries);

/* NULL when nobody on the datagram's port wants it. */
struct vb_agent *vb_agent_for(const struct vb_agents *agents, const struct vb_datagram *datagram);
void vb_agent_receive(struct vb_agent *agent, const struct vb_datagram *datagram);
